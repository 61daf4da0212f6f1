/* imports: calls two tiny functions of the C library through the PLT. Build with -fno-builtin. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef MILLISECONDS
#define MILLISECONDS 200
#endif

volatile long sink;

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 1000 * MILLISECONDS)
        for (int i = 0; i < 100000; i++)
            sink = labs(i) + (long)strlen("");
    return 0;
}
