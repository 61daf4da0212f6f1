/* A library whose enter() calls its argument through a function named by -DPASSAGE=NAME. */
#ifndef PASSAGE
#define PASSAGE passage
#endif

static volatile int calls;

void enter(void (*callee)(void));

static __attribute__((noinline)) void PASSAGE(void (*callee)(void))
{
    callee();
    calls++;
}

void enter(void (*callee)(void))
{
    PASSAGE(callee);
    calls++;
}
