libinternal_la_SOURCES += \
	src/api/convert.c \
	src/api/describe.c \
	src/api/handle.h \
	src/api/importer.c \
	src/api/merge.c \
	src/api/open.c \
	src/api/open.h \
	src/api/ranking.c \
	src/api/recognize.c \
	src/api/recognize.h \
	src/api/version.c \
	src/api/walk.c
