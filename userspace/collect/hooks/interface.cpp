#include "collect/hooks/interface.hpp"

#include "base/error.hpp"
#include "collect/host/ethtool.hpp"

#include <fmt/core.h>
#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>
#include <fstream>

namespace rocetop {
namespace {

namespace fs = std::filesystem;

__u32 offloads_of(const Interface &interface) {
    ethtool_value flags{.cmd = ETHTOOL_GFLAGS, .data = 0};
    if (const int failure = ask_ethtool(interface.name, &flags))
        throw SystemError("cannot read the offloads of " + interface.name, failure);
    return flags.data;
}

// Empty if it cannot be read.
fs::directory_iterator entries(const fs::path &directory) {
    std::error_code ignored;
    return {directory, ignored};
}

bool present(const fs::path &path) {
    std::error_code ignored;
    return fs::exists(path, ignored);
}

// A port's first GID names its interface, which for a bond is not the PCI function's own.
bool has_port_on(const fs::path &device, const std::string &name) {
    for (const fs::directory_entry &port : entries(device / "ports")) {
        std::string netdev;
        std::ifstream(port.path() / "gid_attrs/ndevs/0") >> netdev;
        if (netdev == name)
            return true;
    }
    return present(device / "device/net" / name);
}

Fd control_socket() {
    return Fd(check(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "cannot make a socket"));
}

std::optional<ifreq> read_link_flags(const Fd &socket, std::uint32_t ifindex) {
    ifreq request{};
    request.ifr_ifindex = static_cast<int>(ifindex);
    if (::ioctl(socket.get(), SIOCGIFNAME, &request) == 0 && ::ioctl(socket.get(), SIOCGIFFLAGS, &request) == 0)
        return request;
    if (errno != ENODEV)
        throw SystemError(fmt::format("cannot read the flags of interface {}", ifindex));
    return std::nullopt;
}

} // namespace

Interface find_interface(const std::string &name, std::string_view action) {
    const unsigned index = ::if_nametoindex(name.c_str());
    for (const Interface &interface : list_interfaces()) {
        if (interface.index != index)
            continue;
        if (!interface.is_ethernet)
            throw Error(fmt::format("cannot {0} {1}: it is not Ethernet; {0} the interface beneath it", action, name));
        return interface;
    }
    throw Error(fmt::format("cannot {} {}: there is no such interface; ip link lists them", action, name));
}

// A veth strips nothing itself, but passes on the tags that a VLAN device or a bridge keeps beside the frame.
bool hides_vlan_tags(const Interface &interface) {
    if (interface.kind == "veth")
        return interface.has_upper;
    return (offloads_of(interface) & ETH_FLAG_RXVLAN) != 0;
}

bool has_lro(const Interface &interface) {
    return (offloads_of(interface) & ETH_FLAG_LRO) != 0;
}

std::string driver_of(const Interface &interface) {
    ethtool_drvinfo info{};
    info.cmd = ETHTOOL_GDRVINFO;
    return ask_ethtool(interface.name, &info) == 0 ? info.driver : "";
}

// Soft-RoCE and Soft-iWARP name the interface they run on in `parent`.
std::optional<std::string> hardware_rdma_device(const fs::path &sysfs, const Interface &interface) {
    for (const fs::directory_entry &device : entries(sysfs / "class/infiniband"))
        if (!present(device.path() / "parent") && has_port_on(device, interface.name))
            return device.path().filename();
    for (const fs::directory_entry &device : entries(sysfs / "class/net" / interface.name / "device/infiniband"))
        if (!present(device.path() / "parent"))
            return device.path().filename();
    return std::nullopt;
}

std::uint64_t network_namespace() {
    struct stat status {};
    check(::stat("/proc/self/ns/net", &status), "cannot identify the network namespace");
    return status.st_ino;
}

InterfaceWatch::InterfaceWatch()
    : socket_(check(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE),
                    "cannot watch interfaces")) {
    const sockaddr_nl links{.nl_family = AF_NETLINK, .nl_pad = 0, .nl_pid = 0, .nl_groups = RTMGRP_LINK};
    check(::bind(socket_.get(), reinterpret_cast<const sockaddr *>(&links), sizeof(links)), "cannot watch interfaces");
}

// The messages are only a wake-up, so it does not matter if some were lost.
void InterfaceWatch::drain() {
    while (::recv(socket_.get(), nullptr, 0, MSG_TRUNC) > 0) {
    }
}

bool is_set_promiscuous(std::uint32_t ifindex) {
    const std::optional<ifreq> link = read_link_flags(control_socket(), ifindex);
    return link && (link->ifr_flags & IFF_PROMISC) != 0;
}

void set_promiscuous(std::uint32_t ifindex, bool on) {
    const Fd socket = control_socket();
    std::optional<ifreq> link = read_link_flags(socket, ifindex);
    if (!link || ((link->ifr_flags & IFF_PROMISC) != 0) == on)
        return;
    link->ifr_flags ^= IFF_PROMISC;
    check(::ioctl(socket.get(), SIOCSIFFLAGS, &*link),
          fmt::format("cannot turn promiscuous mode {}", on ? "on" : "off"));
}

// With protocol 0 the socket receives nothing.
Fd hold_promiscuous(std::uint32_t ifindex) {
    constexpr std::string_view what = "cannot turn promiscuous mode on";
    Fd socket(check(::socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), what));
    packet_mreq membership{};
    membership.mr_ifindex = static_cast<int>(ifindex);
    membership.mr_type = PACKET_MR_PROMISC;
    check(::setsockopt(socket.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &membership, sizeof(membership)), what);
    return socket;
}

} // namespace rocetop
