libinternal_la_SOURCES += \
	src/unwind/arch.c \
	src/unwind/arch.h \
	src/unwind/arch/aarch64.c \
	src/unwind/arch/arm.c \
	src/unwind/arch/i386.c \
	src/unwind/arch/ppc64.c \
	src/unwind/arch/riscv64.c \
	src/unwind/arch/s390x.c \
	src/unwind/arch/x86_64.c \
	src/unwind/cfi_row.c \
	src/unwind/chain.h \
	src/unwind/expression.c \
	src/unwind/expression.h \
	src/unwind/go.c \
	src/unwind/go.h \
	src/unwind/guess.c \
	src/unwind/machine.h \
	src/unwind/rule.c \
	src/unwind/rule.h \
	src/unwind/rule_cache.c \
	src/unwind/rule_set.c \
	src/unwind/rule_set.h \
	src/unwind/unwinder.c \
	src/unwind/unwinder.h \
	src/unwind/walk.h
