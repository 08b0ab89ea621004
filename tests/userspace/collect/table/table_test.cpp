#include "support/connection.hpp"
#include "support/feed.hpp"

#include <gtest/gtest.h>

namespace rocetop::test {
namespace {

std::vector<Slot> slots_in_use(FlowTable &table) {
    table.refresh();
    std::vector<Slot> slots;
    for (Slot slot = table.next(0); slot != 0; slot = table.next(slot))
        slots.push_back(slot);
    return slots;
}

TEST(NativeTable, KeepsFlowsAndPairsAsItGrows) {
    constexpr std::uint32_t sessions = 3000;
    NativeTable table;
    for (std::uint32_t psn = 0; psn < 2; psn++) {
        for (std::uint32_t qp = 2; qp < 2 + sessions; qp++) {
            const Connection connection(qp, qp + sessions);
            feed(table, connection.client.write(psn));
            feed(table, connection.server.ack(psn));
        }
    }
    ASSERT_EQ(slots_in_use(table).size(), 2 * sessions);
    for (const Slot slot : slots_in_use(table)) {
        ASSERT_EQ(table.at(slot).counters.packets, 2);
        ASSERT_EQ(table.at(table.peer_of(slot)).key.dst_qp, table.at(slot).connection.peer_qp);
    }
}

void add_flows(NativeTable &table, std::uint32_t first_qp, std::uint32_t count) {
    for (std::uint32_t qp = first_qp; qp < first_qp + count; qp++)
        feed(table, Packet{.dst_qp = qp});
}

void remove_flows(FlowTable &table, const std::vector<Slot> &slots) {
    table.retire(slots);
    table.release(slots);
    for (int second = 0; second < 4; second++)
        table.tidy();
}

TEST(NativeTable, ShrinksAsFarAsItsFlowsAllow) {
    NativeTable table;
    add_flows(table, 2, 4 * PAGE_FLOWS);
    std::vector<Slot> slots = slots_in_use(table);
    const Slot survivor = slots[2 * PAGE_FLOWS + 5];
    const std::uint32_t its_qp = table.at(survivor).key.dst_qp;
    std::erase(slots, survivor);
    remove_flows(table, slots);
    EXPECT_EQ(table.highest_slot(), 3 * PAGE_FLOWS - 1);

    add_flows(table, its_qp, 100);
    EXPECT_EQ(table.at(survivor).counters.packets, 2);
    slots = slots_in_use(table);
    ASSERT_EQ(slots.size(), 100);
    EXPECT_LT(slots[98], PAGE_FLOWS);
    remove_flows(table, slots);
    EXPECT_EQ(table.highest_slot(), PAGE_FLOWS - 1);

    add_flows(table, 2, 4 * PAGE_FLOWS);
    EXPECT_EQ(slots_in_use(table).size(), 4 * PAGE_FLOWS);
    EXPECT_EQ(table.used(), 4 * PAGE_FLOWS);
}

TEST(NativeTable, HoldsExactlyItsLimitAsThatChanges) {
    NativeTable table;
    std::uint32_t qp = 2;
    for (const auto &[limit, held] : {std::pair(20U, 20U), {10U, 20U}, {3000U, 3000U}}) {
        table.set_limit(limit);
        add_flows(table, std::exchange(qp, qp + 4000), 4000);
        EXPECT_EQ(slots_in_use(table).size(), held);
    }
    EXPECT_EQ(table.read_not_counted().packets[NOT_COUNTED_TABLE_FULL], 9000);
}

// QPs that are CHAINS apart share a chain.
TEST(NativeTable, FindsTheRestOfAChainWhicheverFlowLeavesIt) {
    for (const Slot leaving : {1, 2, 3}) {
        NativeTable table;
        const auto feed_all = [&] {
            for (std::uint32_t i = 0; i < 3; i++)
                feed(table, Packet{.dst_qp = 5 + i * CHAINS});
        };
        feed_all();
        remove_flows(table, {leaving});
        feed_all();
        ASSERT_EQ(table.used(), 3);
        for (const Slot slot : slots_in_use(table))
            EXPECT_EQ(table.at(slot).counters.packets, slot <= 3 ? 2 : 1);
    }
}

TEST(NativeTable, ReusesSlotsBlankAndWithNewSerialNumbers) {
    NativeTable table(3);
    for (std::uint64_t serial = 0; serial < 10; serial++) {
        feed(table, Packet{});
        const std::vector<Slot> slots = slots_in_use(table);
        ASSERT_EQ(slots.size(), 1);
        EXPECT_EQ(table.at(slots[0]).serial, serial);
        EXPECT_EQ(table.at(slots[0]).counters.packets, 1);
        table.retire(slots);
        table.release(slots);
        EXPECT_EQ(table.used(), 0);
    }
}

TEST(NativeTable, GivesAPacketAfterRetirementANewFlow) {
    NativeTable table(8);
    feed(table, Packet{});
    table.retire({1});
    feed(table, Packet{});
    EXPECT_EQ(slots_in_use(table), (std::vector<Slot>{1, 2}));
    EXPECT_EQ(table.at(1).counters.packets, 1);
}

TEST(NativeTable, AdoptsAFlowOnceHoweverOftenItIsAsked) {
    NativeTable from(8);
    NativeTable to(1);
    feed(from, Packet{});
    feed(from, Packet{.dst_qp = 25});
    feed(to, Packet{.psn = 1});
    EXPECT_EQ(to.adopt(from, 1), 1);
    EXPECT_EQ(to.adopt(from, 1), 1);
    EXPECT_EQ(total_of(&to.at(1), COUNTER_PACKETS), 2);
    EXPECT_EQ(to.adopt(from, 2), 0);
}

TEST(NativeTable, CarriesAnAdoptedFlowsPsnsOnWhetherOrNotAPacketCameFirst) {
    const Connection connection;
    for (const std::uint32_t early : {0, 2}) {
        NativeTable from(8);
        NativeTable to(8);
        for (std::uint32_t i = 0; i < 10; i++) {
            if (i == 5 + early)
                to.adopt(from, 1);
            feed(i < 5 ? from : to, connection.client.write((PSN_MASK - 2 + i) & PSN_MASK));
        }
        const flow &moved = to.at(1);
        EXPECT_EQ(moved.next - moved.first_request + moved.lead, 10);
        EXPECT_EQ(moved.counters.psn_gaps + moved.counters.retransmitted_packets, 0);
    }
}

TEST(NativeTable, ResetsOnlyTheExtremesThatNoSampleHasOutdone) {
    const Connection connection;
    NativeTable table(8);
    const auto exchange = [&](std::uint32_t psn, Nanos rtt) {
        table.set_time(Nanos(0));
        feed(table, connection.client.write(psn));
        table.set_time(rtt);
        feed(table, connection.server.ack(psn));
    };
    exchange(0, Nanos(100));
    const rtt_extremes collected = table.at(1).exchange.extremes;
    exchange(1, Nanos(900));
    table.reset_extremes(1, collected);
    EXPECT_EQ(table.at(1).exchange.extremes.min, ~0ULL);
    EXPECT_EQ(table.at(1).exchange.extremes.max, 900);
}

} // namespace
} // namespace rocetop::test
