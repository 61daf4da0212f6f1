/* Lines and inline frames from the table that a Go program keeps when it has no DWARF. */
#ifndef SPC_SYMBOLS_GO_GO_LEVELS_H
#define SPC_SYMBOLS_GO_GO_LEVELS_H

#include "symbols/naming.h"

/* Gives levels to the sites that have no line, if the located module is a Go program. */
spc_error *spc_go_set_levels(spc_naming *naming);

#endif
