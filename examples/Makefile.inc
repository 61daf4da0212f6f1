# `make check` builds the examples, against the public headers and the shared library alone.
public_cppflags = -D_GNU_SOURCE -I$(srcdir)/include

check_PROGRAMS += examples/top-functions
examples_top_functions_CPPFLAGS = $(public_cppflags)
examples_top_functions_LDFLAGS = -no-install
examples_top_functions_LDADD = libspconvert.la

if HAVE_LIBPERF
check_PROGRAMS += examples/live-record
endif
examples_live_record_CPPFLAGS = $(public_cppflags) $(LIBPERF_CFLAGS)
examples_live_record_LDFLAGS = -no-install
examples_live_record_LDADD = libspconvert.la $(LIBPERF_LIBS)

EXTRA_DIST += examples/build-libperf
