#include "datapath.hpp"

namespace rocetop::test {
namespace {

class Lifecycle : public DatapathTest {
protected:
    void connect(const Connection &connection) { feed({connection.cm_request(), connection.cm_reply()}); }
    void age_all() { tracker_->end_all(ReportReason::aged); }

    void expect_a_closed_and_a_new_session(std::uint64_t old_packets, std::uint64_t new_packets) {
        const std::vector<Session> found = sessions();
        ASSERT_EQ(found.size(), 2);
        EXPECT_EQ(found[0].state, SessionState::closed);
        EXPECT_EQ(found[0].s2d.counters.packets, old_packets);
        EXPECT_EQ(found[1].state, SessionState::active);
        EXPECT_EQ(found[1].s2d.counters.packets, new_packets);
        EXPECT_EQ(found[1].d2s.value().counters.packets, new_packets);
        EXPECT_EQ(found[1].s2d.counters.retransmitted_packets + found[1].s2d.counters.psn_gaps, 0);
    }
};
ON_EVERY_HOOK(Lifecycle);

TEST_P(Lifecycle, CmMakesNoSessionButNamesThePeerOfTheFirstPacket) {
    connect(connection_);
    EXPECT_TRUE(sessions().empty());
    EXPECT_EQ(not_counted_as(NOT_COUNTED_MANAGEMENT), 2);

    feed(client.write(0));
    const Session found = session();
    EXPECT_EQ(found.paired_by, PAIRED_BY_CM);
    EXPECT_EQ(found.src_qp, 18);
    EXPECT_EQ(found.service_port, 4420);
    EXPECT_EQ(found.path_mtu, 1024);
    EXPECT_EQ(statistics().received_packets, 3);
}

TEST_P(Lifecycle, CmKeepsTheClientWhenTheServerSpeaksFirst) {
    connect(connection_);
    feed(server.send(900));
    EXPECT_EQ(session().src_ip, client.base.src);
    pass(10us);
    feed(client.ack(900));

    const Session found = session();
    EXPECT_EQ(found.src_qp, 18);
    EXPECT_EQ(found.dst_qp, 24);
    EXPECT_EQ(found.d2s.value().counters.payload[OPERATION_SEND], 64);
    EXPECT_EQ(found.d2s->timing.samples, 1);
}

TEST_P(Lifecycle, CmPairsWhatPsnsCannot) {
    const std::array connections = {Connection(101, 201).on_ports(1, 1), Connection(102, 202).on_ports(1, 1)};
    feed({connections[0].cm_request(), connections[1].cm_request(), connections[1].cm_reply(),
          connections[0].cm_reply()});
    feed({connections[0].client.write(0), connections[1].client.write(0), connections[1].server.ack(0),
          connections[0].server.ack(0)});
    EXPECT_EQ(peer_of(201), 101);
    EXPECT_EQ(peer_of(202), 102);
}

TEST_P(Lifecycle, CmNeedsOnly128BytesOfEachFrame) {
    feed(connection_.cm_request().frame(128));
    feed(connection_.cm_reply().frame(128));
    exchange(connection_, 0);
    EXPECT_EQ(session().paired_by, PAIRED_BY_CM);
    EXPECT_EQ(session().service_port, 4420);
    EXPECT_EQ(session().path_mtu, std::nullopt);
}

TEST_P(Lifecycle, CmMessagesThatAreResentChangeNothing) {
    connect(connection_);
    exchange(connection_, 0);
    feed(connection_.cm_reply());
    connect(connection_);
    exchange(connection_, 1);
    EXPECT_EQ(session().state, SessionState::active);
    EXPECT_EQ(s2d().packets, 2);
}

TEST_P(Lifecycle, ARejectionIsListedAndMakesNoSession) {
    feed({connection_.cm_request(7471), connection_.cm_reject(8)});
    const Overview overview = tracker_->overview();
    ASSERT_EQ(overview.refusals.size(), 1);
    EXPECT_EQ(overview.refusals[0].client, client.base.src);
    EXPECT_EQ(overview.refusals[0].service_port, 7471);
    EXPECT_EQ(overview.refusals[0].reason, 8);
    EXPECT_EQ(overview.refusals[0].count, 1);
    EXPECT_EQ(overview.statistics.created(), 0);
}

TEST_P(Lifecycle, CmGivesBothEndsTheirLimits) {
    Connection limited;
    limited.ack_timeout = 20;
    limited.retries = 6;
    limited.rnr_retries = 3;
    connect(limited);
    exchange(limited, 0);
    for (const RetryLimits &limits : {session().s2d.retries.limits, session().d2s.value().retries.limits})
        EXPECT_EQ(std::tuple(limits.timeout, limits.retries, limits.rnr_retries), std::tuple(20, 6, 3));
}

TEST_P(Lifecycle, ARequestThatNothingAnswersIsListedFromItsThirdTry) {
    for (std::uint32_t psn = 1; psn <= 4; psn++) {
        feed(connection_.cm_request().with(&Packet::psn, psn));
        const std::vector<Refusal> listed = tracker_->overview().refusals;
        EXPECT_EQ(listed.empty() ? 0 : listed[0].count, psn < 3 ? 0 : psn);
    }
}

TEST_P(Lifecycle, EitherEndCanDisconnect) {
    for (const bool by_client : {true, false}) {
        const Connection connection(18 + by_client, 24 + by_client);
        connect(connection);
        exchange(connection, 0);
        feed(connection.cm_disconnect(by_client));
        EXPECT_EQ(session_to(24 + by_client).state, SessionState::closed);
    }
    EXPECT_EQ(statistics().active, 0);
    EXPECT_EQ(statistics().aged, 2);
}

TEST_P(Lifecycle, PacketsInFlightAtADisconnectStayInTheirSession) {
    exchange(connection_, 0);
    feed({client.write(1), connection_.cm_disconnect(), server.ack(1)});
    EXPECT_EQ(session().state, SessionState::closed);
    EXPECT_EQ(d2s().packets, 2);
}

TEST_P(Lifecycle, ANewHandshakeOnTheSameQpsStartsANewSession) {
    connect(connection_);
    exchange(connection_, 0, 3);
    Connection again = connection_;
    again.id++;
    connect(again);
    exchange(again, 0, 2);
    expect_a_closed_and_a_new_session(3, 2);
}

TEST_P(Lifecycle, FarPsnsOnTheSameQpsStartANewSession) {
    exchange(connection_, 1000, 3);
    exchange(connection_, 5'000'000, 2);
    expect_a_closed_and_a_new_session(3, 2);
}

TEST_P(Lifecycle, AServerQpThatIsReusedFromPsnZeroStartsANewSession) {
    exchange(connection_, 0, 3);
    exchange(Connection(19, 24), 0, 2);
    expect_a_closed_and_a_new_session(3, 2);
}

TEST_P(Lifecycle, AClientQpThatIsReusedFromPsnZeroStartsANewSession) {
    exchange(connection_, 0, 3);
    pass(1ms);
    exchange(Connection(18, 25), 0, 2);
    expect_a_closed_and_a_new_session(3, 2);
}

TEST_P(Lifecycle, AnAgedSessionWakesWithItsPairingAndItsClient) {
    connect(connection_);
    exchange(connection_, 0);
    feed({server.send(500), client.ack(500)});
    age_all();
    ASSERT_TRUE(sessions().empty());

    feed({server.send(501), client.ack(501)});
    const Session found = session();
    EXPECT_EQ(found.src_ip, client.base.src);
    EXPECT_EQ(found.paired_by, PAIRED_BY_CM);
    EXPECT_EQ(found.service_port, 4420);
    EXPECT_EQ(found.d2s.value().counters.packets, 1);
}

class Memos : public Lifecycle {};
NATIVELY(Memos);

// The server's flow is as ignorant in the instant after another CPU has made it, and before that CPU reads its memo.
TEST_P(Memos, WhatCmToldOneDirectionStandsWhenTheOtherWasForgotten) {
    connect(connection_);
    feed(client.send(0));
    for (std::uint32_t qp = 1000; qp < 1000 + MEMOS; qp++)
        connect(Connection(qp, qp));

    feed({server.send(900), client.ack(900)});
    const Session found = session();
    EXPECT_EQ(std::tuple(found.paired_by, found.service_port, found.src_ip, found.src_qp),
              std::tuple(PAIRED_BY_CM, 4420, client.base.src, 18));
}

TEST_P(Memos, AMassAgeingKeepsAPairingHoweverManyUnansweredFlowsFollowIt) {
    constexpr std::uint32_t crowd = MEMOS + 2 * COMMAND_SLOTS;
    datapath_->table().set_limit(2 * crowd);
    connect(connection_);
    exchange(connection_, 0);
    for (std::uint32_t qp = 1000; qp < 1000 + crowd; qp++)
        feed(Connection(qp, qp, {.src = ip("192.0.2.77")}).client.write(qp * 401));
    ASSERT_EQ(statistics().active, crowd + 1);
    age_all();

    feed(client.write(1));
    EXPECT_EQ(session().paired_by, PAIRED_BY_CM);
}

TEST_P(Lifecycle, AgedSessionsWakePairedThoughTheyAreNowInStep) {
    const std::array connections = {Connection(101, 201).on_ports(1, 1), Connection(102, 202).on_ports(1, 1)};
    for (const Connection &connection : connections)
        exchange(connection, 0);
    age_all();
    feed({connections[0].client.write(1), connections[1].client.write(1), connections[1].server.ack(1),
          connections[0].server.ack(1)});
    EXPECT_EQ(peer_of(201), 101);
    EXPECT_EQ(peer_of(202), 102);
}

TEST_P(Lifecycle, AnAgedPairingIsNotGivenToANewConnection) {
    exchange(connection_, 0, 3);
    age_all();
    const Connection other(19, 24);
    feed(other.client.write(0));
    EXPECT_EQ(session().src_qp, std::nullopt);
    feed(other.server.ack(0));
    EXPECT_EQ(peer_of(24), 19);
}

TEST_P(Lifecycle, AFullTableKeepsCountingAndNamesWhatItMissed) {
    for (std::uint32_t qp = 2; qp < 2 + table_capacity + 5; qp++)
        feed(Packet{.dst_qp = qp});
    feed(Packet{.dst_qp = 2, .psn = 1});
    EXPECT_EQ(statistics().active, table_capacity);
    EXPECT_EQ(not_counted_as(NOT_COUNTED_TABLE_FULL), 5);
    EXPECT_EQ(statistics().received_packets, table_capacity + 6);
    EXPECT_EQ(session_to(2).s2d.counters.packets, 2);

    age_all();
    exchange(connection_, 0);
    EXPECT_EQ(peer_of(24), 18);
}

class Filters : public DatapathTest {
protected:
    void choose(const std::vector<FilterRule> &rules) { datapath_->table().set_filter(rules); }
    void TearDown() override {
        if (datapath_)
            choose({});
        DatapathTest::TearDown();
    }
};
ON_EVERY_HOOK(Filters);

FilterRule between(std::string_view source, std::string_view destination, std::optional<std::uint16_t> vlan = {}) {
    return {Prefix::parse(source), Prefix::parse(destination), vlan, std::nullopt};
}

TEST_P(Filters, AdmitBothDirectionsOfWhatAnyRuleMatches) {
    choose({between("2001:db8::/64", "::/0"), between("192.0.2.0/31", "192.0.2.2")});
    exchange(connection_, 0);
    exchange(Connection(101, 201, {.src = ip("2001:db8::1"), .dst = ip("2001:db8:1::2")}), 0);
    exchange(Connection(102, 202, {.src = ip("192.0.2.3")}), 0);
    exchange(Connection(103, 203, {.dst = ip("192.0.2.3")}), 0);
    EXPECT_EQ(peer_of(24), 18);
    EXPECT_EQ(peer_of(201), 101);
    EXPECT_EQ(not_counted_as(NOT_COUNTED_FILTERED), 4);
    EXPECT_EQ(statistics().received_packets, 8);
}

TEST_P(Filters, AdmitOneDirectionInSingleMode) {
    set_mode(Mode::single);
    choose({between("192.0.2.1", "::/0")});
    exchange(connection_, 0);
    EXPECT_EQ(session().dst_qp, 24);
}

TEST_P(Filters, CanBeTiedToAVlan) {
    choose({between("::/0", "::/0", 20)});
    feed({client.write(0), client.write(0).with(&Packet::vlans, {10}), client.write(0).with(&Packet::vlans, {20})});
    EXPECT_EQ(session().vlan, 20);
}

TEST_P(Filters, EndTheSessionsThatTheyNoLongerAdmit) {
    const Connection other(101, 201, {.src = ip("192.0.2.9")});
    exchange(connection_, 0);
    exchange(other, 0);
    choose({between("192.0.2.9", "::/0")});
    tracker_->end_unadmitted();
    exchange(connection_, 1);
    EXPECT_EQ(session().dst_qp, 201);
    EXPECT_EQ(not_counted_as(NOT_COUNTED_FILTERED), 2);
}

} // namespace
} // namespace rocetop::test
