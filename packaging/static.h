/* Amends config.h for `make static`: a static program cannot load libdebuginfod. */
#undef HAVE_DEBUGINFOD
#undef SPC_FEATURES
#define SPC_FEATURES SPC_STATIC_FEATURES
