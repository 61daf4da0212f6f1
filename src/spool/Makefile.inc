libinternal_la_SOURCES += \
	src/spool/encode.h \
	src/spool/format.c \
	src/spool/format.h \
	src/spool/labels.c \
	src/spool/labels.h \
	src/spool/merge.c \
	src/spool/merge.h \
	src/spool/merge_code.c \
	src/spool/merge_runs.c \
	src/spool/merge_state.h \
	src/spool/merge_time.c \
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
