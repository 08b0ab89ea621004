#include "support/tunnel.hpp"

#include <array>
#include <bit>

namespace rocetop::test {
namespace {

constexpr std::ptrdiff_t ethernet_size = 14;

void put_gre(Bytes &bytes, const Tunnel &tunnel, unsigned inner_type) {
    const bool is_iii = tunnel.type == Tunnel::erspan_iii || tunnel.type == Tunnel::erspan_iii_ip;
    const bool sequenced = is_iii || tunnel.type == Tunnel::erspan_ii;
    put(bytes, (tunnel.gre_checksum_and_key ? 0xa000 : 0) | (sequenced ? 0x1000 : 0), 2);
    const std::array<unsigned, 4> types = {0x6558, inner_type, 0x88be, 0x88be};
    put(bytes, is_iii ? 0x22eb : types.at(tunnel.type), 2);
    if (tunnel.gre_checksum_and_key)
        put(bytes, 7, 8);
    if (sequenced)
        put(bytes, 1, 4);

    if (tunnel.type == Tunnel::erspan_ii) {
        // An untagged frame has its port's VLAN here.
        put(bytes, 0x1000 | (tunnel.stripped_tag.value_or(1) & 0xfff), 2);
        put(bytes, tunnel.stripped_tag ? (*tunnel.stripped_tag & 0xe000) | 0x1000 : 0, 2);
        put(bytes, 3, 4);
    } else if (is_iii) {
        put(bytes, 0x20000007, 4);
        put(bytes, tunnel.timestamp, 4);
        put(bytes, (tunnel.type == Tunnel::erspan_iii_ip ? 0x800 : 0) | tunnel.granularity << 1, 4);
        if (tunnel.subheader) {
            bytes.back() |= 1;
            put(bytes, 0x0c00000000000001, 8);
        }
    }
}

} // namespace

Bytes Tunnel::wrap(const Bytes &frame) const {
    const Bytes inner(frame.begin() + (type == gre_ip || type == erspan_iii_ip ? ethernet_size : 0), frame.end());
    Bytes carried;
    if (type == vxlan) {
        put(carried, 50000ULL << 48 | 4789ULL << 32 | (inner.size() + 16) << 16, 8);
        put(carried, 0x08ULL << 56 | vni << 8, 8);
    } else {
        put_gre(carried, *this, frame.at(12) << 8 | frame.at(13));
    }
    carried.insert(carried.end(), inner.begin(), inner.end());

    Bytes bytes(12, 2);
    if (outer_vlan)
        put(bytes, 0x81000000 | *outer_vlan, 4);
    const unsigned next = type == vxlan ? 17 : 47;
    const auto source = std::bit_cast<std::array<std::uint8_t, 16>>(src);
    const bool is_ipv4 = source[0] == 0;
    if (is_ipv4) {
        put(bytes, 0x08004500 | traffic_class, 4);
        put(bytes, carried.size() + 20, 2);
        put(bytes, 0x1234000040000000 | next << 16, 8);
    } else {
        put(bytes, 0x86dd60000000 | traffic_class << 20, 6);
        put(bytes, carried.size() << 16 | next << 8 | 64, 4);
    }
    for (int end = 0; end < 2; end++)
        bytes.insert(bytes.end(), source.begin() + (is_ipv4 ? 12 : 0), source.end());
    bytes.back() = 200;
    bytes.insert(bytes.end(), carried.begin(), carried.end());
    return bytes;
}

} // namespace rocetop::test
