libinternal_la_SOURCES += \
	src/base/arena.c \
	src/base/arena.h \
	src/base/buffer.c \
	src/base/buffer.h \
	src/base/cursor.h \
	src/base/error.c \
	src/base/error.h \
	src/base/file.c \
	src/base/file.h \
	src/base/hash.c \
	src/base/hash.h \
	src/base/intern.c \
	src/base/intern.h \
	src/base/options.c \
	src/base/options.h \
	src/base/parallel.c \
	src/base/parallel.h \
	src/base/store.c \
	src/base/store.h \
	src/base/stream.h \
	src/base/text.c \
	src/base/text.h \
	src/base/vec.c \
	src/base/vec.h \
	src/base/warnings.c \
	src/base/warnings.h
