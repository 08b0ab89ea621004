#include "attach/route_netlink.hpp"

#include "base/error.hpp"

#include <libmnl/libmnl.h>

#include <cstring>
#include <memory>
#include <vector>

namespace rocetop {
namespace {

// The kernel's largest part of a dump.
constexpr std::size_t buffer_size = 32768;

const nlattr *find_between(const void *begin, const void *end, std::uint16_t type) {
    const auto left = [end](const nlattr *attribute) {
        return static_cast<int>(static_cast<const char *>(end) - reinterpret_cast<const char *>(attribute));
    };
    for (const auto *attribute = static_cast<const nlattr *>(begin); mnl_attr_ok(attribute, left(attribute));
         attribute = mnl_attr_next(attribute))
        if (mnl_attr_get_type(attribute) == type)
            return attribute;
    return nullptr;
}

} // namespace

void dump_route_netlink(std::uint16_t type, std::span<const std::byte> header,
                        const std::function<void(const nlmsghdr &)> &on_message) {
    constexpr std::string_view what = "cannot ask the kernel about interfaces";
    const std::unique_ptr<mnl_socket, int (*)(mnl_socket *)> socket(mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC),
                                                                    mnl_socket_close);
    if (!socket)
        throw SystemError(what);

    std::vector<char> buffer(buffer_size);
    nlmsghdr *request = mnl_nlmsg_put_header(buffer.data());
    request->nlmsg_type = type;
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
    std::memcpy(mnl_nlmsg_put_extra_header(request, header.size()), header.data(), header.size());
    check(mnl_socket_sendto(socket.get(), request, request->nlmsg_len), what);

    auto handler = on_message;
    const mnl_cb_t deliver = [](const nlmsghdr *message, void *context) {
        (*static_cast<decltype(handler) *>(context))(*message);
        return MNL_CB_OK;
    };
    for (int state = MNL_CB_OK; state == MNL_CB_OK;) {
        const ssize_t size = check(mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size()), what);
        state = check(mnl_cb_run(buffer.data(), size, 0, 0, deliver, &handler), what);
    }
}

const nlattr *find_attribute(const nlmsghdr &message, std::size_t header_size, std::uint16_t type) {
    return find_between(mnl_nlmsg_get_payload_offset(&message, header_size), mnl_nlmsg_get_payload_tail(&message),
                        type);
}

const nlattr *find_attribute(const nlattr *nest, std::uint16_t type) {
    if (nest == nullptr)
        return nullptr;
    const auto *payload = static_cast<const char *>(mnl_attr_get_payload(nest));
    return find_between(payload, payload + mnl_attr_get_payload_len(nest), type);
}

} // namespace rocetop
