libinternal_la_SOURCES += \
	src/spool/model.h \
	src/spool/reader.h \
	src/spool/stackpulse.c \
	src/spool/stackpulse.h \
	src/spool/stackpulse_file.h \
	src/spool/stackpulse_format.h \
	src/spool/stackpulse_frames.c \
	src/spool/stackpulse_parse.c \
	src/spool/writer.h
