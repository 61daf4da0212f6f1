/* The four formats that people read, each of a profile and of a comparison. */
#ifndef SPC_EXPORT_REPORT_REPORTS_H
#define SPC_EXPORT_REPORT_REPORTS_H

#include "analysis/comparison.h"
#include "export/writers.h"

spc_format_writer spc_export_html, spc_export_svg, spc_export_text, spc_export_markdown;

spc_error *spc_compare_html(const spc_diff *diff, spc_sink *sink);
spc_error *spc_compare_svg(const spc_diff *diff, spc_sink *sink);
spc_error *spc_compare_text(const spc_diff *diff, spc_sink *sink);
spc_error *spc_compare_markdown(const spc_diff *diff, spc_sink *sink);

#endif
