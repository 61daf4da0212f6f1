/*
 * The program behind the fixtures. It uses no C library, so that its recordings resolve in full
 * on any machine. x86-64 only.
 *
 *   _start -> run -> parse -> checksum (-> mix, inlined)    a quarter of the CPU time
 *                 -> render -> shade (-> mix, inlined)      the rest
 *                 -> rest                                   sleeps 3 x 20 ms
 */
#define KEEP __attribute__((noinline, noclone, used))
/* gcc gives a leaf function no frame pointer unless it asks for one. */
#define KEEP_FRAME() __asm__ volatile("" : : "r"(__builtin_frame_address(0)))

enum {
    CALL_NANOSLEEP = 35,
    CALL_EXIT = 60
};

static volatile unsigned sink;

static inline __attribute__((always_inline)) void call_kernel(long number, const void *argument)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(argument), "S"(0) : "rcx", "r11", "memory");
}

static inline __attribute__((always_inline)) void mix(unsigned rounds)
{
    for (volatile unsigned i = 0; i < rounds; i++)
        sink = sink * 33 + i;
}

KEEP static void checksum(void)
{
    KEEP_FRAME();
    mix(20000000);
}

KEEP static void shade(void)
{
    KEEP_FRAME();
    mix(60000000);
}

KEEP static void parse(void)
{
    checksum();
    sink++;
}

KEEP static void render(void)
{
    shade();
    sink++;
}

KEEP static void rest(void)
{
    KEEP_FRAME();
    const long duration[2] = {0, 20000000};
    call_kernel(CALL_NANOSLEEP, duration);
}

KEEP static void run(void)
{
    for (int i = 0; i < 3; i++) {
        parse();
        render();
        rest();
    }
    call_kernel(CALL_EXIT, 0);
}

__asm__(".globl _start\n"
        ".type _start, @function\n"
        "_start:\n"
        "    .cfi_startproc\n"
        "    .cfi_undefined rip\n"
        "    xor %ebp, %ebp\n"
        "    call run\n"
        "    hlt\n"
        "    .cfi_endproc\n"
        ".size _start, . - _start\n");
