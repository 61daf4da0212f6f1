#include "export/comparison.h"

#include "export/report/reports.h"

#include <spconvert/merge.h>

static spc_comparison_writer *find_writer(const char *format)
{
    static const struct {
        const char *format;
        spc_comparison_writer *write;
    } writers[] = {
        {"pprof", spc_compare_pprof}, {"folded", spc_compare_folded},
        {"html", spc_compare_html},   {"svg", spc_compare_svg},
        {"text", spc_compare_text},   {"markdown", spc_compare_markdown},
    };
    for (size_t i = 0; i < SPC_COUNT(writers); i++)
        if (strcmp(writers[i].format, format) == 0)
            return writers[i].write;
    return NULL;
}

int spc_format_compares(const char *format)
{
    return find_writer(format) != NULL;
}

spc_error *spc_export_comparison(const spc_diff *diff, const char *format, spc_sink *sink)
{
    spc_comparison_writer *write = find_writer(format);
    if (!write)
        return spc_fail(SPC_ERROR_ARGUMENT,
                        "the %s format cannot hold a comparison; merge the runs instead", format);
    return write(diff, sink);
}
