libinternal_la_SOURCES += \
	src/api/handle.h
