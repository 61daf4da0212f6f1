/* stubs: has two imported functions and one that is chosen at start. It is linked, never run. */
long first(long x);
long second(long x);

static long plain(long x)
{
    return x + 1;
}

long (*choose(void))(long)
{
    return plain;
}

__attribute__((visibility("hidden"), ifunc("choose"))) long chosen(long x);

long caller(long x)
{
    return first(x) + second(x) + chosen(x);
}
