libinternal_la_SOURCES += \
	src/binaries/binary.h \
	src/binaries/cache.c \
	src/binaries/cache.h \
	src/binaries/cfi.c \
	src/binaries/debuginfod.c \
	src/binaries/dwarf_image.c \
	src/binaries/dwarf_image.h \
	src/binaries/elf_file.c \
	src/binaries/elf_file.h \
	src/binaries/find_binary.c \
	src/binaries/find_debug.c \
	src/binaries/find_jit.c \
	src/binaries/finder.c \
	src/binaries/finder.h \
	src/binaries/host.c \
	src/binaries/host.h \
	src/binaries/match.c \
	src/binaries/match.h \
	src/binaries/search.c \
	src/binaries/search.h \
	src/binaries/sections.c
