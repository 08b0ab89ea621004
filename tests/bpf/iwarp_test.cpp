// iWARP connections: how they are known, counted, timed and ended.
#include "iwarp_case.hpp"

namespace rocetop::test {
namespace {

class Iwarp : public IwarpCase {};
ON_EVERY_HOOK(Iwarp);

TEST_P(Iwarp, HandshakeMakesASession) {
    active.src = ip("2001:db8::1");
    active.dst = ip("2001:db8::2");
    connect(true, false, 2);
    const Session found = session();
    EXPECT_EQ(found.protocol, PROTOCOL_IWARP);
    EXPECT_EQ(found.paired_by, PAIRED_BY_TCP);
    EXPECT_EQ(found.src_ip, active.src);
    EXPECT_EQ(found.src_port, 40000);
    EXPECT_EQ(found.dst_port, 4210);
    EXPECT_EQ(found.src_qp, std::nullopt);
    EXPECT_EQ(found.mpa_revision, 2);
    EXPECT_EQ(found.mpa_crc, true);
    EXPECT_EQ(found.s2d.counters.bytes, 40 + 32 + 27);
    EXPECT_EQ(statistics().received_packets, 2);
}

TEST_P(Iwarp, OtherTcpMakesNoFlow) {
    connect();
    for (const std::string_view text : {"GET / HTTP/1.1\r\nHost: x\r\n", "MPA ID Req", "MPA ID Req Frame is a key"}) {
        MpaSender other{.src_port = static_cast<std::uint16_t>(41000 + text.size())};
        other.stream.assign(text.begin(), text.end());
        feed(other.next());
        send(other, ddp::write(Bytes(8)));
    }
    EXPECT_EQ(sessions().size(), 1);
    EXPECT_EQ(statistics().received_packets, 2);
}

TEST_P(Iwarp, CountsEveryOperation) {
    connect();
    for (const auto opcode : {ddp::send, ddp::send_invalidate, ddp::send_solicited, ddp::send_solicited_invalidate})
        active.add(ddp::untagged(opcode, Bytes(10), false)).add(ddp::untagged(opcode, Bytes(1)));
    active.add(ddp::untagged(ddp::immediate, Bytes(8))).add(ddp::untagged(ddp::immediate + 1, Bytes(8)));
    active.add(ddp::write(Bytes(2000), false)).add(ddp::write(Bytes(3))).add(ddp::write({}));
    flush(active.add(ddp::read_request(1, 30)).add(ddp::atomic_request(9)));
    flush(passive.add(ddp::read_response(1, 20, false)).add(ddp::read_response(1, 10)).add(ddp::atomic_response(9)));

    EXPECT_EQ(std::to_array(s2d().messages), std::to_array<__u64>({6, 2, 1, 1}));
    EXPECT_EQ(std::to_array(s2d().payload), std::to_array<__u64>({44, 2003, 0}));
    EXPECT_EQ(std::to_array(d2s().payload), std::to_array<__u64>({0, 0, 30}));
    EXPECT_EQ(total_messages(d2s()), 0);
    EXPECT_EQ(outward().counters.immediates, 2);
    EXPECT_EQ(total_naks(s2d()), 0);
    EXPECT_EQ(session().s2d.timing.samples, 1);
}

TEST(TerminateCause, ALocalCatastropheMayHaveAnyCode) {
    EXPECT_EQ((TerminateCause{0, 0, 0x42}.code_name()), "unspecified error");
    EXPECT_EQ((TerminateCause{0, 1, 0x42}.code_name()), "unassigned");
}

TEST_P(Iwarp, TerminateIsDecodedAndDataMayFollow) {
    connect();
    flush(passive.add(ddp::terminate(1, 2, 5)).add(ddp::write(Bytes(4))));
    const IwarpDirection back = session().d2s.value().iwarp.value();
    EXPECT_EQ(back.counters.terminates, 1);
    EXPECT_EQ(back.terminate.value().layer_name(), "DDP");
    EXPECT_EQ(back.terminate.value().type_name(), "untagged buffer error");
    EXPECT_EQ(back.terminate.value().code_name(), "message too long for available buffer");
    EXPECT_EQ(d2s().payload[OPERATION_WRITE], 4);
    EXPECT_FALSE(outward().terminate);
}

TEST_P(Iwarp, TerminateOfSoftIwarpHasLayerAndTypeSwapped) {
    connect();
    send(passive, ddp::terminate(1, 0, 9));
    const TerminateCause cause = session().d2s.value().iwarp.value().terminate.value();
    EXPECT_EQ(cause.layer_name(), "RDMAP");
    EXPECT_EQ(cause.code_name(), "STag cannot be invalidated");
}

TEST_P(Iwarp, KeepAliveIsNoResend) {
    connect();
    send(active, ddp::write(Bytes(40)));
    feed(active.segment(active.sent - 1, active.sent));
    EXPECT_EQ(s2d().retransmitted_packets, 0);
    feed(active.segment(active.sent - 8, active.sent));
    EXPECT_EQ(s2d().retransmitted_packets, 1);
}

TEST_P(Iwarp, RejectIsARefusal) {
    feed(active.open(true).next());
    const Bytes reject = passive.open(false, 1, true).next();
    feed(reject);
    feed(reject);
    const Refusal refusal = tracker_->overview().refusals.at(0);
    EXPECT_TRUE(refusal.by_mpa);
    EXPECT_EQ(refusal.client, active.src);
    EXPECT_EQ(refusal.service_port, 4210);
    EXPECT_EQ(refusal.count, 1);
}

TEST_P(Iwarp, FinAndRstCloseAndSynStartsAnew) {
    for (const std::uint8_t flags : {tcp_fin, tcp_rst}) {
        feed(active.control(tcp_syn));
        active.sent = 0;
        connect();
        EXPECT_EQ(sessions().back().state, SessionState::active);
        feed(active.control(flags));
        send(passive, ddp::write(Bytes(5)));
        EXPECT_EQ(sessions().back().state, SessionState::closed);
        EXPECT_EQ(sessions().back().d2s.value().counters.payload[OPERATION_WRITE], 5);
    }
    EXPECT_EQ(sessions().size(), 2);
}

TEST_P(Iwarp, AgedSessionWakesInSync) {
    connect(false, true);
    feed(active.add(ddp::write(Bytes(900))).next(600));
    tracker_->end_all(ReportReason::aged);
    flush(active.add(ddp::read_request(1, 8)));
    send(passive, ddp::read_response(1, 8));
    EXPECT_EQ(session().src_port, 40000);
    EXPECT_EQ(s2d().payload[OPERATION_WRITE], 900);
    EXPECT_EQ(session().s2d.timing.samples, 1);
    EXPECT_EQ(outward().counters.sync_losses, 0);
}

TEST_P(Iwarp, NamedPortNeedsNoHandshake) {
    active.crc = passive.crc = true;
    send(passive, ddp::write(Bytes(100)));
    EXPECT_TRUE(sessions().empty());
    datapath_->table().set_ports({.iwarp = {active.dst_port}});
    send(passive, ddp::write(Bytes(3000)));
    send(active, ddp::untagged(ddp::send, Bytes(7)));
    EXPECT_EQ(session().src_ip, active.src);
    EXPECT_EQ(session().mpa_revision, std::nullopt);
    EXPECT_EQ(d2s().payload[OPERATION_WRITE], 3000);
    EXPECT_EQ(s2d().payload[OPERATION_SEND], 7);
}

TEST_P(Iwarp, FilteredSegmentsAreAllAccountedFor) {
    datapath_->table().set_filter(std::array{FilterRule{Prefix::parse("198.51.100.1"), {}, {}, {}}});
    connect();
    send(active, ddp::write(Bytes(8)));
    send(active, ddp::write(Bytes(8)));
    acknowledge();
    datapath_->table().set_filter({});
    EXPECT_TRUE(sessions().empty());
    EXPECT_EQ(not_counted_as(NOT_COUNTED_FILTERED), 5);
}

TEST_P(Iwarp, ForwardedSegmentCountsOnce) {
    for (const Bytes &frame : {active.open(true).next(), active.add(ddp::write(Bytes(8))).next(), active.control(0)}) {
        feed(frame, {0, false});
        feed(frame, {1, true});
    }
    EXPECT_EQ(s2d().packets, 3);
    EXPECT_EQ(s2d().retransmitted_packets, 0);
    EXPECT_EQ(session().s2d.interface_out.text(), "eth1");
}

TEST_P(Iwarp, SingleModeGivesTwoUntimedFlows) {
    set_mode(Mode::single);
    connect();
    send(active, ddp::read_request(1, 8));
    send(passive, ddp::read_response(1, 8));
    const std::vector<Session> flows = sessions();
    ASSERT_EQ(flows.size(), 2);
    EXPECT_EQ(flows[0].s2d.timing.samples, 0);
    EXPECT_EQ(flows[1].src_port, 4210);
    EXPECT_EQ(flows[1].s2d.counters.payload[OPERATION_READ], 8);
}

TEST_P(Iwarp, EachRttIsInTheHistogram) {
    connect();
    for (int i = 0; i < 3; i++) {
        send(active, ddp::read_request(1, 8));
        send(passive, ddp::read_response(1, 8));
    }
    std::uint32_t samples = 0;
    SessionWalk walk;
    tracker_->visit_changes(walk, SIZE_MAX, [&](const Record &record) {
        samples += std::reduce(record.rtt_buckets[to_server].begin(), record.rtt_buckets[to_server].end());
    });
    EXPECT_EQ(samples, 3);
}

TEST_P(Iwarp, ResentRequestGivesNoRtt) {
    connect();
    const Bytes request = active.add(ddp::read_request(1, 8)).next();
    feed(request);
    feed(request);
    send(passive, ddp::read_response(1, 8));
    EXPECT_EQ(s2d().retransmitted_packets, 1);
    EXPECT_EQ(s2d().messages[OPERATION_READ], 1);
    EXPECT_EQ(session().s2d.timing.samples, 0);
}

class IwarpClock : public IwarpCase {};
NATIVELY(IwarpClock);

TEST_P(IwarpClock, PipelinedReadsToOneBufferAreTimedToTheirOwnResponses) {
    connect();
    send(active, ddp::read_request(1, 8));
    send(active, ddp::read_request(1, 8));
    pass(100us);
    send(passive, ddp::read_response(1, 4, false));
    pass(5us);
    send(passive, ddp::read_response(1, 4));
    send(active, ddp::atomic_request(3));
    pass(10us);
    send(passive, ddp::read_response(1, 8));
    pass(30us);
    send(passive, ddp::atomic_response(3));
    const Timing timing = session().s2d.timing;
    EXPECT_EQ(timing.samples, 2);
    EXPECT_EQ(timing.min, 40);
    EXPECT_EQ(timing.max, 100);
}

TEST_P(IwarpClock, ResponseToAnUnseenRequestEndsNoSample) {
    datapath_->table().set_ports({.iwarp = {active.dst_port}});
    active.crc = passive.crc = true;
    send(passive, ddp::write({}));
    send(active, ddp::read_request(2, 8));
    pass(1us);
    send(passive, ddp::read_response(1, 8));
    pass(49us);
    send(passive, ddp::read_response(2, 8));
    EXPECT_EQ(session().s2d.timing.min, 50);
}

} // namespace
} // namespace rocetop::test
