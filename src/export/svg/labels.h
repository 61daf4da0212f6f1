/* Text in an SVG image. With no script to measure it, its width is estimated for Helvetica. */
#ifndef SPC_EXPORT_SVG_LABELS_H
#define SPC_EXPORT_SVG_LABELS_H

#include "base/buffer.h"

/* Appends clean text as XML character data. */
void spc_svg_text(spc_buffer *out, const char *text);

/* Widths are in units of the font's size. */
double spc_svg_width(const char *text);

/* Like spc_svg_text(), cut to a width. It appends nothing where too little would be left. */
void spc_svg_fitted(spc_buffer *out, const char *text, double room);

/* Likewise, but a qualified name loses its scope before its end. */
void spc_svg_name(spc_buffer *out, const char *name, double room);

#endif
