/*
 * Built to fool stitching: two callers with frames of one size lead to the same deep stack, at the
 * same addresses and with the same bytes. They take turns at random, from far faster than the
 * samples come to far slower. A second deep stack has just one caller, and so can be stitched.
 *
 * lookalikes [MILLIONS OF TURNS IN EACH PHASE]
 */
#include <stdlib.h>

#define APART __attribute__((noinline, noipa))

static volatile unsigned long sink;
static unsigned long turns;

APART static void spin(void)
{
    for (unsigned long turn = 0; turn < turns; turn++)
        sink++;
}

/* A frame of 5 kB, so that two of them outgrow perf's default copy. */
#define LARGE_FRAME(work)                                                                          \
    volatile char room[5000];                                                                      \
    for (size_t i = 0; i < sizeof room; i += 8)                                                    \
        room[i] = 0;                                                                               \
    work;                                                                                          \
    sink += room[0]

APART static void deep(void)
{
    LARGE_FRAME(spin());
}

/* Samples in the shallow step reach the root, through the same call as the cut ones. */
static void (*volatile const steps[])(void) = {deep, spin, deep, deep, NULL};

/* Many equal frames, so that the overlap is long. */
APART static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    for (size_t step = 0; !depth && steps[step]; step++)
        steps[step]();
    sink++;
}

APART static void shared_middle(void)
{
    LARGE_FRAME(descend(20));
}

APART static void lone_middle(void)
{
    LARGE_FRAME(for (size_t step = 0; steps[step]; step++) steps[step]());
}

APART static void shared(void)
{
    shared_middle();
    sink++;
}

APART static void often(void)
{
    shared();
    sink++;
}

APART static void seldom(void)
{
    shared();
    sink--;
}

APART static void lone(void)
{
    lone_middle();
    sink++;
}

/* Calls one of the three until `budget` turns are used up. The shares are in percent. */
APART static void take_turns(long budget, int of_seldom, int of_lone, int largest_shift)
{
    static unsigned seed = 1;
    while (budget > 0) {
        turns = 2000UL << (rand_r(&seed) % (largest_shift + 1));
        int choice = rand_r(&seed) % 100;
        (choice < of_seldom ? seldom : choice < of_seldom + of_lone ? lone : often)();
        budget -= (long)turns;
    }
}

int main(int argc, char **argv)
{
    static const struct {
        int of_seldom, of_lone, largest_shift;
    } phases[] = {{50, 0, 0}, {10, 0, 0},  {10, 30, 11}, {50, 0, 6},
                  {10, 0, 8}, {20, 50, 3}, {2, 0, 2}};
    const long budget = 1000000 * (argc > 1 ? strtol(argv[1], NULL, 10) : 20);
    for (size_t i = 0; i < sizeof phases / sizeof *phases; i++)
        take_turns(budget, phases[i].of_seldom, phases[i].of_lone, phases[i].largest_shift);
    return 0;
}
