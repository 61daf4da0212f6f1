# Every test speaks TAP. Unit tests are CUnit programs; the others are Python unittest modules.
TEST_EXTENSIONS = .py
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
PY_LOG_DRIVER = $(LOG_DRIVER)
PY_LOG_COMPILER = $(PYTHON) -B $(srcdir)/tests/e2e/tap.py
AM_TESTS_ENVIRONMENT = SPCONVERT_BUILD='$(abs_builddir)' CC='$(CC)'; export SPCONVERT_BUILD CC;

check_PROGRAMS =
TESTS = $(e2e_tests)
EXTRA_DIST += $(e2e_tests) tests/e2e/harness.py tests/e2e/tap.py tests/programs testdata

e2e_tests =

if HAVE_CUNIT
check_PROGRAMS += tests/unit/unit
TESTS += tests/unit/unit
endif
tests_unit_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CUNIT_CFLAGS) -DTESTDATA='"$(srcdir)/testdata"'
tests_unit_unit_LDADD = libinternal.la $(CUNIT_LIBS)
tests_unit_unit_SOURCES = \
	tests/unit/main.c \
	tests/unit/test_base.c \
	tests/unit/unit.h
