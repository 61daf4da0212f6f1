ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(srcdir)/include -I$(srcdir)/src $(DEPS_CFLAGS) $(LZMA_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden $(WARNING_CFLAGS)

EXTRA_DIST = LICENSE bootstrap completions packaging
CLEANFILES =
noinst_PROGRAMS =

pkginclude_HEADERS = \
	include/spconvert/error.h \
	include/spconvert/importer.h \
	include/spconvert/merge.h \
	include/spconvert/options.h \
	include/spconvert/spconvert.h \
	include/spconvert/spool.h

# The whole library, with its internals in reach of the unit tests.
noinst_LTLIBRARIES = libinternal.la
libinternal_la_SOURCES =
libinternal_la_LIBADD = $(DEPS_LIBS) $(OPTIONAL_LIBS)

lib_LTLIBRARIES = libspconvert.la
libspconvert_la_SOURCES =
libspconvert_la_LIBADD = libinternal.la
# CURRENT:REVISION:AGE. A release raises REVISION; one that adds to the interface raises CURRENT
# and AGE instead, and zeroes REVISION. Nothing is ever removed, so the soname stays.
libspconvert_la_LDFLAGS = -version-info 1:0:1 -no-undefined \
	-Wl,--version-script=$(srcdir)/src/libspconvert.map
EXTRA_libspconvert_la_DEPENDENCIES = src/libspconvert.map
EXTRA_DIST += src/libspconvert.map

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = spconvert.pc

include src/analysis/Makefile.inc
include src/api/Makefile.inc
include src/base/Makefile.inc
include src/binaries/Makefile.inc
include src/cli/Makefile.inc
include src/core/Makefile.inc
include src/export/Makefile.inc
include src/import/Makefile.inc
include src/perfdata/Makefile.inc
include src/simpleperf/Makefile.inc
include src/spool/Makefile.inc
include src/stackpulse/Makefile.inc
include src/symbols/Makefile.inc
include src/unwind/Makefile.inc
include doc/Makefile.inc
include tests/Makefile.inc
include tests/api/Makefile.inc
include bench/Makefile.inc
include examples/Makefile.inc

# Distributions differ on these folders: `make install zshcompletiondir=DIR` names another.
bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
zshcompletion_DATA = completions/_spconvert
bashcompletion_DATA = completions/spconvert

# One file to copy. The few sources that depend on a feature that it lacks are compiled again, and
# the linker then has no use for their objects in the archive.
static: spconvert-static
if CAN_LINK_STATIC
spconvert-static: libinternal.la $(spconvert_OBJECTS)
	$(AM_V_CCLD)$(COMPILE) -include $(srcdir)/packaging/static.h -static -s $(LDFLAGS) -o $@ \
		`grep -rlE --include='*.c' 'HAVE_DEBUGINFOD|SPC_FEATURES' $(srcdir)/src | sort` \
		$(spconvert_OBJECTS) .libs/libinternal.a $(STATIC_LIBS) $(LIBS)
check_SCRIPTS = spconvert-static
else
spconvert-static:
	@echo "configure could not link the libraries statically; see config.log." >&2; exit 1
endif
CLEANFILES += spconvert-static

# The tests that record nothing and build few programs, for use between edits.
fast_modules = filters pipeline processes samples scheduling simpleperf stackpulse usage
check-fast: all
	@$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS)
	@$(MAKE) $(AM_MAKEFLAGS) check-TESTS check_SCRIPTS= \
		TESTS="tests/unit/unit tests/api/api $(fast_modules:%=tests/e2e/test_%.py)"

# What clang-tidy needs in order to compile any of the project's C files.
print-tidy-flags:
	@echo -std=c11 -include $(abs_builddir)/config.h -I$(abs_srcdir)/include -I$(abs_srcdir)/src \
		$(DEPS_CFLAGS) $(LZMA_CFLAGS) $(CUNIT_CFLAGS) $(LIBPERF_CFLAGS) '-DTESTDATA="testdata"'
.PHONY: static check-fast print-tidy-flags
