/* The shared library that tree.c calls. */
unsigned library_entry(unsigned value, unsigned (*back)(unsigned));

__attribute__((noipa)) static unsigned library_inner(unsigned value, unsigned (*back)(unsigned))
{
    volatile unsigned words[80];
    words[value % 80] = back(value);
    return words[value % 80];
}

unsigned library_entry(unsigned value, unsigned (*back)(unsigned))
{
    return library_inner(value, back) + value;
}
