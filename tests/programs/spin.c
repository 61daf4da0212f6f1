/* spin: main -> outer -> leaf (-> mix, always inlined), for 100 ms of CPU time.
 *
 * -Dleaf=NAME makes another program of the same shape. -DFAR puts leaf in the section .far.
 * -DDISCARDED adds a large function for the linker to throw away. -DNESTED defines leaf in outer.
 */
#include <stdint.h>
#include <time.h>

#ifdef FAR
#define PLACED __attribute__((section(".far")))
#else
#define PLACED
#endif

volatile uint64_t sink;

static inline __attribute__((always_inline)) uint64_t mix(uint64_t x)
{
    return (x ^ x >> 7) * 31; /* in mix */
}

#ifndef NESTED
PLACED static __attribute__((noinline)) uint64_t leaf(uint64_t x)
{
    for (int i = 0; i < 1000000; i++)
        x = mix(x); /* in leaf */
    return x;
}
#endif

__attribute__((noinline)) uint64_t outer(uint64_t x)
{
#ifdef NESTED
    __attribute__((noinline)) uint64_t leaf(uint64_t y)
    {
        for (int i = 0; i < 1000000; i++)
            y = mix(y);
        return y;
    }
#endif
    return leaf(x) + 1; /* in outer */
}

#ifdef DISCARDED
#define TIMES_8(x) x x x x x x x x
void discarded(void)
{
    TIMES_8(TIMES_8(TIMES_8(TIMES_8(sink = 1;)))) /* in discarded */
}
#endif

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 10)
        sink = outer(sink);
    return 0;
}
