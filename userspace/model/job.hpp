#pragma once

#include "model/column.hpp"
#include "model/session.hpp"

namespace rocetop {

// Hosts that work in step, or that one Slurm job or set of pods has. Each address counts as a host.
struct Job {
    std::string name; // empty if it is known from its traffic alone
    std::uint64_t hosts = 0;
    std::optional<std::uint64_t> steps = {}; // none if they cannot be told
    std::optional<double> step_us = {};
    std::optional<double> resolution_us = {}; // none if each packet's time is known
    WallTime began = {};
    WallTime ended = {};
    std::string straggler = {}; // the latest, in a few words
    std::string addresses = {}; // with commas between
};

// Its Slurm job, or what its pod's name has in common with those of the other ranks. Empty if that is not known.
std::string job_name_of(const Owner &owner);

const Columns<Job> &job_columns();

} // namespace rocetop
