#include "collect/host/ethtool.hpp"

#include "base/fd.hpp"
#include "base/mapping.hpp"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace rocetop {

int ask_ethtool(const std::string &interface, void *command) {
    const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    ifreq request{};
    interface.copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = static_cast<char *>(command);
    return socket && ::ioctl(socket.get(), SIOCETHTOOL, &request) == 0 ? 0 : errno;
}

NamedCounts ethtool_statistics(const std::string &interface) {
    // The kernel writes as many as the driver has at that instant, whatever room it is told of, and their number
    // changes with the queues. So there is room for two million; untouched pages cost nothing.
    constexpr std::size_t room = std::size_t{64} << 20;
    const Mapping name_memory = Mapping::anonymous(room);
    const Mapping value_memory = Mapping::anonymous(room / (ETH_GSTRING_LEN / sizeof(__u64)));
    auto *names = name_memory.as<ethtool_gstrings>();
    auto *values = value_memory.as<ethtool_stats>();
    names->cmd = ETHTOOL_GSTRINGS;
    names->string_set = ETH_SS_STATS;
    values->cmd = ETHTOOL_GSTATS;
    if (ask_ethtool(interface, names) != 0 || ask_ethtool(interface, values) != 0 || names->len != values->n_stats)
        return {};

    NamedCounts counts;
    for (std::size_t index = 0; index < names->len; index++) {
        const char *name = reinterpret_cast<const char *>(names->data) + index * ETH_GSTRING_LEN;
        counts.emplace(std::string(name, ::strnlen(name, ETH_GSTRING_LEN)), values->data[index]);
    }
    return counts;
}

} // namespace rocetop
