/* The records that the perf tool adds to the kernel's. */
#ifndef SPC_PERFDATA_USER_RECORDS_H
#define SPC_PERFDATA_USER_RECORDS_H

#include "perfdata/session.h"

/* Reads one, with its payload if it has one. Types that are of no use here are skipped. */
spc_error *spc_user_record_read(spc_session *session, spc_cursor bytes);

#endif
