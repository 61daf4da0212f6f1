libinternal_la_SOURCES += \
	src/core/build_id.h \
	src/core/limits.h \
	src/core/options.c \
	src/core/options.h \
	src/core/patterns.c \
	src/core/patterns.h \
	src/core/perf_command.c \
	src/core/perf_command.h \
	src/core/stream.c \
	src/core/stream.h \
	src/core/warnings.c \
	src/core/warnings.h
