libinternal_la_SOURCES += \
	src/spool/model.h \
	src/spool/reader.h \
	src/spool/stackpulse.h \
	src/spool/writer.h
