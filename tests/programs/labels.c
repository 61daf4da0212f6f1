/* labels: spends its time in x86-64 assembly whose symbols have aliases, no size or no name. */
#include <time.h>

#define LOOP "mov $1000000, %eax\n 1: dec %eax\n jnz 1b\n ret\n"

__asm__(".text\n"
        ".globl unsized\n unsized: .cfi_startproc\n" LOOP ".cfi_endproc\n"
        ".Lnameless: .cfi_startproc\n" LOOP ".cfi_endproc\n"
        ".globl __crunch, crunch, crunch_too\n .weak crunch\n"
        ".type __crunch, @function\n .type crunch, @function\n .type crunch_too, @function\n"
        "__crunch: crunch: crunch_too: c: .cfi_startproc\n nop\n inner_label:" LOOP ".cfi_endproc\n"
        ".size __crunch, . - c\n .size crunch, . - c\n .size crunch_too, . - c\n .size c, . - c\n"
        ".globl enter_nameless\n enter_nameless: jmp .Lnameless\n");

void unsized(void);
void crunch(void);
void enter_nameless(void);

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 10) {
        unsized();
        crunch();
        enter_nameless();
    }
    return 0;
}
