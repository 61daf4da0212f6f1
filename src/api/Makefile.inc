libinternal_la_SOURCES += \
	src/api/census.c \
	src/api/census.h \
	src/api/describe.c \
	src/api/diagnose.c \
	src/api/diagnose.h \
	src/api/handle.h
