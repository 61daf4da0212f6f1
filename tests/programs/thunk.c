/* thunk: stands in for an x86-64 vDSO whose exported function is only a jump to its body. */
__asm__(".text\n"
        "body: .cfi_startproc\n .fill 200, 1, 0x90\n ret\n .cfi_endproc\n"
        ".globl __vdso_clock_gettime\n .type __vdso_clock_gettime, @function\n"
        "__vdso_clock_gettime: .cfi_startproc\n jmp body\n .cfi_endproc\n"
        ".size __vdso_clock_gettime, . - __vdso_clock_gettime\n");
