#pragma once

#include "collect/host/sysfs.hpp"
#include "model/port.hpp"

#include <functional>
#include <string>

namespace rocetop {

// Samples every RDMA port. It only reads: the counters belong to whoever else watches them too.
class PortReader {
public:
    using Ethtool = std::function<NamedCounts(const std::string &interface)>;

    // Without `all`, it reads only the counters that have a common name: on some adapters each is a firmware command.
    // By default ethtool is asked if the tree is the running kernel's.
    explicit PortReader(Sysfs sysfs, bool all = false, Ethtool ethtool = {});

    // With the changes since the last call.
    std::vector<Port> read();
    // What that call saw, in the same order.
    const std::vector<PortSample> &samples() const { return samples_; }

private:
    PortSample sample(const PortStatus &status);

    Sysfs sysfs_;
    bool all_;
    Ethtool ethtool_;
    std::vector<PortSample> samples_;
    // When each may be tried again. Every read of a restricted mlx5 function's counters is a line in the kernel's log.
    std::map<std::filesystem::path, Nanos> unreadable_;
};

// Port::packets() as it is now, from the files that gave it before.
std::optional<std::uint64_t> read_packets(const Sysfs &sysfs, const Port &port);

} // namespace rocetop
