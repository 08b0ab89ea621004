#include "report.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <functional>
#include <thread>

namespace rocetop::bench {
namespace {

std::string processor() {
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line);)
        if (line.starts_with("model name"))
            return line.substr(line.find(": ") + 2);
    return "unnamed processor";
}

std::string number(double value) {
    return fmt::format("{:.{}f}", value, value < 10 ? 2 : value < 100 ? 1 : 0);
}

void print_line(const std::vector<std::string> &cells) {
    fmt::print("| {} |\n", fmt::join(cells, " | "));
    (void)std::fflush(stdout);
}

} // namespace

double median(Samples samples) {
    std::ranges::sort(samples);
    return (samples.at(samples.size() / 2) + samples.at((samples.size() - 1) / 2)) / 2;
}

Samples ratios(const Samples &dividends, const Samples &divisors) {
    Samples quotients(dividends.size());
    std::ranges::transform(dividends, divisors, quotients.begin(), std::divides());
    return quotients;
}

Report::Report(int runs) {
    utsname system{};
    ::uname(&system);
    fmt::print("{}, {} CPUs, Linux {} on {}. Runs: {}.\n\n", processor(), std::thread::hardware_concurrency(),
               system.release, system.machine, runs);
    print_line({"What", "Figure", "Range", "Target", "Aim", "Result", "Detail"});
    print_line({"---", "---:", "---:", "---:", "---:", "---", "---"});
}

void Report::add(const Row &row) {
    const double figure = median(row.runs);
    const Target &target = row.target;
    const auto meets = [&](std::optional<double> bound) {
        return bound && (target.higher_is_better ? figure >= *bound : figure <= *bound);
    };
    const auto show = [&](std::optional<double> bound) {
        return bound ? (target.higher_is_better ? "≥ " : "≤ ") + number(*bound) : "";
    };
    const auto [least, most] = std::ranges::minmax(row.runs);
    const char *result = meets(target.aim) ? "aim met" : meets(target.limit) ? "met" : target.limit ? "**missed**" : "";
    print_line({row.what, number(figure) + " " + row.unit,
                row.runs.size() > 1 ? number(least) + "–" + number(most) : "", show(target.limit), show(target.aim),
                result, row.detail});
}

void Report::add_failure(const std::string &what, const std::string &cause) {
    failures_++;
    print_line({what, "", "", "", "", "**failed**", cause});
}

} // namespace rocetop::bench
