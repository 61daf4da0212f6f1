// One unit of a C++ build. UNIT, a number, gives each its own templates to instantiate.
#include <utility>
#if UNIT % 3 == 0
#include <vector>
template <typename T> using Bag = std::vector<T>;
#elif UNIT % 3 == 1
#include <list>
template <typename T> using Bag = std::list<T>;
#else
#include <deque>
template <typename T> using Bag = std::deque<T>;
#endif

template <int N> struct Item {
    long key;
    char padding[N % 40 + 1];
};

template <int N> long fill(long count)
{
    Bag<Item<N>> items;
    for (long i = 0; i < count; i++)
        items.push_back({i * N, {}});
    long sum = 0;
    for (const auto &item : items)
        sum += item.key % (N + 2);
    return sum;
}

template <int... N> long fill_all(long count, std::integer_sequence<int, N...>)
{
    return (fill<UNIT + N>(count) + ...);
}

long run(long count)
{
    return fill_all(count, std::make_integer_sequence<int, UNIT % 2 + 1>());
}
