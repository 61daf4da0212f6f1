# The manual pages are made from the Markdown, so that each text stands once.
command_pages = $(srcdir)/doc/command.md $(srcdir)/doc/warnings.md $(srcdir)/doc/limits.md
make_man = $(MKDIR_P) doc && $(AWK) -v version=$(VERSION) -f $(srcdir)/doc/man.awk

doc/spconvert.1: $(command_pages) $(srcdir)/doc/man.awk Makefile
	$(AM_V_GEN)$(make_man) -v name=spconvert -v section=1 \
		-v purpose='convert perf recordings for profile viewers, report on them and compare them' \
		$(command_pages) >$@.tmp && mv $@.tmp $@

doc/spconvert-spool.5: $(srcdir)/doc/spool-format.md $(srcdir)/doc/man.awk Makefile
	$(AM_V_GEN)$(make_man) -v name=spconvert-spool -v section=5 \
		-v purpose='the file format in which spconvert keeps a profile' \
		$(srcdir)/doc/spool-format.md >$@.tmp && mv $@.tmp $@

man_MANS = doc/spconvert.1 doc/spconvert-spool.5
CLEANFILES += $(man_MANS)
EXTRA_DIST += doc/man.awk doc/report.png $(srcdir)/doc/*.md
