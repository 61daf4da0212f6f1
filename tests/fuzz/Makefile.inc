# `make fuzz` builds each target with clang, libFuzzer, ASan and UBSan in fuzz/, seeds it from
# testdata/ and runs it for FUZZ_SECONDS. `make fuzz FUZZ_TARGETS=spool` runs one.
FUZZ_TARGETS = cfi exidx dwarf go_table jitdump kallsyms line_program perf_data perf_map spool stackpulse
FUZZ_SECONDS = 600
FUZZ_CC = clang

EXTRA_DIST += tests/fuzz

fuzz-build:
	$(MKDIR_P) fuzz/build
	cd fuzz/build && { test -f Makefile || $(abs_top_srcdir)/configure --quiet --disable-shared \
		--enable-static CC='$(FUZZ_CC)' CFLAGS='-O1 -g $(fuzz_sanitizers),fuzzer-no-link'; } && \
		$(MAKE) $(AM_MAKEFLAGS) libinternal.la
	for target in $(FUZZ_TARGETS); do \
		$(FUZZ_CC) -O1 -g $(fuzz_sanitizers),fuzzer -I. $(AM_CPPFLAGS) -o fuzz/$$target \
			-DTESTDATA='"$(abs_srcdir)/testdata"' \
			$(srcdir)/tests/fuzz/fuzz_$$target.c fuzz/build/.libs/libinternal.a \
			$(libinternal_la_LIBADD) $(LIBS) || exit; \
	done
fuzz_sanitizers = -fno-sanitize-recover=all -fsanitize=address,undefined

fuzz: fuzz-build spconvert$(EXEEXT)
	SPCONVERT_BUILD='$(abs_builddir)' $(PYTHON) -B $(srcdir)/tests/fuzz/seed.py fuzz/corpus
	for target in $(FUZZ_TARGETS); do \
		fuzz/$$target -max_total_time=$(FUZZ_SECONDS) -timeout=20 -max_len=65536 \
			-artifact_prefix=fuzz/$$target- fuzz/corpus/$$target || exit; \
	done

.PHONY: fuzz fuzz-build
