/*
 * Amends config.h for `make static`. Distributions have no static ISA-L, and a static program
 * cannot load libdebuginfod.
 */
#undef HAVE_ISAL
#undef HAVE_DEBUGINFOD
#undef SPC_FEATURES
#define SPC_FEATURES SPC_STATIC_FEATURES
