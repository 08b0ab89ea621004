#include "sflow/listener.hpp"

#include "base/error.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

namespace rocetop {

SflowListener::SflowListener(const SocketAddress &address) : buffer_(UINT16_MAX) {
    // Room for some seconds of a large fabric's datagrams, while the daemon sweeps.
    constexpr int socket_buffer = 16 << 20;
    const std::string what = "cannot listen for sFlow on " + address.text();
    const auto &bytes = address.address.bytes;
    const bool is_ipv4 = address.address.is_ipv4();
    sockaddr_in ipv4{AF_INET, htons(address.port), {}, {}};
    sockaddr_in6 ipv6{AF_INET6, htons(address.port), 0, {}, 0};
    std::memcpy(&ipv4.sin_addr, bytes.end() - sizeof(in_addr), sizeof(in_addr));
    std::memcpy(&ipv6.sin6_addr, bytes.data(), sizeof(in6_addr));

    socket_ = Fd(check(::socket(is_ipv4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), what));
    // Refused in a user namespace, where the default has to do.
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVBUFFORCE, &socket_buffer, sizeof(socket_buffer));
    if (::bind(socket_.get(), is_ipv4 ? reinterpret_cast<sockaddr *>(&ipv4) : reinterpret_cast<sockaddr *>(&ipv6),
               is_ipv4 ? sizeof(ipv4) : sizeof(ipv6)) != 0)
        throw SystemError(what, errno, "set sflow-listen to an address of this host and a free port above 1023");
}

void SflowListener::deliver(Estimator &estimator) {
    constexpr int at_a_time = 2048;
    for (int taken = 0; taken < at_a_time; taken++) {
        sockaddr_storage from{};
        socklen_t from_size = sizeof(from);
        const ssize_t size = ::recvfrom(socket_.get(), buffer_.data(), buffer_.size(), 0,
                                        reinterpret_cast<sockaddr *>(&from), &from_size);
        if (size < 0)
            return;
        const auto sender = parse_socket_address(std::as_bytes(std::span(&from, 1)));
        estimator.receive(monotonic_now(), sender.value_or(SocketAddress()).address, std::span(buffer_).first(size));
    }
}

} // namespace rocetop
