#include <spconvert/spconvert.h>

const char *spc_version(void)
{
    return PACKAGE_VERSION;
}

const char *spc_features(void)
{
    return SPC_FEATURES;
}
