// Questions to the kernel over rtnetlink.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

struct nlattr;
struct nlmsghdr;

namespace rocetop {

// Asks for every object of a kind. `header` is the request's own, such as a struct ifinfomsg.
void dump_route_netlink(std::uint16_t type, std::span<const std::byte> header,
                        const std::function<void(const nlmsghdr &)> &on_message);

// Null if there is none.
const nlattr *find_attribute(const nlmsghdr &message, std::size_t header_size, std::uint16_t type);
const nlattr *find_attribute(const nlattr *nest, std::uint16_t type);

} // namespace rocetop
