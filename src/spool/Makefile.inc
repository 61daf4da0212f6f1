libinternal_la_SOURCES += \
	src/spool/encode.h \
	src/spool/format.c \
	src/spool/format.h \
	src/spool/labels.c \
	src/spool/labels.h \
	src/spool/model.h \
	src/spool/paths.h \
	src/spool/placeholders.c \
	src/spool/read_tables.c \
	src/spool/read_tables.h \
	src/spool/reader.c \
	src/spool/reader.h \
	src/spool/save.c \
	src/spool/scan.c \
	src/spool/write_stacks.c \
	src/spool/write_tables.c \
	src/spool/writer.c \
	src/spool/writer.h \
	src/spool/writer_state.h
