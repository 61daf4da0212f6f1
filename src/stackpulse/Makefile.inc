libinternal_la_SOURCES += \
	src/stackpulse/file.h \
	src/stackpulse/format.h \
	src/stackpulse/frames.c \
	src/stackpulse/parse.c \
	src/stackpulse/read.c \
	src/stackpulse/read.h \
	src/stackpulse/write.c
