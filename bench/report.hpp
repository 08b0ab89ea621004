// Figures, and the Markdown table that shows them.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace rocetop::bench {

using Samples = std::vector<double>;

double median(Samples samples);
// Run by run, so that a slow spell of the machine falls on both sides.
Samples ratios(const Samples &dividends, const Samples &divisors);

struct Target {
    std::optional<double> limit = {};
    std::optional<double> aim = {};
    bool higher_is_better = false;
};

struct Row {
    std::string what;
    Samples runs; // the figure is their median
    std::string unit;
    Target target = {};
    std::string detail = {};
};

// Prints as it goes.
class Report {
public:
    explicit Report(int runs);

    void add(const Row &row);
    void add_failure(const std::string &what, const std::string &cause);
    int failures() const { return failures_; }

private:
    int failures_ = 0;
};

} // namespace rocetop::bench
