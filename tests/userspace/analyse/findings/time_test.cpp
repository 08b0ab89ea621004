// Findings over time: their spans, their groups, and what an answer says that it could not see.
#include "analyse/findings/finding_log.hpp"
#include "support/fabric.hpp"

#include <fmt/format.h>

namespace rocetop::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class OverTime : public testing::Test {
protected:
    static constexpr std::uint8_t marked = 3;

    std::vector<std::string> kinds() { return kinds_of(findings = fabric.findings()); }

    std::vector<std::string_view> blind_spots() {
        std::vector<std::string_view> names;
        for (const BlindSpot &spot : fabric.ask({.findings = true}).blind_spots)
            names.push_back(name_of(spot.kind));
        return names;
    }

    // One second of `count` exchanges.
    void run(Nanos rtt = 20us, std::uint32_t count = 10, std::uint8_t ecn = 2) {
        fabric.exchange(c, psn, count, rtt, ecn);
        psn += count;
        fabric.advance(1s - count * rtt);
    }

    void run_for(int seconds, Nanos rtt = 20us, std::uint32_t count = 10) {
        for (int second = 0; second < seconds; second++)
            run(rtt, count);
    }

    Fabric fabric{{.inactive_timeout = 500s}, 64};
    Connection c;
    std::uint32_t psn = 0;
    std::vector<Finding> findings;
};

TEST_F(OverTime, AFaultIsOneFindingWithItsTimesAndGoesFiveMinutesAfterItEnded) {
    run_for(25);
    const WallTime first = fabric.now();
    for (int interval = 0; interval < 3; interval++) {
        fabric.lose(c, std::exchange(psn, psn + 2));
        run_for(10);
    }
    const WallTime last = fabric.now() - 10s;
    run_for(280);
    ASSERT_THAT(kinds(), ElementsAre("packet-loss"));
    EXPECT_EQ(findings[0].intervals, 3U);
    EXPECT_TRUE(first - 10s <= findings[0].began && findings[0].began <= first);
    EXPECT_TRUE(last <= findings[0].ended && findings[0].ended <= last + 10s);
    run_for(20);
    EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(OverTime, ABurstOfMarksIsNotThinnedOutByTheTrafficAroundIt) {
    run_for(200);
    run(20us, 10, marked);
    fabric.send({c.server.cnp()});
    run_for(200);
    EXPECT_THAT(kinds(), ElementsAre("congestion"));
}

TEST_F(OverTime, SignsThatAreTooFewInEachWindowAddUp) {
    for (int minute = 0; minute < 3; minute++) {
        EXPECT_THAT(kinds(), IsEmpty());
        run_for(60);
        fabric.send({c.client.send(psn), c.server.rnr_nak(psn), c.client.send(psn), c.server.ack(psn)});
        psn++;
    }
    ASSERT_THAT(kinds(), ElementsAre("receiver-not-ready"));
    EXPECT_GE(findings[0].ended - findings[0].began, 120s);
}

TEST_F(OverTime, ASessionIsComparedWithItsOwnPast) {
    run_for(30);
    run_for(20, 70us);
    EXPECT_THAT(kinds(), IsEmpty());
    run_for(20, 3ms);
    ASSERT_THAT(kinds(), ElementsAre("latency-outlier"));
    EXPECT_EQ(figure(findings[0], "peers"), "-");
}

TEST_F(OverTime, ASessionThatQueuesBehindItsOwnTrafficHasNotTurnedSlow) {
    run_for(30);
    run_for(30, 3ms, 100);
    EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(OverTime, AnIncastTakesSessionsThatAreThereAtOnce) {
    for (std::uint32_t host = 3; host < 6; host++) {
        const Connection sender = between(fmt::format("192.0.2.{}", host), "192.0.2.9", 100 * host);
        fabric.exchange(sender, 0, 10, 10us, marked);
        fabric.send({sender.server.cnp()});
        fabric.advance(2s);
    }
    EXPECT_THAT(kinds(), ElementsAre("congestion", "congestion", "congestion"));
    EXPECT_EQ(findings[0].severity, Severity::warning);
}

TEST_F(OverTime, TheTimeoutsBeforeAStallAreNoSecondFinding) {
    run_for(9);
    for (int timeout = 0; timeout < 6; timeout++) {
        fabric.send({c.client.write(psn)});
        fabric.advance(500ms);
    }
    EXPECT_THAT(kinds(), ElementsAre("stalled"));
}

TEST_F(OverTime, SessionsThatFailForOneReasonAreOneGroup) {
    const auto lose_to = [&](const char *server, std::uint32_t number) {
        const Connection connection = between(fmt::format("198.51.100.{}", number), server, 10 * number);
        fabric.exchange(connection, 1000 * number, 5);
        fabric.lose(connection, 1000 * number + 5);
    };
    for (std::uint32_t number = 1; number <= 30; number++)
        lose_to("192.0.2.9", number);
    fabric.advance(2min);
    lose_to("192.0.2.9", 31);

    EXPECT_EQ(kinds().size(), 31U);
    const std::vector<FindingGroup> groups = group_findings(findings);
    ASSERT_EQ(groups.size(), 2U);
    EXPECT_EQ(groups[0].title(), "30 sessions to 192.0.2.9");
    EXPECT_EQ(groups[0].worst().group, 1U);
    EXPECT_EQ(groups[1].worst().group, std::nullopt);
}

TEST_F(OverTime, AnAnswerSaysWhatItCouldNotSee) {
    EXPECT_THAT(blind_spots(), ElementsAre("no-packets"));
    run();
    EXPECT_THAT(blind_spots(), IsEmpty());
    for (std::uint32_t qp = 1000; qp < 1100; qp++)
        fabric.send({Connection(qp, qp).client.write(0)});
    EXPECT_THAT(blind_spots(), ElementsAre("table-full"));
    run_for(290);
    EXPECT_THAT(blind_spots(), ElementsAre("not-analysed", "table-full")); // those that fitted were never answered
    run_for(30);
    EXPECT_THAT(blind_spots(), IsEmpty());
}

} // namespace
} // namespace rocetop::test
