/* Works at every level of a recursion whose stack is several times perf's default copy. */
#include <time.h>

enum {
    LEVELS = 64
};

static volatile unsigned long sink;

__attribute__((noinline, noipa)) static void work(void)
{
    for (int turn = 0; turn < 400000; turn++)
        sink++;
}

__attribute__((noinline, noipa)) static void descend(int level)
{
    volatile char room[400];
    room[0] = (char)level;
    work();
    if (level < LEVELS)
        descend(level + 1);
    sink += (unsigned long)room[0];
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 2)
        descend(1);
    return 0;
}
