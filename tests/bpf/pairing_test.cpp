#include "datapath.hpp"

namespace rocetop::test {
namespace {

using Pairing = DatapathTest;
ON_EVERY_HOOK(Pairing);
// Whether a flow is young decides these, so they need a clock that stands still.
using EarlyPairing = DatapathTest;
NATIVELY(EarlyPairing);

constexpr std::optional<std::uint32_t> nobody;

// Client QP 100 + n and server QP 200 + n.
Connection numbered(std::uint32_t n, std::uint16_t client_port, std::uint16_t server_port) {
    return Connection(100 + n, 200 + n).on_ports(client_port, server_port);
}

const Connection first_on_one_port = numbered(1, 50000, 50000);
const Connection second_on_one_port = numbered(2, 50000, 50000);

TEST_P(Pairing, TakesOneUnambiguousExchangeAndTimesIt) {
    feed(client.write(700));
    EXPECT_EQ(session().src_qp, nobody);
    EXPECT_FALSE(session().d2s);
    pass(10us);
    feed(server.ack(700));

    const Session found = session();
    EXPECT_EQ(found.paired_by, PAIRED_BY_PSN);
    EXPECT_EQ(found.src_ip, client.base.src);
    EXPECT_EQ(found.src_qp, 18);
    EXPECT_EQ(found.dst_qp, 24);
    EXPECT_EQ(found.s2d.timing.samples, 1);
    EXPECT_EQ(found.d2s.value().timing.samples, 0);
}

TEST_P(Pairing, WorksForEveryReliableServiceAndNetwork) {
    const Packet ipv6{.src = ip("2001:db8::1"), .dst = ip("2001:db8::2")};
    std::uint32_t qp = 200;
    for (const Packet &base : {Packet{.opcode = op::xrc}, {.opcode = op::rd}, ipv6, ipv6.with(&Packet::rocev1, true)}) {
        qp++;
        exchange(Connection(qp - 100, qp, base), 5);
        EXPECT_EQ(peer_of(qp), qp - 100);
    }
}

TEST_P(Pairing, AllowsOneQpNumberAtBothEnds) {
    exchange(Connection(17, 17), 0, 2);
    EXPECT_EQ(peer_of(17), 17);
}

TEST_P(Pairing, MakesTheRequesterTheClientWhenAResponseComesFirst) {
    feed(server.ack(41));
    exchange(connection_, 42);
    EXPECT_EQ(peer_of(24), 18);
    EXPECT_EQ(d2s().packets, 2);
}

TEST_P(Pairing, NeedsAResponseThatFits) {
    feed({client.write(10), server.ack(11), server.ack(9), server.packet(op::read_only, 10, 8)});
    feed(Connection(18, 24, {.src = ip("192.0.2.9")}).server.ack(10));
    EXPECT_EQ(peer_of(24), nobody);
}

TEST_P(Pairing, LeavesUnreliableConnectionsAlone) {
    const Connection unreliable(18, 24, {.opcode = op::uc});
    feed({unreliable.client.write(0), unreliable.server.write(0)});
    EXPECT_EQ(peer_of(24), nobody);
    EXPECT_EQ(peer_of(18), nobody);
}

TEST_P(Pairing, TellsFlowsInStepApartByTheirPorts) {
    constexpr std::uint32_t count = 8;
    const auto connection = [](std::uint32_t n) {
        const auto port = static_cast<std::uint16_t>(50000 + n);
        return n < count ? Connection(100 + n, 200 + n) : numbered(n, port, port);
    };
    for (std::uint32_t n = 0; n < 2 * count; n++)
        feed(connection(n).client.write(0));
    for (std::uint32_t n = 2 * count; n-- > 0;)
        feed(connection(n).server.ack(0));
    for (std::uint32_t n = 0; n < 2 * count; n++)
        EXPECT_EQ(peer_of(200 + n), 100 + n);
}

TEST_P(Pairing, WaitsForProofWhenFlowsShareAPortAndTheirPsns) {
    for (std::uint32_t psn = 0; psn < 5; psn++)
        feed({first_on_one_port.client.write(psn), second_on_one_port.client.write(psn),
              second_on_one_port.server.ack(psn), first_on_one_port.server.ack(psn)});
    EXPECT_EQ(sessions().size(), 4);
    EXPECT_EQ(session_to(201).s2d.timing.samples, 0);

    exchange(second_on_one_port, 5);
    EXPECT_EQ(peer_of(202), 102);
    exchange(first_on_one_port, 5);
    EXPECT_EQ(peer_of(201), 101);
}

TEST_P(Pairing, PassesOverFlowsThatArePaired) {
    exchange(first_on_one_port, 0, 3);
    exchange(second_on_one_port, 0);
    EXPECT_EQ(peer_of(201), 101);
    EXPECT_EQ(peer_of(202), 102);
}

TEST_P(Pairing, CountsARequestThatWasOvertakenAsARival) {
    feed({first_on_one_port.client.write(1), first_on_one_port.client.write(0), second_on_one_port.client.write(0),
          first_on_one_port.server.ack(0)});
    EXPECT_EQ(peer_of(202), nobody);
}

TEST_P(Pairing, IsUndoneWithItsRttWhenResponsesContradictIt) {
    const Connection first = numbered(1, 50001, 50002);
    const Connection second = numbered(2, 50003, 50004);
    feed({first.client.write(0), second.server.ack(0)}); // a mirror dropped the other two
    ASSERT_EQ(peer_of(201), 102);
    ASSERT_EQ(session_to(201).s2d.timing.samples, 1);

    exchange(second, 1, 3);
    EXPECT_EQ(peer_of(202), 102);
    EXPECT_EQ(peer_of(201), nobody);
    EXPECT_EQ(session_to(201).s2d.timing.samples, 0);
    exchange(first, 1);
    EXPECT_EQ(peer_of(201), 101);
}

TEST_P(Pairing, SurvivesResponsesToRequestsThatAMirrorDropped) {
    exchange(first_on_one_port, 0);
    for (std::uint32_t psn = 1; psn < 10; psn++)
        feed(first_on_one_port.server.ack(psn));
    EXPECT_EQ(peer_of(201), 101);
}

TEST_P(Pairing, DistrustsPortsThatAgreeByChance) {
    const std::array connections = {numbered(1, 50001, 50002), numbered(2, 50002, 50003), numbered(3, 50004, 50005)};
    for (const Connection &connection : connections)
        feed(connection.client.write(0));
    for (const Connection &connection : connections)
        feed(connection.server.ack(0));
    EXPECT_EQ(peer_of(202), nobody);
}

TEST_P(Pairing, DistrustsLinuxsRuleWhenItHeldOnlyByChance) {
    exchange(numbered(1, 50001, 50001), 0);
    exchange(Connection(102, 202), 0);
    exchange(numbered(3, 50003, 50003), 0);
    const std::uint16_t port = linux_port(104, 205);
    feed({numbered(4, port, port).client.write(0), numbered(5, port, port).client.write(0),
          numbered(4, port, port).server.ack(0)});
    EXPECT_EQ(peer_of(205), nobody);
}

// The observer came between the first connection's request and its ACK.
TEST_P(EarlyPairing, IsUndoneWhenASecondResponderAnswersTheSamePsn) {
    feed({second_on_one_port.client.write(50), first_on_one_port.server.ack(50), second_on_one_port.server.ack(50)});
    EXPECT_EQ(peer_of(202), nobody);
    feed(first_on_one_port.server.ack(50));
    EXPECT_EQ(peer_of(202), nobody);
    exchange(second_on_one_port, 51);
    EXPECT_EQ(peer_of(202), 102);
}

TEST_P(EarlyPairing, DoesNotSpreadByElimination) {
    feed({second_on_one_port.client.write(50), first_on_one_port.server.ack(50), first_on_one_port.client.write(51),
          second_on_one_port.client.write(51), second_on_one_port.server.ack(51)});
    EXPECT_EQ(sessions().size(), 4);
}

TEST_P(EarlyPairing, IsNotContestedOnceItsFlowIsOlder) {
    exchange(first_on_one_port, 50);
    pass(1s);
    feed(second_on_one_port.server.ack(50));
    EXPECT_EQ(peer_of(201), 101);
}

TEST_P(Pairing, KeepsVlansApart) {
    for (const std::uint16_t vlan : {std::uint16_t{10}, std::uint16_t{20}})
        feed(client.write(0, vlan).with(&Packet::vlans, {vlan}));
    feed(server.ack(0).with(&Packet::vlans, {20}));

    const std::vector<Session> found = sessions();
    ASSERT_EQ(found.size(), 2);
    for (const Session &each : found) {
        EXPECT_EQ(each.s2d.counters.payload[OPERATION_WRITE], each.vlan);
        EXPECT_EQ(each.d2s.has_value(), each.vlan == 20);
    }
}

TEST_P(Pairing, KeepsDatagramsApartByTheirSourceQp) {
    const Connection first(18, 24, {.opcode = op::ud});
    const Connection second(19, 24, {.opcode = op::ud});
    feed({first.client.send(0), second.client.send(0), first.client.send(90), first.client.send(90),
          second.server.send(7)});

    const std::vector<Session> found = sessions();
    ASSERT_EQ(found.size(), 2);
    EXPECT_EQ(found[0].src_qp, 18);
    EXPECT_FALSE(found[0].d2s);
    EXPECT_EQ(found[0].s2d.counters.messages[OPERATION_SEND], 3);
    EXPECT_EQ(found[0].s2d.counters.psn_gaps + found[0].s2d.counters.retransmitted_packets, 0);
    EXPECT_EQ(found[1].src_qp, 19);
    EXPECT_EQ(found[1].paired_by, PAIRED_BY_DETH);
    EXPECT_EQ(found[1].d2s.value().counters.packets, 1);
}

TEST_P(Pairing, OutlastsChangesOfSourcePort) {
    for (std::uint16_t psn = 0; psn < 30; psn++)
        exchange(connection_.on_ports(50000 + psn / 10, 50000 + psn / 15), psn);
    const Session found = session();
    EXPECT_EQ(found.s2d.udp_src_port, 50002);
    EXPECT_EQ(found.s2d.counters.port_changes, 2);
    EXPECT_EQ(found.d2s.value().udp_src_port, 50001);
    EXPECT_EQ(found.d2s->counters.port_changes, 1);
    EXPECT_EQ(found.s2d.timing.samples, 30);
}

TEST_P(Pairing, IsOffInSingleMode) {
    set_mode(Mode::single);
    exchange(connection_, 0, 3);
    feed({client.read(3, 100), server.packet(op::read_only, 3, 100)});

    EXPECT_EQ(statistics().active, 2);
    const Session requests = session_to(24);
    EXPECT_EQ(requests.src_qp, nobody);
    EXPECT_EQ(requests.s2d.counters.payload[OPERATION_WRITE], 3 * 64);
    EXPECT_EQ(requests.s2d.timing.samples, 0);
    EXPECT_FALSE(requests.loss_analysed);
    EXPECT_EQ(session_to(18).s2d.counters.payload[OPERATION_READ], 100);
}

} // namespace
} // namespace rocetop::test
