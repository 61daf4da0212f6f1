/* x86-64 functions without CFI, called by ones that have it: bare NAME, all under main;outer. */
#include <string.h>

#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define SPINNING(name, before, after)                                                              \
    void name(long count);                                                                         \
    __asm__(".text\n.type " #name ", @function\n" #name ":\n" before                               \
            "\n1: dec %rdi\njnz 1b\n" after "\nret\n.size " #name ", . - " #name)

SPINNING(frameless, "", "");
SPINNING(pushing, "push $0", "pop %rax");
SPINNING(framed, "push %rbp\nmov %rsp, %rbp", "pop %rbp");

static KEEP void inner(void (*spin)(long))
{
    spin(200000000);
}

/* Its array gives it a frame pointer, which stays in the register while inner() runs. */
static KEEP void outer(void (*spin)(long), int size)
{
    volatile char array[size];
    array[0] = 1;
    inner(spin);
    (void)array[0];
}

int main(int argc, char **argv)
{
    const char *name = argv[argc - 1];
    outer(strcmp(name, "frameless") == 0 ? frameless
          : strcmp(name, "pushing") == 0 ? pushing
                                         : framed,
          argc);
    return 0;
}
