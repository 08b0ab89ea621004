#include "collect/host/netlink.hpp"

#include "base/error.hpp"

#include <libmnl/libmnl.h>
#include <linux/pkt_sched.h>
#include <netinet/in.h>

#include <algorithm>
#include <memory>

namespace rocetop {
namespace {

// The most that the kernel puts in one datagram. It walks a table from its start for each, so larger is faster.
constexpr std::size_t buffer_size = std::size_t{32} * 1024;
constexpr int most_tries = 20;

Bytes span_of(const void *data, std::size_t size) {
    return {static_cast<const std::byte *>(data), size};
}

struct Dump {
    std::vector<std::vector<std::byte>> messages;
    bool is_torn = false; // the table changed between two datagrams, so entries may be missing
};

// RDMA netlink sends empty tables for ever if one entry is too large for a datagram, as that of a counter with some
// 2,600 QPs is. A single empty one is no sign of that: the entry may fit the next.
bool is_stuck(const Dump &dump) {
    const auto last = dump.messages.rbegin();
    return dump.messages.size() >= 3 && last[0] == last[1] && last[1] == last[2];
}

Dump dump_once(const DumpRequest &request) {
    const std::string what = "cannot list " + std::string(request.what);
    const std::unique_ptr<mnl_socket, decltype(&mnl_socket_close)> socket(mnl_socket_open2(request.bus, SOCK_CLOEXEC),
                                                                          mnl_socket_close);
    if (!socket)
        throw SystemError(what);

    std::vector<std::byte> buffer(buffer_size);
    nlmsghdr *question = mnl_nlmsg_put_header(buffer.data());
    question->nlmsg_type = static_cast<std::uint16_t>(request.type);
    question->nlmsg_flags = NLM_F_REQUEST | (request.is_single ? NLM_F_ACK : NLM_F_DUMP);
    std::ranges::copy(request.header,
                      static_cast<std::byte *>(mnl_nlmsg_put_extra_header(question, request.header.size())));
    for (const auto &[type, value] : request.attributes)
        mnl_attr_put_u32(question, static_cast<std::uint16_t>(type), value);
    for (const int type : request.flags)
        mnl_attr_put_u8(question, static_cast<std::uint16_t>(type), 1);
    check(mnl_socket_sendto(socket.get(), question, question->nlmsg_len), what);

    // mnl_cb_run() would take an NLMSG_DONE that carries an error for the end of a whole dump.
    for (Dump dump;;) {
        auto left = static_cast<int>(
            check(TEMP_FAILURE_RETRY(mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size())), what));
        for (const auto *message = reinterpret_cast<const nlmsghdr *>(buffer.data()); mnl_nlmsg_ok(message, left);
             message = mnl_nlmsg_next(message, &left)) {
            const Bytes payload = span_of(mnl_nlmsg_get_payload(message), mnl_nlmsg_get_payload_len(message));
            dump.is_torn = dump.is_torn || (message->nlmsg_flags & NLM_F_DUMP_INTR) != 0;
            if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR) {
                if (const int error = struct_in<int>(payload).value_or(0); error < 0)
                    throw SystemError(what, -error);
                return dump;
            }
            dump.messages.emplace_back(payload.begin(), payload.end());
            if (is_stuck(dump))
                throw SystemError(what, EMSGSIZE);
        }
    }
}

void dump_tc(std::string_view what, int type, const tcmsg &request, const TcVisitor &visitor) {
    netlink_dump({what, NETLINK_ROUTE, type, bytes_of(request)}, [&](Bytes message) {
        visitor(struct_in<tcmsg>(message).value_or(tcmsg{}), Attributes(message, sizeof(tcmsg)));
    });
}

} // namespace

Attributes::Attributes(Bytes bytes, std::size_t skip) {
    bytes = bytes.subspan(std::min<std::size_t>(MNL_ALIGN(skip), bytes.size()));
    const auto keep = [](const nlattr *attribute, void *self) -> int {
        static_cast<Attributes *>(self)->attributes_.emplace_back(
            mnl_attr_get_type(attribute),
            span_of(mnl_attr_get_payload(attribute), mnl_attr_get_payload_len(attribute)));
        return MNL_CB_OK;
    };
    mnl_attr_parse_payload(bytes.data(), bytes.size(), keep, this);
}

Bytes Attributes::bytes(int type) const {
    const auto found = std::ranges::find(attributes_, type, &std::pair<int, Bytes>::first);
    return found != attributes_.end() ? found->second : Bytes();
}

std::string_view Attributes::text(int type) const {
    const Bytes found = bytes(type);
    const std::string_view characters(reinterpret_cast<const char *>(found.data()), found.size());
    return characters.substr(0, characters.find('\0'));
}

std::vector<Attributes> Attributes::table(int type) const {
    std::vector<Attributes> entries;
    const Attributes nest(bytes(type));
    entries.reserve(nest.attributes_.size());
    for (const auto &[entry_type, entry] : nest.attributes_)
        entries.emplace_back(entry);
    return entries;
}

void netlink_dump(const DumpRequest &request, const std::function<void(Bytes)> &on_message) {
    Dump dump = dump_once(request);
    for (int tries = 1; dump.is_torn; tries++) {
        if (tries == most_tries)
            throw Error("cannot list " + std::string(request.what) + ": they change faster than they can be read");
        dump = dump_once(request);
    }
    for (const std::vector<std::byte> &message : dump.messages)
        on_message(message);
}

void for_each_qdisc(const TcVisitor &visitor) {
    dump_tc("qdiscs", RTM_GETQDISC, {}, visitor);
}

void for_each_clsact_filter(std::uint32_t ifindex, bool egress, const TcVisitor &visitor) {
    tcmsg request{};
    request.tcm_ifindex = static_cast<int>(ifindex);
    request.tcm_parent = TC_H_MAKE(TC_H_CLSACT, egress ? TC_H_MIN_EGRESS : TC_H_MIN_INGRESS);
    dump_tc("tc filters", RTM_GETTFILTER, request, visitor);
}

std::optional<SocketAddress> parse_socket_address(Bytes socket_address) {
    if (const auto ip = struct_in<sockaddr_in>(socket_address); ip && ip->sin_family == AF_INET)
        return SocketAddress{address_of(AF_INET, &ip->sin_addr), ntohs(ip->sin_port)};
    if (const auto ip = struct_in<sockaddr_in6>(socket_address); ip && ip->sin6_family == AF_INET6)
        return SocketAddress{address_of(AF_INET6, &ip->sin6_addr), ntohs(ip->sin6_port)};
    return std::nullopt;
}

} // namespace rocetop
