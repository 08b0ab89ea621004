#pragma once

#include "model/port.hpp"

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace rocetop {

// An attribute's first line. Empty if it cannot be read, as many cannot.
std::string read_attribute(const std::filesystem::path &path);
// In the order that people count: mlx5_2 before mlx5_10. Empty if it is no directory.
std::vector<std::string> names_in(const std::filesystem::path &directory);
// The name of what a link leads to. Empty if there is none.
std::string link_target(const std::filesystem::path &link);

// /sys, or a tree that stands for it.
class Sysfs {
public:
    explicit Sysfs(std::filesystem::path root) : root_(std::move(root)) {}

    // Whether it shows the running kernel, so that netlink, verbs and ethtool speak of the same devices.
    bool is_live() const;

    const std::filesystem::path &root() const { return root_; }
    std::vector<std::string> devices() const { return names_in(root_ / "class/infiniband"); }
    std::vector<PortStatus> ports(const std::string &device) const;
    std::vector<PortStatus> ports() const;

    std::filesystem::path device_path(std::string_view device) const { return root_ / "class/infiniband" / device; }
    std::filesystem::path port_path(std::string_view device, std::uint32_t number) const;
    std::filesystem::path interface_path(std::string_view interface) const { return root_ / "class/net" / interface; }

    // The interfaces at the bottom of the stack: a bond's members, a VLAN's parent, or else itself.
    std::vector<std::string> lowest_interfaces(const std::string &interface) const;

private:
    std::string interface_of(const std::string &device, std::uint32_t number) const;

    std::filesystem::path root_;
};

} // namespace rocetop
