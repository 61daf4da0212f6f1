// internal: inlined functions with internal linkage, to which GCC gives no linkage name.
#define INLINED __attribute__((always_inline))

static volatile unsigned long sink;

namespace
{
struct Lexer {
    struct Cursor;
    INLINED void next()
    {
        sink = sink * 3;
    }
};

struct Lexer::Cursor {
    INLINED void next()
    {
        sink = sink * 5;
    }
};
} // namespace

namespace text
{
INLINED static inline void mix()
{
    sink = sink * 7;
}

extern "C" INLINED inline void plain()
{
    sink = sink * 9;
}

namespace
{
struct Parser {
    static void parse();
};
} // namespace

INLINED inline void Parser::parse()
{
    [](int by) INLINED { sink = sink * by; }(11);
}
} // namespace text

int main()
{
    Lexer().next();
    Lexer::Cursor().next();
    text::mix();
    text::plain();
    text::Parser::parse();
}
