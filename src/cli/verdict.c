#include "verdict.h"

#include "json.h"

#include <inttypes.h>
#include <math.h>

void put_verdict(text_buffer *out, const spc_comparison *result)
{
    put(out, "%s: ", result->verdict);
    if (result->base_weight > 0 && result->new_weight > 0)
        put(out, "%+.1f%%", 100 * result->change);
    else
        put(out, "nothing is selected %s",
            result->new_weight > 0 ? "in the base" : "on the new side");
    if (isfinite(result->low) && isfinite(result->high))
        put(out, " (%+.1f%% to %+.1f%%)", 100 * result->low, 100 * result->high);
    put(out, ", from %" PRIu32 " base and %" PRIu32 " new run%s", result->base_runs,
        result->new_runs, plural(result->new_runs));
}

/* JSON has no infinity. Whole weights stay integers. */
static void put_number(text_buffer *out, const char *before, double number)
{
    if (isfinite(number))
        put(out, "%s%.15g", before, number);
    else
        put(out, "%snull", before);
}

static void put_side(text_buffer *out, const char *key, uint32_t runs, double weight)
{
    put(out, ",\n  \"%s\": {\"runs\": %" PRIu32, key, runs);
    put_number(out, ", \"weight\": ", weight);
    put(out, "}");
}

static void put_changes(text_buffer *out, const spc_spool *spool)
{
    const spc_function_change *function;
    put(out, ",\n  \"functions\": [");
    for (uint32_t i = 0; (function = spc_spool_function_change(spool, i)); i++) {
        put(out, "%s\n    ", i ? "," : "");
        put_string(out, "{\"name\": ", function->name);
        put_string(out, ", \"module\": ", *function->module ? function->module : NULL);
        put_string(out, ", \"file\": ", *function->file ? base_name(function->file) : NULL);
        put_number(out, ", \"base\": ", function->base_weight);
        put_number(out, ", \"new\": ", function->new_weight);
        put(out, ", \"significant\": %s}", function->is_significant ? "true" : "false");
    }
    put(out, "]");
}

void put_comparison(text_buffer *out, const spc_spool *spool)
{
    if (!spool) {
        put(out, "null");
        return;
    }
    const spc_comparison *result = spc_spool_comparison(spool);
    const spc_event *event = spc_spool_event(spool, result->event);
    put_string(out, "{\n  \"event\": ", event->name);
    put_string(out, ", \"unit\": ", event->unit);
    put_string(out, ", \"verdict\": ", result->verdict);
    put_side(out, "base", result->base_runs, result->base_weight);
    put_side(out, "new", result->new_runs, result->new_weight);
    put_number(out, ",\n  \"change\": ", result->change);
    if (isnan(result->low)) {
        put(out, ", \"interval\": null");
    } else {
        put_number(out, ", \"interval\": [", result->low);
        put_number(out, ", ", result->high);
        put(out, "]");
    }
    put_number(out, ", \"runs_needed\": ", result->runs_needed ? (double)result->runs_needed : NAN);
    put_changes(out, spool);
    put(out, "\n}");
}
