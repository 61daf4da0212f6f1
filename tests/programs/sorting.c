/* sorting: spends its time in the C library, and in a function that the library calls. */
#include <stdlib.h>
#include <time.h>

#ifndef SECONDS
#define SECONDS 0.1
#endif

static int compare(const void *left, const void *right)
{
    return *(const unsigned char *)left - *(const unsigned char *)right;
}

int main(void)
{
    static unsigned char bytes[20000];
    for (clock_t end = clock() + (clock_t)(CLOCKS_PER_SEC * SECONDS); clock() < end;) {
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (unsigned char)(i * i >> 3);
        qsort(bytes, sizeof bytes, 1, compare);
    }
    return 0;
}
