/* Sleeps 6 x 100 ms in doze(), and works in toil() between. Prints the nanoseconds that it slept.
 */
#include <stdint.h>
#include <stdio.h>
#include <time.h>

static volatile uint64_t sink;

static int64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

__attribute__((noinline)) static void toil(void)
{
    for (int64_t end = now(CLOCK_THREAD_CPUTIME_ID) + 30000000; now(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 500000; i++)
            sink += (uint64_t)i;
}

__attribute__((noinline)) static void doze(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    sink++;
}

int main(void)
{
    int64_t slept = 0;
    for (int i = 0; i < 6; i++) {
        toil();
        int64_t start = now(CLOCK_MONOTONIC);
        doze();
        slept += now(CLOCK_MONOTONIC) - start;
    }
    printf("%lld\n", (long long)slept);
    return 0;
}
