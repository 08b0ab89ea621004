// The parts of the benchmark. Each adds its rows, and throws if the product did not do all of its work.
#pragma once

#include "report.hpp"

#include <filesystem>

namespace rocetop::bench {

struct Setup {
    int runs = 5;
    std::vector<std::string> peers;
    std::filesystem::path rocectl;
    std::filesystem::path scratch;
};

// per_packet.cpp
void one_session(const Setup &setup, Report &report);
void some_sessions(const Setup &setup, Report &report);
void many_sessions(const Setup &setup, Report &report);
void small_messages(const Setup &setup, Report &report);
void other_traffic(const Setup &setup, Report &report);
void new_flows(const Setup &setup, Report &report);
void full_table(const Setup &setup, Report &report);

// two_cpus.cpp
void two_cpus(const Setup &setup, Report &report);

} // namespace rocetop::bench
