/* Counts the program's allocations, those of its shared libraries included. */
#ifndef SPC_TESTS_ALLOCATIONS_H
#define SPC_TESTS_ALLOCATIONS_H

unsigned long allocations_so_far(void);

#endif
