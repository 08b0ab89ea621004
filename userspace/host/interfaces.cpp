#include "host/interfaces.hpp"

#include "host/socket_address.hpp"

#include <sys/socket.h>

#include <linux/if.h>
#include <linux/rtnetlink.h>

namespace rocetop {

Netdevs read_netdevs() {
    Netdevs interfaces;
    // With any mask, the kernel sizes its datagrams for the largest interface.
    const ifinfomsg everything{};
    const DumpRequest links = {
        "interfaces", NETLINK_ROUTE, RTM_GETLINK, bytes_of(everything), {{IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS}}};
    netlink_dump(links, [&](Bytes message) {
        const auto header = struct_in<ifinfomsg>(message).value_or(ifinfomsg{});
        const Attributes attributes(message, sizeof(header));
        Netdev &interface = interfaces[header.ifi_index];
        interface.name = attributes.text(IFLA_IFNAME);
        interface.kind = Attributes(attributes.bytes(IFLA_LINKINFO)).text(IFLA_INFO_KIND);
        interface.has_carrier = (header.ifi_flags & IFF_LOWER_UP) != 0;
        interface.carrier_losses = attributes.get<std::uint32_t>(IFLA_CARRIER_DOWN_COUNT).value_or(0);
    });
    netlink_dump({"addresses", NETLINK_ROUTE, RTM_GETADDR, bytes_of(ifaddrmsg{})}, [&](Bytes message) {
        const auto header = struct_in<ifaddrmsg>(message).value_or(ifaddrmsg{});
        const Attributes attributes(message, sizeof(header));
        // On a point-to-point link IFA_ADDRESS is the peer's.
        const Bytes address = attributes.bytes(attributes.bytes(IFA_LOCAL).empty() ? IFA_ADDRESS : IFA_LOCAL);
        const auto interface = interfaces.find(static_cast<int>(header.ifa_index));
        if (interface != interfaces.end() && address.size() == (header.ifa_family == AF_INET ? 4 : sizeof(Address)))
            interface->second.addresses.push_back(address_of(header.ifa_family, address.data()));
    });
    return interfaces;
}

} // namespace rocetop
