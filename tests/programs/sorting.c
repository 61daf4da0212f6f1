/* sorting: spends its time in the C library, and in a function that the library calls. */
#include <stdlib.h>
#include <time.h>

static int compare(const void *left, const void *right)
{
    return *(const unsigned char *)left - *(const unsigned char *)right;
}

int main(void)
{
    static unsigned char bytes[20000];
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (unsigned char)(i * i >> 3);
        qsort(bytes, sizeof bytes, 1, compare);
    }
    return 0;
}
