# In the order that the scripts are joined in: each after those whose constants it starts with.
page_files = \
	$(srcdir)/src/export/html/page/page.css \
	$(srcdir)/src/export/html/page/body.html \
	$(srcdir)/src/export/html/page/profile.js \
	$(srcdir)/src/export/html/page/format.js \
	$(srcdir)/src/export/html/page/dom.js \
	$(srcdir)/src/export/html/page/colors.js \
	$(srcdir)/src/export/html/page/state.js \
	$(srcdir)/src/export/html/page/weights.js \
	$(srcdir)/src/export/html/page/boxes.js \
	$(srcdir)/src/export/html/page/view.js \
	$(srcdir)/src/export/html/page/describe.js \
	$(srcdir)/src/export/html/page/layout.js \
	$(srcdir)/src/export/html/page/flame.js \
	$(srcdir)/src/export/html/page/strip.js \
	$(srcdir)/src/export/html/page/table.js \
	$(srcdir)/src/export/html/page/details.js \
	$(srcdir)/src/export/html/page/controls.js \
	$(srcdir)/src/export/html/page/main.js

src/export/html/assets.c: $(srcdir)/src/export/html/embed $(page_files)
	$(AM_V_GEN)$(MKDIR_P) src/export/html && \
		$(SHELL) $(srcdir)/src/export/html/embed $(page_files) >$@.tmp && mv $@.tmp $@

nodist_libinternal_la_SOURCES = src/export/html/assets.c
CLEANFILES += src/export/html/assets.c
EXTRA_DIST += src/export/html/embed src/export/html/page
