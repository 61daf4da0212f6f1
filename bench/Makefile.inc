# `make bench`; doc/performance.md describes the variables. Empty lists select everything.
check_PROGRAMS += bench/measure bench/micro
bench_micro_LDADD = libinternal.la
bench_micro_SOURCES = bench/micro.c bench/shapes.c bench/shapes.h tests/api/tape.c

bench: spconvert$(EXEEXT) bench/measure$(EXEEXT) bench/micro$(EXEEXT) \
		tests/tools/list_samples$(EXEEXT)
	@$(PYTHON) -B $(srcdir)/bench/run.py --build . --dir "$${BENCH_DIR:-bench-data}" \
		--rounds "$${BENCH_ROUNDS:-5}" --rows "$$BENCH_ROWS" --tools "$$BENCH_TOOLS"
.PHONY: bench

EXTRA_DIST += $(srcdir)/bench/*.py bench/programs
