libinternal_la_SOURCES += \
	src/export/export.h \
	src/export/view.h
