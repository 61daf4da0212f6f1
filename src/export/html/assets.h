/* The files of page/, which the build turns into terminated strings. */
#ifndef SPC_EXPORT_HTML_ASSETS_H
#define SPC_EXPORT_HTML_ASSETS_H

extern const unsigned char spc_page_style[], spc_page_body[], spc_page_script[];

#endif
