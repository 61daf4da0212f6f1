libinternal_la_SOURCES += \
	src/unwind/arch.c \
	src/unwind/arch.h \
	src/unwind/arch/aarch64.c \
	src/unwind/arch/i386.c \
	src/unwind/arch/x86_64.c \
	src/unwind/expression.c \
	src/unwind/expression.h \
	src/unwind/go.c \
	src/unwind/go.h \
	src/unwind/rule.c \
	src/unwind/rule.h \
	src/unwind/rule_cache.c \
	src/unwind/unwinder.c \
	src/unwind/unwinder.h
