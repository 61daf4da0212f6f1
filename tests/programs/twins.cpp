/* twins: two functions with the same code, from different lines and inline functions.
 *
 * -DDISCARDED adds a large lambda for the linker to throw away.
 */
struct Count {
    long value;
};

struct Tally {
    volatile Count count;
} tally;

static inline __attribute__((always_inline)) void in_long(long i)
{
    tally.count.value = i; /* in in_long */
}

extern "C" __attribute__((noinline)) void longer_name(long count)
{
    for (long i = 0; i < count; i++)
        in_long(i);
}

static inline __attribute__((always_inline)) void in_b(long i)
{
    tally.count.value = i;
}

extern "C" __attribute__((noinline)) void b(long count)
{
    for (long i = 0; i < count; i++)
        in_b(i);
}

int main(int count, char **)
{
    longer_name(count);
    b(count);
}

#ifdef DISCARDED
#define TIMES_8(x) x x x x x x x x
void discarded()
{
    []() { TIMES_8(TIMES_8(TIMES_8(in_b(1);))) }();
}
#endif
