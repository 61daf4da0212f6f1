// containers: template code that inlines deeply, a lambda, and a name of over 1,024 bytes.
// Usage: containers [CPU_MS]
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace shop
{

volatile unsigned long sink;

struct Scale {
    __attribute__((always_inline)) unsigned long weigh(unsigned long x) const
    {
        for (int i = 0; i < 100000; i++)
            x = (x ^ x >> 7) * 31 + i;
        return x;
    }
};

template <typename Numbers> __attribute__((noinline)) void count_stock(Numbers)
{
    sink = Scale().weigh(sink);
}

__attribute__((noinline)) void sort_stock()
{
    std::map<std::string, int> by_name;
    std::unordered_map<int, std::vector<int>> by_shelf;
    for (int i = 0; i < 1000; i++) {
        by_name[std::to_string(i * 7919 % 1009)] += i;
        by_shelf[i % 37].push_back(i * 7919 % 101);
    }
    std::vector<std::pair<std::string, int>> items(by_name.begin(), by_name.end());
    std::stable_sort(items.begin(), items.end(),
                     [](const auto &a, const auto &b) { return a.second < b.second; });
    for (auto &shelf : by_shelf)
        std::sort(shelf.second.begin(), shelf.second.end());
    sink = sink + items.size() + by_shelf.size();
}

} // namespace shop

int main(int argc, char **argv)
{
    long ms = argc > 1 ? std::atol(argv[1]) : 200;
    while (std::clock() / (CLOCKS_PER_SEC / 1000) < ms) {
        shop::count_stock(std::make_integer_sequence<int, 300>());
        shop::sort_stock();
    }
}
