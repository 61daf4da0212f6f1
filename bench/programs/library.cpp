// A unit that keeps a compiler busy for some seconds, in its front end and in its optimizer.
#include <algorithm>
#include <fstream>
#include <future>
#include <map>
#include <random>
#include <regex>
#include <unordered_map>
#include <variant>

using Value = std::variant<long, double, std::string, std::vector<std::string>>;

std::map<std::string, Value> read_settings(const std::string &path)
{
    std::map<std::string, Value> settings;
    std::ifstream file(path);
    const std::regex setting(R"((\w+)\s*=\s*(.*))");
    std::smatch match;
    for (std::string line; std::getline(file, line);)
        if (std::regex_match(line, match, setting))
            settings[match[1]] = std::regex_replace(match.str(2), std::regex("#.*"), "");
    return settings;
}

std::vector<Value> draw(const std::string &path, unsigned seed)
{
    auto settings = std::async(std::launch::async, read_settings, path).get();
    std::unordered_map<std::string, Value> table(settings.begin(), settings.end());
    std::vector<Value> values;
    for (const auto &entry : table)
        values.push_back(entry.second);
    std::shuffle(values.begin(), values.end(), std::mt19937(seed));
    std::stable_sort(values.begin(), values.end());
    return values;
}
