#include "datapath.hpp"

namespace rocetop::test {
namespace {

class Sightings : public DatapathTest {
protected:
    // The client is behind eth0, and the server behind eth1.
    void forward(const std::vector<Packet> &packets) {
        for (const Packet &packet : packets) {
            const unsigned in = packet.src == client.base.src ? 0 : 1;
            feed(packet, {in, false});
            pass(3us);
            feed(packet, {1 - in, true});
            pass(10us);
        }
    }
};
ON_EVERY_HOOK(Sightings);

TEST_P(Sightings, OnABridgeCountOnceAndNameBothInterfaces) {
    forward({connection_.cm_request(), connection_.cm_reply(), client.write(0), server.ack(0), client.read(1, 2048)});
    forward(server.message(op::read_first, 1, 2048, 1024));
    forward({server.cnp()});

    const Session found = session();
    EXPECT_EQ(statistics().received_packets, 8);
    EXPECT_EQ(found.s2d.counters.retransmitted_packets + found.d2s.value().counters.retransmitted_packets, 0);
    EXPECT_EQ(found.d2s->counters.cnps, 1);
    EXPECT_EQ(found.s2d.timing.samples, 2);
    EXPECT_EQ(found.s2d.interface_in.text(), "eth0");
    EXPECT_EQ(found.s2d.interface_out.text(), "eth1");
    EXPECT_EQ(found.d2s->interface_in.text(), "eth1");
    EXPECT_EQ(found.d2s->interface_out.text(), "eth0");
}

TEST_P(Sightings, OnABridgeLeaveRealResendsAndNaksAsTheyAre) {
    forward({client.write(0), client.write(2), server.nak(1), client.write(1), client.write(2), server.ack(2),
             server.ack(2)});
    EXPECT_EQ(s2d().packets, 4);
    EXPECT_EQ(s2d().retransmitted_packets, 1);
    EXPECT_EQ(d2s().packets, 3);
    EXPECT_EQ(total_naks(d2s()), 1);
}

TEST_P(Sightings, CountOnceWhenAQueueHoldsFramesBack) {
    for (const Point point : {Point{0, false}, Point{1, true}})
        feed(client.message(op::write_first, 0, 20 * 256, 256), point);
    EXPECT_EQ(s2d().packets, 20);
}

TEST_P(Sightings, CountDatagramsOnce) {
    const Sender datagrams{{.opcode = op::ud}};
    forward({datagrams.send(5), datagrams.send(90), datagrams.send(0)});
    EXPECT_EQ(s2d().packets, 3);
}

TEST_P(Sightings, InTwoVlansAreTwoFlows) {
    feed(client.write(0).with(&Packet::vlans, {10}), {0, false});
    feed(client.write(0).with(&Packet::vlans, {20}), {1, true});
    EXPECT_EQ(statistics().active, 2);
}

TEST_P(Sightings, FollowAFlowThatFailsOver) {
    feed({client.write(0), client.write(1), client.write(2)}, {0, false});
    feed({client.write(1), client.write(2), client.write(3)}, {2, false});
    EXPECT_EQ(s2d().packets, 6);
    EXPECT_EQ(s2d().retransmitted_packets, 2);
    EXPECT_EQ(session().s2d.interface_in.text(), "eth2");
}

TEST_P(Sightings, CountEveryPacketThatIsSprayedOverTwoPorts) {
    for (const std::uint32_t psn : {0, 2, 1, 3, 5, 4})
        feed(client.write(psn), {psn % 2, false});
    EXPECT_EQ(s2d().packets, 6);
}

// A frame's second sighting is known by how soon it follows.
using TimedSightings = Sightings;
NATIVELY(TimedSightings);

TEST_P(TimedSightings, AreTimedAtTheFirst) {
    forward({client.write(0), server.ack(0)});
    EXPECT_DOUBLE_EQ(session().s2d.timing.max, 13);
}

TEST_P(TimedSightings, OnStackedDevicesCountOnce) {
    for (std::uint32_t psn = 0; psn < 3; psn++) {
        for (const unsigned interface : {0, 1})
            feed(client.write(psn), {interface, true});
        for (const unsigned interface : {1, 0})
            feed(server.ack(psn), {interface, false});
        pass(2s);
    }
    EXPECT_EQ(statistics().received_packets, 6);
    EXPECT_EQ(s2d().retransmitted_packets, 0);
}

TEST_P(TimedSightings, TakeAResendOnAnotherPortAfterATimeoutForWhatItIs) {
    feed(client.write(0), {0, false});
    pass(67ms);
    feed(client.write(0), {2, false});
    EXPECT_EQ(s2d().retransmitted_packets, 1);
}

} // namespace
} // namespace rocetop::test
