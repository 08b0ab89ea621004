#include "datapath.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

namespace rocetop::test {
namespace {

using Parsing = DatapathTest;
ON_EVERY_HOOK(Parsing);

const Packet ipv4_write{.ack_request = true, .length = 101, .payload = 101};
const Packet ipv6_write = ipv4_write.with(&Packet::src, ip("2001:db8::1")).with(&Packet::dst, ip("2001:db8::2"));
const Packet rocev1_write = ipv6_write.with(&Packet::rocev1, true);

// Offsets in an untagged IPv4 frame
constexpr std::size_t ip_length_offset = 16;
constexpr std::size_t udp_length_offset = 38;
constexpr std::size_t bth_offset = 42;

Bytes patched(Bytes frame, std::size_t offset, std::uint16_t value) {
    frame.at(offset) = static_cast<std::uint8_t>(value >> 8);
    frame.at(offset + 1) = static_cast<std::uint8_t>(value);
    return frame;
}

// From the specification's table of opcodes, and not from the datapath's or the composer's.
struct Meaning {
    std::uint32_t header_bytes; // after the BTH and the service's own headers
    std::optional<operation> payload;
    std::optional<operation> message;
};

std::optional<Meaning> meaning_of(unsigned opcode) {
    constexpr auto send = OPERATION_SEND;
    constexpr auto write = OPERATION_WRITE;
    constexpr auto read = OPERATION_READ;
    constexpr std::nullopt_t none = std::nullopt;
    static const std::map<unsigned, Meaning> meanings = {{0x00, {0, send, none}},
                                                         {0x01, {0, send, none}},
                                                         {0x02, {0, send, send}},
                                                         {0x03, {4, send, send}},
                                                         {0x04, {0, send, send}},
                                                         {0x05, {4, send, send}},
                                                         {0x06, {16, write, none}},
                                                         {0x07, {0, write, none}},
                                                         {0x08, {0, write, write}},
                                                         {0x09, {4, write, write}},
                                                         {0x0a, {16, write, write}},
                                                         {0x0b, {20, write, write}},
                                                         {0x0c, {16, none, read}},
                                                         {0x0d, {4, read, none}},
                                                         {0x0e, {0, read, none}},
                                                         {0x0f, {4, read, none}},
                                                         {0x10, {4, read, none}},
                                                         {0x11, {4, none, none}},
                                                         {0x12, {12, none, none}},
                                                         {0x15, {0, none, none}},
                                                         {0x16, {4, send, send}},
                                                         {0x17, {4, send, send}},
                                                         {0x1c, {20, none, write}},
                                                         {0x1d, {16, write, write}},
                                                         {0x13, {28, none, OPERATION_ATOMIC}},
                                                         {0x14, {28, none, OPERATION_ATOMIC}}};
    const unsigned service = opcode & 0xe0;
    const unsigned code = opcode & 0x1f;
    const bool offered = ((service == op::rc || service == op::xrc) && code != 0x15) ||
                         (service == op::rd && code != 0x16 && code != 0x17) || (service == op::uc && code <= 0x0b) ||
                         (service == op::ud && (code == 0x04 || code == 0x05));
    if (!offered || !meanings.contains(code))
        return std::nullopt;

    Meaning meaning = meanings.at(code);
    const bool response = code >= 0x0d && code <= 0x12;
    meaning.header_bytes += service == op::ud ? 8 : service == op::rd ? (response ? 4 : 12) : 0;
    meaning.header_bytes += service == op::xrc && !response ? 4 : 0;
    return meaning;
}

TEST_P(Parsing, KnowsEveryOpcodeAndNoOther) {
    constexpr std::uint32_t first_qp = 1000;
    set_mode(Mode::single);
    // transports_test.cpp has MRC's.
    const std::set<unsigned> mrc = {0xc6, 0xc7, 0xc8, 0xc9, 0xca, 0xcb, 0xd1, 0xd8, 0xd9, 0xdc, 0xdd, 0xde};
    for (unsigned opcode = 0; opcode < 256; opcode++) {
        if (mrc.contains(opcode))
            continue;
        const bool carries = meaning_of(opcode) && meaning_of(opcode)->payload;
        feed(Packet{
            .opcode = static_cast<std::uint8_t>(opcode), .dst_qp = first_qp + opcode, .payload = carries ? 101U : 0});
    }

    const std::map<unsigned, transport_service> services = {
        {op::rc, SERVICE_RC}, {op::uc, SERVICE_UC}, {op::rd, SERVICE_RD}, {op::ud, SERVICE_UD}, {op::xrc, SERVICE_XRC}};
    const std::vector<Session> found = sessions();
    for (const Session &flow : found) {
        const unsigned opcode = flow.dst_qp - first_qp;
        SCOPED_TRACE(fmt::format("opcode {:#x}", opcode));
        flow_counters want{};
        want.packets = 1;
        want.bytes = 20 + 8 + 12 + 4;
        if (opcode == 0x80 || opcode == 0x81) {
            want.cnps = 1;
            EXPECT_EQ(flow.service, SERVICE_NONE);
        } else {
            const Meaning meaning = meaning_of(opcode).value();
            want.bytes += meaning.header_bytes + (meaning.payload ? 104 : 0);
            if (meaning.payload)
                want.payload[*meaning.payload] = 101;
            if (meaning.message)
                want.messages[*meaning.message] = 1;
            EXPECT_EQ(flow.service, services.at(opcode & 0xe0));
        }
        EXPECT_EQ(std::bit_cast<CounterWords>(flow_counters(flow.s2d.counters)), std::bit_cast<CounterWords>(want));
    }
    constexpr std::size_t known = 25 + 12 + 24 + 2 + 25 + 2; // RC, UC, RD, UD, XRC and CNP
    EXPECT_EQ(found.size(), known);
    EXPECT_EQ(not_counted_as(NOT_COUNTED_UNKNOWN_OPCODE), 256 - known - mrc.size());
    EXPECT_EQ(statistics().received_packets, 256 - mrc.size());
}

TEST_P(Parsing, LeavesPaddingOutOfPayload) {
    for (std::uint32_t size = 0; size <= 4; size++)
        feed(client.write(size, size));
    EXPECT_EQ(s2d().payload[OPERATION_WRITE], 0 + 1 + 2 + 3 + 4);
    EXPECT_EQ(s2d().bytes, 5 * 60 + 4 * 4);
    EXPECT_EQ(s2d().messages[OPERATION_WRITE], 5);
}

struct Shape {
    Packet packet;
    std::uint32_t bytes;
};

// Each to a QP of its own, with 101 bytes of payload.
std::vector<Shape> shapes() {
    std::vector<Shape> all;
    for (const Shape &shape : {Shape{ipv4_write, 164},
                               {ipv4_write.with(&Packet::ipv4_option_words, 1), 168},
                               {ipv4_write.with(&Packet::ipv4_option_words, 10), 204},
                               {ipv6_write, 184},
                               {ipv6_write.with(&Packet::ipv6_extensions, {0}), 200},
                               {ipv6_write.with(&Packet::ipv6_extensions, {0, 60, 43, 44, 51, 60}), 272},
                               {rocev1_write, 176},
                               {ipv4_write.with(&Packet::rocev1, true), 176}}) {
        for (const std::vector<std::uint16_t> &tags : {std::vector<std::uint16_t>{}, {0x6007}, {0x2064, 0x6007}}) {
            all.push_back({shape.packet.with(&Packet::vlans, tags), shape.bytes});
            all.back().packet.dst_qp = static_cast<std::uint32_t>(100 + all.size());
        }
    }
    return all;
}

TEST_P(Parsing, FindsRoceBehindTagsOptionsAndExtensionHeaders) {
    for (const auto &[packet, bytes] : shapes()) {
        SCOPED_TRACE(packet.dst_qp);
        feed(packet.with(&Packet::dscp, 26));
        const Session found = session_to(packet.dst_qp);
        EXPECT_EQ(found.protocol, packet.rocev1 ? PROTOCOL_ROCEV1 : PROTOCOL_ROCEV2);
        EXPECT_EQ(found.src_ip, packet.src);
        EXPECT_EQ(found.dst_ip, packet.dst);
        EXPECT_EQ(found.vlan, packet.vlans.empty() ? std::nullopt : std::optional(7));
        EXPECT_EQ(found.s2d.priority, packet.vlans.empty() ? std::nullopt : std::optional(3));
        EXPECT_EQ(found.s2d.udp_src_port, packet.rocev1 ? std::nullopt : std::optional(49152));
        EXPECT_EQ(found.s2d.dscp, 26);
        EXPECT_EQ(found.s2d.counters.bytes, bytes);
        EXPECT_EQ(found.s2d.counters.payload[OPERATION_WRITE], 101);
    }
}

TEST_P(Parsing, GivesAPriorityTagNoVlan) {
    feed({client.write(0).with(&Packet::vlans, {0xa000}), server.ack(0)});
    EXPECT_EQ(session().vlan, std::nullopt);
    EXPECT_EQ(session().s2d.priority, 5);
    EXPECT_EQ(d2s().packets, 1);
}

TEST_P(Parsing, TakesLengthsFromHeadersAndNotFromTheFrame) {
    Bytes with_trailer = client.write(0, 100).frame();
    with_trailer.resize(with_trailer.size() + 4);
    feed(with_trailer);
    feed(client.write(1, 4096));
    feed(client.write(2, 8900));
    feed(client.write(3, 4096).frame(64));
    EXPECT_EQ(s2d().payload[OPERATION_WRITE], 100 + 4096 + 8900 + 4096);
    EXPECT_EQ(s2d().bytes, 100 + 4096 + 8900 + 4096 + 4 * 60);
}

using Buffers = DatapathTest;
IN_THE_KERNEL(Buffers);

TEST_P(Buffers, MayEndWithinAnyHeader) {
    std::uint64_t fed = 0;
    for (const Packet &base : {ipv4_write, ipv6_write.with(&Packet::vlans, {7}), rocev1_write}) {
        const Sender sender{base};
        for (std::uint32_t linear = 14; linear <= base.payload_offset(); linear++)
            fed += datapath_->feed(sender.read(linear, 200).with(&Packet::payload, 40).frame(), {}, {linear}) ? 1 : 0;
    }
    if (fed == 0)
        GTEST_SKIP() << "this kernel's BPF_PROG_TEST_RUN cannot split a small frame";
    std::uint64_t reads = 0;
    for (const Session &found : sessions())
        reads += found.s2d.counters.messages[OPERATION_READ];
    EXPECT_EQ(reads, fed);
    EXPECT_EQ(sessions().size(), 3);
}

// A frame is RDMA once it shows its EtherType or port, and is counted once it has the headers that accounting reads.
TEST_P(Parsing, TakesAFrameCutAtAnyLength) {
    struct Cut {
        Packet packet;
        std::size_t known_at;
        std::size_t whole_at;
    };
    const Sender datagrams{{.opcode = op::ud}};
    const Packet deep = ipv6_write.with(&Packet::vlans, {1, 2}).with(&Packet::ipv6_extensions, {0, 60});
    std::uint32_t qp = 100;
    for (const auto &[packet, known_at, whole_at] : {Cut{ipv4_write, 38, 54},
                                                     {ipv4_write.with(&Packet::ipv4_option_words, 3), 50, 66},
                                                     {server.ack(0), 38, 58},
                                                     {client.read(0, 64), 38, 70},
                                                     {datagrams.send(0, 8), 38, 62},
                                                     {ipv6_write, 58, 74},
                                                     {deep, 98, 114},
                                                     {rocev1_write, 14, 66}}) {
        SCOPED_TRACE(++qp);
        tracker_->reset_statistics();
        const Bytes whole = packet.with(&Packet::dst_qp, qp).frame();
        for (std::size_t size = 14; size <= whole.size(); size++) {
            // Some kernels will not run tc on less than an IP header.
            const bool ran = datapath_->feed(Bytes(whole.begin(), whole.begin() + size), {});
            ASSERT_TRUE(ran || size < known_at) << size;
        }
        const std::size_t counted = whole.size() + 1 - whole_at;
        EXPECT_EQ(session_to(qp).s2d.counters.packets, counted);
        EXPECT_EQ(session_to(qp).s2d.counters.bytes, counted * packet.bytes());
        EXPECT_EQ(not_counted_as(NOT_COUNTED_TRUNCATED), whole_at - known_at);
        EXPECT_EQ(statistics().received_packets, whole.size() + 1 - known_at);
    }
}

TEST_P(Parsing, CountsAFragmentedPacketOnce) {
    for (const Packet &whole : {ipv4_write, ipv6_write.with(&Packet::ipv6_extensions, {44})}) {
        feed(whole.with(&Packet::more_fragments, true));
        feed(whole.with(&Packet::more_fragments, true).with(&Packet::fragment_offset, 1480));
        feed(whole.with(&Packet::fragment_offset, 2960));
    }
    EXPECT_EQ(not_counted_as(NOT_COUNTED_FRAGMENT), 2);
    EXPECT_EQ(statistics().received_packets, 2);
    EXPECT_TRUE(sessions().empty());
}

TEST_P(Parsing, CountsMalformedPackets) {
    const Bytes good = ipv4_write.frame();
    const Bytes empty_write = client.write(0, 0).frame();
    const std::vector<Bytes> frames = {
        patched(good, ip_length_offset, 10),       // less than the IP header
        patched(good, udp_length_offset, 145),     // more than IP has room for
        patched(good, udp_length_offset, 7),       // less than the UDP header
        patched(good, udp_length_offset, 8 + 15),  // no room for a BTH and an ICRC
        patched(good, udp_length_offset, 8 + 28),  // no room for the RETH
        patched(good, bth_offset, 0x0a01),         // transport version 1
        patched(empty_write, bth_offset, 0x0a30),  // more padding than payload
        patched(ipv6_write.frame(), 18, 20),       // UDP is longer than the IPv6 payload
        patched(rocev1_write.frame(), 20, 0x1140), // the GRH is not followed by a BTH
    };
    for (std::size_t i = 0; i < frames.size(); i++) {
        feed(frames[i]);
        EXPECT_EQ(not_counted_as(NOT_COUNTED_MALFORMED), i + 1);
    }
    EXPECT_EQ(statistics().received_packets, frames.size());
    EXPECT_TRUE(sessions().empty());
}

TEST_P(Parsing, IgnoresOtherTraffic) {
    feed(ipv4_write.with(&Packet::dst_port, 53).with(&Packet::src_port, 4791));
    feed(ipv6_write.with(&Packet::dst_port, 4792));
    feed(ipv6_write.with(&Packet::ipv6_extensions, {50})); // ESP
    feed(patched(ipv4_write.frame(), 22, 0x4006));         // TCP
    feed(patched(ipv4_write.frame(), 12, 0x0806));         // ARP
    feed(patched(ipv4_write.frame(), 14, 0x4400));         // an IP header of 16 bytes
    EXPECT_EQ(statistics().received_packets, 0);
}

TEST_P(Parsing, CountsPausesByInterfaceAndPriority) {
    feed(pfc_frame(0b0010'1000, {9, 9, 9, 100, 9, 7, 9, 9}));
    feed(pfc_frame(0b0000'1000, {0, 0, 0, 0xffff, 0, 0, 0, 0}));
    feed(pause_frame(300), {1, true});
    feed(pause_frame(0), {1, true});

    std::vector<std::string> found;
    for (const PauseCount &pause : tracker_->overview().pauses)
        found.push_back(fmt::format("{} {} {}: {} {}", pause.interface.text(), pause.sent ? "out" : "in",
                                    pause.priority ? std::to_string(*pause.priority) : "link", pause.frames,
                                    pause.quanta));
    EXPECT_EQ(found, (std::vector<std::string>{"eth0 in 3: 2 65635", "eth0 in 5: 1 7", "eth1 out link: 2 300"}));
    EXPECT_EQ(statistics().received_packets, 0);
}

} // namespace
} // namespace rocetop::test
