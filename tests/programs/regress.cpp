// Built twice: with -DSLOWER, Parser::parse does three times the work, and its lines move.
#include <cstdio>
#include <cstdlib>

#ifdef SLOWER
#line 100
static const long PARSE_ROUNDS = 3;
#else
static const long PARSE_ROUNDS = 1;
#endif

template <typename Number> struct Parser {
    __attribute__((noinline)) static Number parse(Number state, long steps)
    {
        for (long i = 0; i < PARSE_ROUNDS * steps; i++)
            state = state * 31 + (state >> 7);
        return state;
    }
};

__attribute__((noinline)) static unsigned long render(unsigned long state, long steps)
{
    for (long i = 0; i < 2 * steps; i++)
        state = state * 33 + (state >> 5);
    return state;
}

int main(int argc, char **argv)
{
    long steps = argc > 1 ? atol(argv[1]) : 0;
    unsigned long state = 1;
    for (int round = 0; round < 20; round++)
        state = render(Parser<unsigned long>::parse(state, steps), steps);
    printf("%lu\n", state);
}
