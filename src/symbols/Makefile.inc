libinternal_la_SOURCES += \
	src/symbols/demangle.h \
	src/symbols/jitdump.h \
	src/symbols/symbolize.h
