// iWARP inside tunnels, and on mirrors that deliver each frame twice.
#include "iwarp_case.hpp"
#include "support/tunnel.hpp"

namespace rocetop::test {
namespace {

class TunnelledIwarp : public IwarpCase {};
ON_EVERY_HOOK(TunnelledIwarp);

TEST_P(TunnelledIwarp, EveryKindCountsAsIfItHadComeAlone) {
    std::uint16_t port = 41000;
    for (const Tunnel::Type type : {Tunnel::gre_ethernet, Tunnel::gre_ip, Tunnel::erspan_i, Tunnel::erspan_ii,
                                    Tunnel::erspan_iii, Tunnel::erspan_iii_ip, Tunnel::vxlan}) {
        SCOPED_TRACE(+type);
        const Tunnel tunnel{.type = type, .src = ip(type % 2 == 0 ? "198.51.100.1" : "2001:db8::9")};
        // Ports that no other case has had watched, so that only the first byte gives the handshake away.
        MpaSender there{.src_port = port++, .dst_port = port++};
        MpaSender back = there.reverse();
        feed(tunnel.wrap(there.open(true).next()));
        feed(tunnel.wrap(back.open(false).next()));
        feed(tunnel.wrap(there.add(ddp::write(Bytes(500))).add(ddp::read_request(1, 8)).next()));
        feed(tunnel.wrap(back.add(ddp::read_response(1, 8)).next()));

        EXPECT_EQ(session().vni, type == Tunnel::vxlan ? std::optional(42U) : std::nullopt);
        EXPECT_EQ(s2d().bytes, 2 * 52 + there.stream.size());
        EXPECT_EQ(s2d().payload[OPERATION_WRITE], 500);
        EXPECT_EQ(d2s().payload[OPERATION_READ], 8);
        EXPECT_EQ(session().s2d.timing.samples, 1);
        tracker_->end_all(ReportReason::shutdown);
    }
}

TEST_P(TunnelledIwarp, OtherTcpMakesNoFlow) {
    MpaSender other{.src_port = 42000, .dst_port = 80};
    other.stream.assign(30, 'M');
    feed(Tunnel().wrap(other.next()));
    EXPECT_EQ(statistics().received_packets, 0);
}

TEST_P(TunnelledIwarp, ReadIsTimedByTheSwitchsClock) {
    const auto stamped = [](std::uint32_t time) {
        return Tunnel{.type = Tunnel::erspan_iii, .timestamp = time, .granularity = 1};
    };
    feed(stamped(0).wrap(active.open(true).next()));
    feed(stamped(0).wrap(passive.open(false).next()));
    const Bytes request = stamped(1000).wrap(active.add(ddp::read_request(1, 8)).next());
    const Bytes response = stamped(1073).wrap(passive.add(ddp::read_response(1, 8)).next());
    feed(request);
    pass(900us);
    feed(response);
    EXPECT_DOUBLE_EQ(session().s2d.timing.max, 7.3);
}

// These frames have no IPv4 ID. The kernel's time cannot be held still, so the window is the longest.
class MirroredIwarp : public IwarpCase {
protected:
    void SetUp() override {
        IwarpCase::SetUp();
        if (datapath_)
            datapath_->table().set_mirrors(std::array{datapath_->ifindex_of(0)}, 4s);
    }

    // The first write is lost after the observer, which two duplicate ACKs report.
    void lose_a_write(int copies) {
        const Bytes request = active.open(true).next();
        const Bytes reply = passive.open(false).next();
        const Bytes ack = passive.control(tcp_ack, active.next_seq());
        const Bytes lost = active.add(ddp::write(Bytes(1))).next();
        const Bytes next = active.add(ddp::write(Bytes(10))).next();
        for (const Bytes &frame : {request, reply, lost, next, ack, ack, lost})
            for (int i = 0; i < copies; i++)
                feed(frame);
    }
};
ON_EVERY_HOOK(MirroredIwarp);

TEST_P(MirroredIwarp, FastRetransmitAndDuplicateAcksAreNoCopies) {
    lose_a_write(1);
    EXPECT_EQ(s2d().retransmitted_packets, 1);
    EXPECT_EQ(d2s().packets, 3);
    EXPECT_EQ(statistics().not_counted.duplicate_sightings, 0);
}

TEST_P(MirroredIwarp, DoubledFramesCountOnce) {
    lose_a_write(2);
    EXPECT_EQ(s2d().packets, 4);
    EXPECT_EQ(s2d().retransmitted_packets, 1);
    EXPECT_EQ(s2d().payload[OPERATION_WRITE], 11);
    EXPECT_EQ(d2s().packets, 3);
    EXPECT_EQ(statistics().not_counted.duplicate_sightings, 7);
}

} // namespace
} // namespace rocetop::test
