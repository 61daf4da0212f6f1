libinternal_la_SOURCES += \
	src/symbols/demangle.c \
	src/symbols/demangle.h \
	src/symbols/jitdump.c \
	src/symbols/jitdump.h \
	src/symbols/symbolize.h
