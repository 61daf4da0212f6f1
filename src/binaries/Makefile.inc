libinternal_la_SOURCES += \
	src/binaries/binary.h \
	src/binaries/finder.h
