/* trampolines: works in a signal handler and in a context, whose callers never called them. */
#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void work(void)
{
    sink = (unsigned long)__builtin_frame_address(0); /* Gives it a stack frame. */
    for (int i = 0; i < 100000000; i++)
        sink++;
}

static void on_signal(int number)
{
    work();
    sink += (unsigned long)number;
}

static void in_context(void)
{
    work();
    sink++;
}

int main(void)
{
    static char stack[65536];
    static ucontext_t context, back;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    raise(SIGUSR1);
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    context.uc_link = &back;
    makecontext(&context, in_context, 0);
    return swapcontext(&back, &context);
}
