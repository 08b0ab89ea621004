// iWARP streams and their TCP segments. Like packet.hpp, this shares nothing with the datapath.
#pragma once

#include "support/packet.hpp"

#include <span>

namespace rocetop::test {

// DDP segments.
namespace ddp {
enum Opcode : std::uint8_t { send = 3, send_invalidate, send_solicited, send_solicited_invalidate, immediate = 8 };

Bytes write(const Bytes &payload, bool last = true);
Bytes untagged(unsigned opcode, const Bytes &payload, bool last = true);
Bytes read_request(std::uint32_t sink_stag, std::uint32_t size);
Bytes read_response(std::uint32_t sink_stag, std::uint32_t size, bool last = true);
Bytes atomic_request(std::uint32_t identifier);
Bytes atomic_response(std::uint32_t identifier);
Bytes terminate(unsigned layer, unsigned type, unsigned code);
} // namespace ddp

constexpr std::uint8_t tcp_fin = 0x11, tcp_syn = 0x02, tcp_rst = 0x04, tcp_ack = 0x10;

// One direction of a connection.
struct MpaSender {
    Address src = ip("192.0.2.1");
    Address dst = ip("192.0.2.2");
    std::uint16_t src_port = 40000;
    std::uint16_t dst_port = 4210;
    std::uint32_t first_seq = 0xffffff00; // about to wrap
    bool crc = false;
    bool markers = false;

    Bytes stream{};
    std::size_t origin = 0; // where its FPDUs start
    std::size_t sent = 0;

    MpaSender reverse() const;

    // These add to the stream.
    MpaSender &open(bool request, unsigned revision = 1, bool reject = false);
    MpaSender &add(const Bytes &ddp_segment);

    // A frame with this part of the stream. It acknowledges nothing unless its flags say so.
    Bytes segment(std::size_t from, std::size_t to, std::uint8_t flags = 0, std::uint32_t ack = 0) const;
    // A frame with the next `size` bytes, or all that are left.
    Bytes next(std::size_t size = ~std::size_t{0});
    Bytes control(std::uint8_t flags, std::uint32_t ack = 0) const { return segment(sent, sent, flags, ack); }
    std::uint32_t next_seq() const { return first_seq + static_cast<std::uint32_t>(sent); }
};

} // namespace rocetop::test
