libinternal_la_SOURCES += \
	src/simpleperf/files.c \
	src/simpleperf/files.h \
	src/simpleperf/names.c \
	src/simpleperf/names.h \
	src/simpleperf/simpleperf.c \
	src/simpleperf/simpleperf.h
