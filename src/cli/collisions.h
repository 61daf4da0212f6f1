#ifndef CLI_COLLISIONS_H
#define CLI_COLLISIONS_H

#include "plan.h"

/*
 * Refuses a plan in which an output or the report would replace an input or another output, under
 * whatever names, or any other recording. Notes the inputs' sizes on the way. Returns an exit
 * status.
 */
int check_collisions(const arguments *args, plan *work);

#endif
