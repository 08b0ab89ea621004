// Whether this host can show us its RDMA traffic, and if not, what would. Checks only read: commands are advice.
#pragma once

#include "collect/hooks/interface.hpp"
#include "collect/host/sysfs.hpp"
#include "model/port.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rocetop {

enum class Health : std::uint8_t { ok, note, warning, problem };

struct Remedy {
    std::string purpose;
    std::vector<std::string> commands;
};

struct Check {
    std::string_view name;
    std::string subject; // an interface, DEVICE/PORT, or nothing for the host
    Health health = Health::ok;
    std::string detail;
    std::vector<Remedy> remedies = {};
};

// An interface or a source, as roced has it.
struct Watched {
    std::string name;
    std::string hook; // for incoming frames; empty while it waits or has failed
    bool is_mirror = false;
};

// What roced did while the ports' counters were watched.
struct Watching {
    std::vector<Watched> attached;
    std::uint64_t packets = 0;
    bool needs_libpcap = false; // the kernel refuses the programs

    // What takes this interface's frames: a program on it, or else libpcap.
    const Watched *find(std::string_view interface) const;
    bool sniffs(const PortStatus &port) const;
};

// The kernel's check comes first.
std::vector<Check> check_host();
// Nothing if libibverbs opens every device, or if `sysfs` is a copy.
std::vector<Check> check_verbs(const Sysfs &sysfs);
std::vector<Check> check_interface(const Interface &interface, const Sysfs &sysfs, const Watching &watching);
Check check_port(const Port &port, const Sysfs &sysfs, const Watching &watching);

// What makes a NIC hand RoCE frames to the kernel. `device` is an RDMA device.
Remedy turning_roce_off(const Sysfs &sysfs, std::string_view device);

// Quoted if a shell would make anything of it.
std::string shell_word(std::string_view word);

} // namespace rocetop
