# These link the shared library, so they can reach nothing but what it exports.
if HAVE_CUNIT
check_PROGRAMS += tests/api/api
TESTS += tests/api/api
endif
tests_api_api_CPPFLAGS = $(AM_CPPFLAGS) $(CUNIT_CFLAGS)
# The program names its own frames, so it needs debug information whatever CFLAGS say.
tests_api_api_CFLAGS = $(AM_CFLAGS) -g
tests_api_api_LDFLAGS = -no-install
tests_api_api_LDADD = libspconvert.la $(CUNIT_LIBS)
tests_api_api_SOURCES = \
	tests/api/allocations.c \
	tests/api/allocations.h \
	tests/api/scene.c \
	tests/api/scene.h \
	tests/api/tape.c \
	tests/api/tape.h \
	tests/api/test_calls.c \
	tests/api/test_threads.c \
	tests/api/test_views.c \
	tests/api/test_walk.c \
	tests/unit/main.c

# tests/e2e/test_libperf.py runs this, or says why it cannot.
if HAVE_CUNIT
if HAVE_LIBPERF
check_PROGRAMS += tests/unit/libperf
endif
endif
tests_unit_libperf_CPPFLAGS = $(AM_CPPFLAGS) $(CUNIT_CFLAGS) $(LIBPERF_CFLAGS)
tests_unit_libperf_LDADD = libinternal.la $(CUNIT_LIBS)
tests_unit_libperf_SOURCES = tests/unit/main.c tests/unit/test_libperf.c
