libinternal_la_SOURCES += \
	src/analysis/call_tree.h \
	src/analysis/census.c \
	src/analysis/census.h \
	src/analysis/comparison.h \
	src/analysis/diagnose.c \
	src/analysis/diagnose.h \
	src/analysis/selection.c \
	src/analysis/selection.h \
	src/analysis/tally.c \
	src/analysis/tally.h \
	src/analysis/view.c \
	src/analysis/view.h \
	src/analysis/view_facts.c \
	src/analysis/view_names.c \
	src/analysis/view_parts.h \
	src/analysis/view_python.c \
	src/analysis/view_walk.c \
	src/analysis/waits.h
