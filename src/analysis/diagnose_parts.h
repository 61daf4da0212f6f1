/* What the checks of a diagnosis share. */
#ifndef SPC_ANALYSIS_DIAGNOSE_PARTS_H
#define SPC_ANALYSIS_DIAGNOSE_PARTS_H

#include "analysis/diagnose.h"

typedef struct spc_diagnosis {
    const spc_view *view;
    const spc_census *census;
    const spc_module *modules;
    spc_warnings *warnings;
    size_t settled;     /* The codes of this many warnings are not given again. */
    uint64_t explained; /* Stacks cut for lack of a binary that a module's warning accounts for. */
} spc_diagnosis;

/* A few words of a message. */
typedef struct spc_phrase {
    char text[80];
} spc_phrase;

/* A percentage, rounded down so that "100%" means all. */
spc_phrase spc_share_of(uint64_t part, uint64_t whole);

/* Likewise, of the census's samples. */
static inline spc_phrase spc_share_of_samples(const spc_diagnosis *diagnosis, uint64_t part)
{
    return spc_share_of(part, diagnosis->census->samples);
}

static inline bool spc_reaches(uint64_t part, uint64_t whole, double least)
{
    return part && (double)part >= least * (double)whole;
}

/* Every recording has a few cut stacks, from the start and end of its processes. */
bool spc_are_many_stacks(const spc_diagnosis *diagnosis, uint64_t count, double least);

bool spc_diagnosis_has_warning(const spc_diagnosis *diagnosis, const char *code);

/* Warns of the samples of the census, which it names if they are one event's. */
SPC_PRINTF(3, 4)
spc_error *spc_diagnosis_warn(const spc_diagnosis *diagnosis, const char *code, const char *format,
                              ...);

bool spc_diagnosis_counts_event(const spc_diagnosis *diagnosis, size_t event);

static inline bool spc_diagnosis_counts_gaps(const spc_diagnosis *diagnosis)
{
    const spc_view *view = diagnosis->view;
    return view->model->events.items[view->main_event].kind == SPC_EVENT_OFF_CPU;
}

/* False also when the recording does not hold its command line. */
bool spc_diagnosis_was_given(const spc_diagnosis *diagnosis, const char *flag);

/* The recorder's flag for walking frame pointers. */
const char *spc_frame_pointer_flag(const spc_diagnosis *diagnosis);

/* The checks. */
spc_error *spc_check_losses(const spc_diagnosis *diagnosis);
spc_error *spc_check_call_graphs(const spc_diagnosis *diagnosis);
spc_error *spc_check_mappings(const spc_diagnosis *diagnosis);
spc_error *spc_check_files(spc_diagnosis *diagnosis);
spc_error *spc_check_file_times(spc_diagnosis *diagnosis, const spc_input_origin *origin);
spc_error *spc_check_unnamed_code(const spc_diagnosis *diagnosis);
spc_error *spc_check_interpreters(const spc_diagnosis *diagnosis);
spc_error *spc_check_frame_pointers(const spc_diagnosis *diagnosis);
spc_error *spc_check_java_frames(const spc_diagnosis *diagnosis);
spc_error *spc_check_cuts(const spc_diagnosis *diagnosis);

#endif
