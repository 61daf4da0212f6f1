# Every test speaks TAP. Unit tests are CUnit programs; the others are Python unittest modules.
TEST_EXTENSIONS = .py
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
PY_LOG_DRIVER = $(LOG_DRIVER)
PY_LOG_COMPILER = $(PYTHON) -B $(srcdir)/tests/e2e/tap.py
AM_TESTS_ENVIRONMENT = SPCONVERT_BUILD='$(abs_builddir)' CC='$(CC)'; export SPCONVERT_BUILD CC;

check_PROGRAMS = tests/tools/fail_allocations tests/tools/list_samples
TESTS =
EXTRA_DIST += $(srcdir)/tests/e2e/*.py tests/programs testdata

e2e_tests = \
	tests/e2e/test_advice.py \
	tests/e2e/test_batch.py \
	tests/e2e/test_bench.py \
	tests/e2e/test_bootstrap.py \
	tests/e2e/test_ci_page.py \
	tests/e2e/test_compare.py \
	tests/e2e/test_containers.py \
	tests/e2e/test_corpus.py \
	tests/e2e/test_damage.py \
	tests/e2e/test_debug_info.py \
	tests/e2e/test_filters.py \
	tests/e2e/test_finding.py \
	tests/e2e/test_go_names.py \
	tests/e2e/test_jit_names.py \
	tests/e2e/test_kernel_names.py \
	tests/e2e/test_large_debug_info.py \
	tests/e2e/test_libperf.py \
	tests/e2e/test_library.py \
	tests/e2e/test_machines.py \
	tests/e2e/test_manual.py \
	tests/e2e/test_merge.py \
	tests/e2e/test_moved_code.py \
	tests/e2e/test_name_styles.py \
	tests/e2e/test_open.py \
	tests/e2e/test_other_roots.py \
	tests/e2e/test_output_files.py \
	tests/e2e/test_page.py \
	tests/e2e/test_pipeline.py \
	tests/e2e/test_processes.py \
	tests/e2e/test_reading.py \
	tests/e2e/test_recipes.py \
	tests/e2e/test_reports.py \
	tests/e2e/test_samples.py \
	tests/e2e/test_scheduling.py \
	tests/e2e/test_shaping.py \
	tests/e2e/test_simpleperf.py \
	tests/e2e/test_spool.py \
	tests/e2e/test_stackpulse.py \
	tests/e2e/test_static.py \
	tests/e2e/test_stitching.py \
	tests/e2e/test_symbol_tables.py \
	tests/e2e/test_terminal.py \
	tests/e2e/test_timelines.py \
	tests/e2e/test_title.py \
	tests/e2e/test_unwind_tables.py \
	tests/e2e/test_unwinding.py \
	tests/e2e/test_usage.py \
	tests/e2e/test_viewers.py

tests_tools_list_samples_LDADD = libspconvert.la
tests_tools_fail_allocations_LDADD = libinternal.la
tests_tools_fail_allocations_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc

# Tests that cannot run fail `make check`, after the others have run.
lacking =
check-local: check-TESTS
	@set -- $(lacking); test $$# = 0 || { echo "Some tests did not run: configure lacked $$*." \
		"Install what is missing and configure again, or use './bootstrap check'." >&2; exit 1; }

if HAVE_PYTHON
TESTS += $(e2e_tests)
else
lacking += Python-3.9+
endif

if HAVE_CUNIT
check_PROGRAMS += tests/unit/unit
TESTS += tests/unit/unit
else
lacking += CUnit
endif
tests_unit_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CUNIT_CFLAGS) -DTESTDATA='"$(srcdir)/testdata"'
tests_unit_unit_LDADD = libinternal.la $(CUNIT_LIBS)
tests_unit_unit_SOURCES = \
	tests/unit/main.c \
	tests/unit/test_base.c \
	tests/unit/test_diagnose.c \
	tests/unit/test_export.c \
	tests/unit/test_import.c \
	tests/unit/test_short_names.c \
	tests/unit/test_sorter.c \
	tests/unit/test_symbols.c \
	tests/unit/test_unwind.c \
	tests/unit/test_view.c \
	tests/unit/unit.h

include tests/fuzz/Makefile.inc
