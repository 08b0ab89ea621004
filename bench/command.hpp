#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace rocetop::bench {

using Words = std::vector<std::string>;

// A directory in memory that bench/run made, inside network and mount namespaces of its own.
std::filesystem::path scratch();

Words rocectl(const Words &arguments);

struct Usage {
    double seconds = 0;
    double peak_bytes = 0;
};

// Both throw unless the command succeeds.
Usage run(const Words &command);
// A number at the top level of the JSON that it prints.
std::uint64_t query(const Words &command, const std::string &name);

} // namespace rocetop::bench
