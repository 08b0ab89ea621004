#include "collect/table/native_table.hpp"
#include "datapath.hpp"
#include "support/feed.hpp"

#include <set>

namespace rocetop::test {
namespace {

// Which exchanges are timed.
using Sampling = DatapathTest;
ON_EVERY_HOOK(Sampling);

TEST_P(Sampling, LiesWithinTheTimeThatTheExchangeTook) {
    const Nanos before = monotonic_now();
    exchange(connection_, 0);
    const Nanos took = monotonic_now() - before;
    const Timing timing = session().s2d.timing;
    EXPECT_EQ(timing.samples, 1);
    EXPECT_LE(timing.max, in_seconds(took) * 1e6);
    EXPECT_EQ(timing.min > 0, GetParam() != Hook::native);
}

TEST_P(Sampling, NeedsARequestThatAsksForAResponse) {
    feed({client.packet(op::write_only, 0), server.ack(0)});
    EXPECT_EQ(session().s2d.timing.samples, 0);
    feed({client.read(1, 8), server.packet(op::read_only, 1, 8), client.packet(op::fetch_add, 2),
          server.packet(op::atomic_acknowledge, 2), client.packet(op::compare_swap, 3),
          server.packet(op::atomic_acknowledge, 3)});
    EXPECT_EQ(session().s2d.timing.samples, 3);
}

TEST_P(Sampling, BelongsToTheDirectionOfTheRequest) {
    for (std::uint32_t psn = 0; psn < 3; psn++)
        feed({client.send(psn), server.send(0x800000 + psn), client.ack(0x800000 + psn), server.ack(psn)});
    exchange(connection_, 3);
    EXPECT_EQ(session().src_qp, 18);
    EXPECT_EQ(session().s2d.timing.samples, 4);
    EXPECT_EQ(session().d2s.value().timing.samples, 3);
}

TEST_P(Sampling, IsCancelledByANakOrAResend) {
    exchange(connection_, 0);
    feed({client.write(1), server.nak(1), client.write(1), server.ack(1)});
    feed({client.write(2), client.write(2), server.ack(2)});
    feed({client.packet(op::write_only, 3), client.write(4), client.packet(op::write_only, 3), server.ack(4)});
    EXPECT_EQ(session().s2d.timing.samples, 1);
    feed({client.write(5), client.write(6), client.write(6), server.ack(6)});
    EXPECT_EQ(session().s2d.timing.samples, 2);
}

TEST_P(Sampling, TakesNoAckOfARequestThatWasNotSeen) {
    exchange(connection_, 0);
    feed({client.write(1), server.ack(9)});
    feed({client.write(10), client.write(11), server.ack(11)}); // the ACK of 10 was dropped too, perhaps
    exchange(connection_, 12);
    EXPECT_EQ(session().s2d.timing.samples, 2);
}

TEST_P(Sampling, GoesOnAcrossTheWrap) {
    exchange(connection_, 0xfffffd, 6);
    EXPECT_EQ(session().s2d.timing.samples, 6);
}

// Round trips that are 256 times apart need the same cell. Only a native table's can be chosen.
TEST_P(Sampling, KeepsEveryBucketOfAnAdoptedFlowAndLeavesNoneToTheNext) {
    NativeTable earlier(8);
    RttBuckets expected{};
    std::uint32_t psn = 0;
    for (const Nanos rtt : {2560us, 10us, 10us, 655'360us, 10us, 2560us, 40us}) {
        earlier.set_time(Nanos(0));
        test::feed(earlier, client.write(psn));
        earlier.set_time(rtt);
        test::feed(earlier, server.ack(psn++));
        expected.at(rtt_bucket(rtt.count()))++;
    }
    EXPECT_EQ(earlier.buckets_of(1), expected);

    FlowTable &table = datapath_->table();
    std::set<Slot> slots;
    for (std::uint32_t round = 0; round <= table_capacity; round++) {
        const Slot slot = table.adopt(earlier, 1);
        ASSERT_EQ(table.buckets_of(slot), expected);
        table.retire({slot});
        table.release({slot});
        slots.insert(slot);
    }
    EXPECT_LE(slots.size(), table_capacity);
}

// What they measure.
class Rtt : public DatapathTest {
protected:
    void timed_exchange(Nanos rtt, const Connection &connection = Connection()) {
        feed(connection.client.write(psn_));
        pass(rtt);
        feed(connection.server.ack(psn_++));
    }

    void end_interval() {
        pass(10s);
        tracker_->sweep();
    }

    std::uint32_t psn_ = 0;
};
NATIVELY(Rtt);

TEST_P(Rtt, HasAnExactMinimumMeanAndMaximum) {
    for (const Nanos rtt : {30us, 10us, 80us})
        timed_exchange(rtt);
    const Timing timing = session().s2d.timing;
    EXPECT_DOUBLE_EQ(timing.min, 10);
    EXPECT_DOUBLE_EQ(timing.mean, 40);
    EXPECT_DOUBLE_EQ(timing.max, 80);
    EXPECT_EQ(timing.max_wait, 80);
}

TEST_P(Rtt, EndsAtTheFirstAckThatCoversTheRequest) {
    feed({client.write(0xfffffe), client.write(0xffffff), client.write(0)});
    pass(25us);
    feed(server.ack(0));
    pass(25us);
    feed(server.ack(0));
    EXPECT_EQ(session().s2d.timing.samples, 1);
    EXPECT_DOUBLE_EQ(session().s2d.timing.max, 25);
}

TEST_P(Rtt, OfAReadEndsAtItsFirstResponse) {
    feed(client.read(0, 3000));
    for (const Packet &response : server.message(op::read_first, 0, 3000, 1024)) {
        pass(7us);
        feed(response);
    }
    EXPECT_DOUBLE_EQ(session().s2d.timing.max, 7);
}

TEST_P(Rtt, IsRightInADeepPipeline) {
    constexpr std::uint32_t depth = 5000;
    for (std::uint32_t psn = 0; psn < 5 * depth; psn++) {
        if (psn >= depth)
            feed(server.ack(psn - depth));
        feed(client.write(psn));
        pass(1us);
    }
    const Timing timing = session().s2d.timing;
    EXPECT_EQ(timing.samples, 4);
    EXPECT_DOUBLE_EQ(timing.min, depth);
    EXPECT_DOUBLE_EQ(timing.max, depth);
}

TEST_P(Rtt, DropsASampleWhenTimeStepsBack) {
    for (const Nanos rtt : {20us, -5us, 0us, 30us})
        timed_exchange(rtt);
    const Timing timing = session().s2d.timing;
    EXPECT_EQ(timing.samples, 3);
    EXPECT_DOUBLE_EQ(timing.min, 0);
    EXPECT_DOUBLE_EQ(timing.max, 30);
}

// The extremes lie far off, so that they cannot help.
TEST_P(Rtt, HasPercentilesWithinATenthFromAMicrosecondToTenSeconds) {
    std::uint32_t qp = 100;
    for (Nanos rtt = 1us; rtt <= 10s; rtt = rtt == 10s ? 11s : std::min<Nanos>(rtt * 27 / 25, 10s)) {
        const Connection connection(qp + 1000, qp);
        timed_exchange(100ns, connection);
        for (int i = 0; i < 99; i++)
            timed_exchange(rtt, connection);
        timed_exchange(60s, connection);
        const Timing timing = session_to(qp++).s2d.timing;
        const double truth = in_seconds(rtt) * 1e6;
        EXPECT_NEAR(timing.p50, truth, truth / 10);
        EXPECT_NEAR(timing.p99, truth, truth / 10);
    }
}

TEST_P(Rtt, LeavesAStallToMaxWaitAndGoesOnSampling) {
    timed_exchange(10us);
    feed(client.write(1));
    pass(200ms);
    feed({client.write(1), client.write(2)});
    pass(20us);
    feed(server.ack(2));

    const Timing timing = session().s2d.timing;
    EXPECT_EQ(timing.samples, 2);
    EXPECT_DOUBLE_EQ(timing.max, 20);
    EXPECT_EQ(timing.max_wait, 200'020);
}

TEST_P(Rtt, ShowsOneStallInTheLatestIntervalAfterAnHourOfHealth) {
    for (int interval = 0; interval < 360; interval++) {
        timed_exchange(10us);
        end_interval();
    }
    feed(client.write(psn_));
    pass(200ms);
    timed_exchange(10us);
    end_interval();
    EXPECT_EQ(session().s2d.interval.timing.samples, 0);
    EXPECT_EQ(session().s2d.interval.timing.max_wait, 200'010);

    timed_exchange(15us);
    end_interval();
    const Direction later = session().s2d;
    EXPECT_EQ(later.interval.timing.max_wait, 15);
    EXPECT_DOUBLE_EQ(later.interval.timing.p50, 15);
    EXPECT_EQ(later.timing.max_wait, 200'010);
    EXPECT_EQ(later.timing.samples, 361);
}

} // namespace
} // namespace rocetop::test
