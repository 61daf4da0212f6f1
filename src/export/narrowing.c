#include "export/narrowing.h"

#include "base/print.h"

static void put_options(spc_buffer *text, const char *name, const spc_text_list *values)
{
    SPC_VEC_EACH (value, values) {
        spc_buffer_word(text, " ", name);
        spc_buffer_word(text, " ", *value);
    }
}

static void put_ids(spc_buffer *text, const char *name, const spc_id_list *ids)
{
    SPC_VEC_EACH (range, ids) {
        spc_buffer_word(text, " ", range == ids->items ? name : "");
        spc_buffer_byte(text, range == ids->items ? ' ' : ',');
        spc_buffer_decimal(text, range->first);
        if (range->last != range->first) {
            spc_buffer_byte(text, '-');
            spc_buffer_decimal(text, range->last);
        }
    }
}

static void put_time(spc_buffer *text, const spc_time_bound *bound)
{
    spc_buffer_text(text, bound->is_set && bound->is_relative ? "+" : "");
    uint8_t *at = bound->is_set ? spc_buffer_room(text, SPC_FRACTION_MAX) : NULL;
    if (at)
        spc_buffer_commit(text,
                          spc_fraction_put(at, bound->nanoseconds / 1000000000,
                                           (uint32_t)(bound->nanoseconds / 1000 % 1000000), 6));
}

void spc_append_narrowing(spc_buffer *text, const spc_options *options)
{
    put_options(text, "--comm", &options->comms);
    put_options(text, "--cgroup", &options->cgroups);
    put_ids(text, "--pid", &options->pids);
    put_ids(text, "--tid", &options->tids);
    put_ids(text, "--cpu", &options->cpus);
    if (options->from.is_set || options->to.is_set) {
        spc_buffer_word(text, " ", "--time ");
        put_time(text, &options->from);
        spc_buffer_byte(text, ',');
        put_time(text, &options->to);
    }
    put_options(text, "--focus", &options->focus);
    put_options(text, "--ignore", &options->ignore);
    put_options(text, "--root", &options->root);
    put_options(text, "--hide", &options->hide);
    spc_buffer_word(text, " ", options->collapse_recursion ? "--collapse-recursion" : "");
}
