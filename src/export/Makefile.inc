libinternal_la_SOURCES += \
	src/export/destination.c \
	src/export/destination.h \
	src/export/export.c \
	src/export/export.h \
	src/export/folded.c \
	src/export/gzip.c \
	src/export/gzip.h \
	src/export/print.c \
	src/export/print.h \
	src/export/selection.c \
	src/export/selection.h \
	src/export/sink.c \
	src/export/sink.h \
	src/export/tally.c \
	src/export/tally.h \
	src/export/view.c \
	src/export/view.h \
	src/export/view_facts.c \
	src/export/view_names.c \
	src/export/view_parts.h \
	src/export/view_python.c \
	src/export/writers.h
