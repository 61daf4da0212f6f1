/* Small facts about a view that several writers need. */
#include "analysis/view.h"

const spc_symbol_def *spc_view_symbol(const spc_view *view, uint32_t frame)
{
    static const spc_symbol_def none;
    return view->options->symbols == SPC_SYMBOLS_NONE ? &none : &view->model->symbols.items[frame];
}

const spc_build_id *spc_view_build_id(const spc_view *view, uint32_t module)
{
    const spc_build_id *recorded = &view->model->modules.items[module].build_id;
    const spc_module_status *status = &view->model->module_statuses.items[module];
    bool has_file = view->options->symbols != SPC_SYMBOLS_NONE &&
                    status->match >= SPC_MATCH_UNVERIFIED && status->build_id.size;
    return has_file && (!recorded->size || recorded->is_padded) ? &status->build_id : recorded;
}

void spc_view_life(const spc_view *view, uint32_t thread, uint64_t *start, uint64_t *end)
{
    *start = SPC_MIN(SPC_MAX(view->threads[thread].start_time, view->start_time), view->end_time);
    *end = SPC_MAX(SPC_MIN(view->threads[thread].end_time, view->end_time), *start);
}

bool spc_view_is_busier(const spc_view *view, uint32_t thread, uint32_t other)
{
    uint64_t weight = view->threads[thread].main_weight;
    uint64_t other_weight = view->threads[other].main_weight;
    bool works = weight && view->model->threads.items[thread].tid != 0;
    bool other_works = other_weight && view->model->threads.items[other].tid != 0;
    return works != other_works ? works : weight > other_weight;
}

uint32_t spc_view_busiest_thread(const spc_view *view)
{
    uint32_t busiest = SPC_NONE;
    for (uint32_t i = 0; i < view->model->threads.count; i++)
        if (view->threads[i].is_selected &&
            (busiest == SPC_NONE || spc_view_is_busier(view, i, busiest)))
            busiest = i;
    return busiest;
}

uint64_t spc_view_wall_time(const spc_view *view, uint64_t time)
{
    const spc_recording_def *recording = &view->model->recording;
    uint64_t wall_time = recording->wall_time + time - recording->wall_reference;
    bool is_known = recording->wall_time && recording->flags & SPC_RECORDING_TIMED;
    return is_known && wall_time < SPC_TIME_LIMIT ? wall_time : 0;
}

uint64_t spc_event_interval(const spc_event_def *event)
{
    if (event->frequency)
        return 1000000000 / event->frequency;
    return event->flags & SPC_EVENT_IN_NANOSECONDS ? event->period : 0;
}
