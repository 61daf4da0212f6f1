# The command is linked twice. Until it is installed, libtool hides a program behind a script that
# takes longer to start than a small conversion takes; ./spconvert is the real thing, in place.
bin_PROGRAMS = src/cli/spconvert
src_cli_spconvert_SOURCES = $(cli_sources)
src_cli_spconvert_LDADD = libspconvert.la

noinst_PROGRAMS += spconvert
spconvert_SOURCES = $(cli_sources)
spconvert_LDADD = libspconvert.la
# libtool's own run path breaks at a space in the folder's name.
spconvert_LDFLAGS = -no-install -Wl,-rpath,'$$ORIGIN/.libs'

cli_sources = \
	src/cli/arguments.c \
	src/cli/arguments.h \
	src/cli/batch.c \
	src/cli/batch.h \
	src/cli/collisions.c \
	src/cli/collisions.h \
	src/cli/console.c \
	src/cli/console.h \
	src/cli/convert.c \
	src/cli/convert.h \
	src/cli/files.c \
	src/cli/files.h \
	src/cli/gather.c \
	src/cli/gather.h \
	src/cli/index_page.c \
	src/cli/index_page.h \
	src/cli/info.c \
	src/cli/info.h \
	src/cli/json.c \
	src/cli/json.h \
	src/cli/main.c \
	src/cli/options.c \
	src/cli/options.h \
	src/cli/outputs.c \
	src/cli/outputs.h \
	src/cli/plan.c \
	src/cli/plan.h \
	src/cli/report.c \
	src/cli/report.h \
	src/cli/server.c \
	src/cli/server.h \
	src/cli/signals.c \
	src/cli/signals.h \
	src/cli/suggest.c \
	src/cli/suggest.h \
	src/cli/summary.c \
	src/cli/summary.h \
	src/cli/util.c \
	src/cli/util.h \
	src/cli/verdict.c \
	src/cli/verdict.h \
	src/cli/viewer.c \
	src/cli/viewer.h \
	src/cli/workers.c \
	src/cli/workers.h
