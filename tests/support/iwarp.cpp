#include "support/iwarp.hpp"

#include <algorithm>
#include <bit>
#include <string_view>

namespace rocetop::test {
namespace {

Bytes tagged_segment(unsigned opcode, std::uint32_t stag, const Bytes &payload, bool last) {
    Bytes bytes;
    put(bytes, (last ? 0xc140 : 0x8140) | opcode, 2);
    put(bytes, stag, 4);
    put(bytes, 0x1000, 8);
    bytes.insert(bytes.end(), payload.begin(), payload.end());
    return bytes;
}

Bytes fields_of(std::initializer_list<std::pair<std::uint64_t, unsigned>> fields, std::size_t size) {
    Bytes bytes;
    for (const auto &[value, width] : fields)
        put(bytes, value, width);
    bytes.resize(size);
    return bytes;
}

std::uint32_t crc32c(std::span<const std::uint8_t> bytes) {
    std::uint32_t crc = ~0U;
    for (const std::uint8_t byte : bytes) {
        crc ^= byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1) * 0x82f63b78;
    }
    return ~crc;
}

} // namespace

Bytes ddp::write(const Bytes &payload, bool last) {
    return tagged_segment(0, 7, payload, last);
}

Bytes ddp::untagged(unsigned opcode, const Bytes &payload, bool last) {
    const unsigned queue = opcode == 1 || opcode == 10 ? 1 : opcode == 7 ? 2 : opcode == 11 ? 3 : 0;
    Bytes bytes = fields_of({{(last ? 0x4140 : 0x0140) | opcode, 2}, {0, 4}, {queue, 4}, {1, 4}}, 18);
    bytes.insert(bytes.end(), payload.begin(), payload.end());
    return bytes;
}

Bytes ddp::read_request(std::uint32_t sink_stag, std::uint32_t size) {
    return untagged(1, fields_of({{sink_stag, 4}, {0x1000, 8}, {size, 4}}, 28));
}

Bytes ddp::read_response(std::uint32_t sink_stag, std::uint32_t size, bool last) {
    return tagged_segment(2, sink_stag, Bytes(size, 0xaa), last);
}

Bytes ddp::atomic_request(std::uint32_t identifier) {
    return untagged(10, fields_of({{0, 4}, {identifier, 4}}, 52));
}

Bytes ddp::atomic_response(std::uint32_t identifier) {
    return untagged(11, fields_of({{identifier, 4}}, 12));
}

Bytes ddp::terminate(unsigned layer, unsigned type, unsigned code) {
    return untagged(7, fields_of({{layer << 4 | type, 1}, {code, 1}}, 4));
}

MpaSender MpaSender::reverse() const {
    return {dst, src, dst_port, src_port, 5000, crc, markers};
}

MpaSender &MpaSender::open(bool request, unsigned revision, bool reject) {
    const std::string_view key = request ? "MPA ID Req Frame" : "MPA ID Rep Frame";
    stream.assign(key.begin(), key.end());
    put(stream, (markers ? 0x80 : 0) | (crc ? 0x40 : 0) | (reject ? 0x20 : 0) | (revision == 2 ? 0x10 : 0), 1);
    put(stream, revision, 1);
    const unsigned private_size = request ? 7 : revision == 2 ? 4 : 0;
    put(stream, private_size, 2);
    stream.resize(stream.size() + private_size, 1);
    origin = stream.size();
    return *this;
}

MpaSender &MpaSender::add(const Bytes &ddp_segment) {
    Bytes plain;
    put(plain, ddp_segment.size(), 2);
    plain.insert(plain.end(), ddp_segment.begin(), ddp_segment.end());
    plain.resize((plain.size() + 3) / 4 * 4);

    const std::size_t start = stream.size();
    const auto at_marker = [this] { return markers && (stream.size() - origin) % 512 == 0; };
    if (at_marker())
        put(stream, 0, 4);
    const std::size_t length_field = stream.size();
    for (const std::uint8_t byte : plain) {
        stream.push_back(byte);
        if (at_marker())
            put(stream, stream.size() - length_field, 4);
    }
    put(stream, crc ? __builtin_bswap32(crc32c(std::span(stream).subspan(start))) : 0, 4);
    return *this;
}

Bytes MpaSender::segment(std::size_t from, std::size_t to, std::uint8_t flags, std::uint32_t ack) const {
    constexpr unsigned tcp_size = 32; // with timestamps
    const std::size_t length = tcp_size + to - from;
    Bytes frame = fields_of({{0x00005e005302, 6}, {0x00005e005301, 6}}, 12);
    const Bytes network = src.is_ipv4() ? fields_of({{0x08004500, 4}, {20 + length, 2}, {0x4000, 4}, {0x4006, 2}}, 14)
                                        : fields_of({{0x86dd60000000, 6}, {length, 2}, {0x0640, 2}}, 10);
    frame.insert(frame.end(), network.begin(), network.end());
    for (const Address &address : {src, dst}) {
        const auto bytes = std::bit_cast<std::array<std::uint8_t, 16>>(address);
        frame.insert(frame.end(), bytes.begin() + (address.is_ipv4() ? 12 : 0), bytes.end());
    }
    const Bytes tcp =
        fields_of({{src_port, 2}, {dst_port, 2}, {first_seq + from, 4}, {ack, 4}, {0x8000U | flags, 2}}, tcp_size);
    frame.insert(frame.end(), tcp.begin(), tcp.end());
    frame.insert(frame.end(), stream.begin() + static_cast<std::ptrdiff_t>(from),
                 stream.begin() + static_cast<std::ptrdiff_t>(to));
    return frame;
}

Bytes MpaSender::next(std::size_t size) {
    const std::size_t from = sent;
    sent += std::min(size, stream.size() - sent);
    return segment(from, sent, 0);
}

} // namespace rocetop::test
