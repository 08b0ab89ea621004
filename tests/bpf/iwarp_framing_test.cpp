// Following MPA's framing, losing it and finding it again.
#include "iwarp_case.hpp"
#include "scenario.hpp"

#include <fmt/core.h>

namespace rocetop::test {
namespace {

class Framing : public IwarpCase {
protected:
    // A write whose header the observer misses, with `payload` starting a segment.
    void miss_header_of(const Bytes &payload) {
        active.add(ddp::write(payload));
        skip(active, 16);
        feed(active.next(payload.size()));
        acknowledge();
        flush(active);
    }
};
ON_EVERY_HOOK(Framing);

// Full of what looks like FPDUs.
Bytes decoy(std::size_t size) {
    MpaSender inner;
    while (inner.stream.size() < size)
        inner.add(ddp::terminate(0, 1, 0)).add(ddp::untagged(ddp::send, Bytes(12)));
    inner.stream.resize(size);
    return inner.stream;
}

struct Truth {
    std::array<__u64, OPERATIONS> messages{};
    std::array<__u64, OPERATION_ATOMIC> payload{};
};

Truth add_at_random(MpaSender &sender, Dice &dice) {
    Truth truth;
    for (int i = 0; i < 24; i++) {
        const std::uint32_t size = dice.below(dice.pick({4, 100, 1500}));
        const bool last = dice.percent(70);
        const auto kind = static_cast<operation>(dice.below(OPERATIONS));
        if (kind == OPERATION_ATOMIC) {
            sender.add(ddp::atomic_request(i));
        } else {
            truth.payload[kind] += size;
            sender.add(kind == OPERATION_SEND    ? ddp::untagged(ddp::send + dice.below(4), decoy(size), last)
                       : kind == OPERATION_WRITE ? ddp::write(decoy(size), last)
                                                 : ddp::read_response(1, size, last));
        }
        if (kind == OPERATION_READ)
            sender.add(ddp::read_request(1, size));
        truth.messages[kind] += last || kind >= OPERATION_READ ? 1 : 0;
    }
    return truth;
}

// Cuts fall anywhere, in the handshake too. Resends are cut afresh, and natively segments also change places.
TEST_P(Framing, AnyCutsGiveTheSameTotals) {
    const bool native = GetParam() == Hook::native;
    for (unsigned run = 0; run < (native ? 1000 : 24); run++) {
        SCOPED_TRACE(fmt::format("run {}", run));
        Dice same(run % 4);
        Dice dice(run);
        MpaSender sender{
            .src_port = static_cast<std::uint16_t>(30000 + run), .crc = run % 2 != 0, .markers = run % 4 > 1};
        const Truth truth = add_at_random(sender.open(true), same);

        std::vector<Bytes> frames;
        for (unsigned past_handshake = 0; sender.sent != sender.stream.size();) {
            const bool may_swap = native && sender.sent > 20 && ++past_handshake > 1;
            frames.push_back(sender.next(1 + dice.below(dice.pick({3, 40, 600, 2500}))));
            if (may_swap && dice.percent(20))
                std::swap(frames.back(), frames[frames.size() - 2]);
            if (sender.sent > 2000 && dice.percent(10)) {
                const std::size_t from = sender.sent - 1 - dice.below(1000);
                const std::size_t to = std::min(from + 1 + dice.below(1500), sender.stream.size());
                frames.push_back(sender.segment(from, to));
                sender.sent = std::max(sender.sent, to);
            }
        }
        for (const Bytes &frame : frames)
            feed(frame);

        ASSERT_EQ(std::to_array(s2d().messages), truth.messages);
        ASSERT_EQ(std::to_array(s2d().payload), truth.payload);
        ASSERT_EQ(outward().counters.sync_losses + outward().counters.terminates + outward().unframed_bytes, 0);
        ASSERT_EQ(outward().markers, sender.markers);
        tracker_->end_all(ReportReason::shutdown);
    }
}

TEST_P(Framing, GapWithinAPayloadLosesNothing) {
    connect(true, true);
    feed(active.add(ddp::write(Bytes(2000))).next(100));
    skip(active, 1000);
    send(active, ddp::write(Bytes(5)));
    acknowledge();
    EXPECT_EQ(s2d().psn_gaps, 1);
    EXPECT_EQ(s2d().payload[OPERATION_WRITE], 2005);
    EXPECT_EQ(outward().counters.sync_losses, 0);
}

TEST_P(Framing, CrcProvesTheFramingAgain) {
    connect(true);
    miss_header_of(decoy(640));
    EXPECT_FALSE(outward().in_sync);
    send(active, ddp::write(Bytes(2000)));
    EXPECT_TRUE(outward().in_sync);
    EXPECT_EQ(outward().counters.sync_losses, 1);
    EXPECT_EQ(outward().unframed_bytes, 660);
    EXPECT_EQ(std::to_array(s2d().payload), std::to_array<__u64>({0, 2000, 0}));
    EXPECT_FALSE(outward().terminate);
}

TEST_P(Framing, MarkerProvesItInMidSegment) {
    connect(false, true);
    send(active, ddp::write({}));
    active.add(ddp::write(Bytes(100))).add(ddp::write(Bytes(1000)));
    skip(active, 50);
    flush(active);
    acknowledge();
    EXPECT_TRUE(outward().in_sync);
    EXPECT_EQ(outward().counters.sync_losses, 1);
    EXPECT_EQ(outward().unframed_bytes, 120);
    EXPECT_EQ(s2d().payload[OPERATION_WRITE], 1000);
}

TEST_P(Framing, WithNeitherOnlyALongRunProvesItAndThenCounts) {
    connect();
    miss_header_of(decoy(1280));
    for (int i = 0; i < 64; i++)
        send(active, ddp::write(Bytes(1000)));
    EXPECT_FALSE(outward().in_sync);
    EXPECT_EQ(total_messages(s2d()), 0);
    EXPECT_EQ(s2d().packets, 1 + 2 + 64);
    send(active, ddp::write(Bytes(1000)));
    EXPECT_TRUE(outward().in_sync);
    EXPECT_EQ(std::to_array(s2d().messages), std::to_array<__u64>({0, 65, 0, 0}));
    EXPECT_FALSE(outward().terminate);
}

TEST_P(Framing, WrongMarkerLosesSync) {
    connect(false, true);
    active.add(ddp::write(Bytes(1000))).stream[active.origin + 512 + 3] ^= 0x10;
    flush(active);
    EXPECT_EQ(outward().counters.sync_losses, 1);
    EXPECT_EQ(total_messages(s2d()), 0);
}

TEST_P(Framing, LengthOfZeroInIpIsTheFrames) {
    connect();
    Bytes frame = active.add(ddp::write(Bytes(1000))).next();
    frame[16] = frame[17] = 0;
    feed(frame);
    EXPECT_EQ(s2d().payload[OPERATION_WRITE], 1000);
    EXPECT_EQ(s2d().bytes, 52 + 27 + 52 + 1020);
}

class FramingInBuffers : public IwarpCase {};
INSTANTIATE_TEST_SUITE_P(On, FramingInBuffers, testing::Values(Hook::xdp), hook_name);

TEST_P(FramingInBuffers, FpdusPastTheBoundAreCounted) {
    connect(true);
    for (const int fpdus : {1024, 1030}) {
        for (int i = 0; i < fpdus; i++)
            active.add(ddp::write({}));
        ASSERT_TRUE(datapath_->feed(active.next(), {}, {.linear = 3000}));
    }
    send(active, ddp::write({}));
    EXPECT_EQ(outward().counters.overlong_frames, 1);
    EXPECT_EQ(outward().counters.sync_losses, 1);
    EXPECT_EQ(outward().unframed_bytes, 6 * 20);
    EXPECT_EQ(s2d().messages[OPERATION_WRITE], 2049);
}

class Reordering : public IwarpCase {};
NATIVELY(Reordering);

TEST_P(Reordering, GapWaitsForItsResendButNotForEver) {
    connect(true);
    const Bytes first = active.add(ddp::write(Bytes(1))).next();
    send(active, ddp::write(Bytes(10)));
    pass(1s);
    feed(first);
    EXPECT_EQ(s2d().late_packets, 1);
    EXPECT_EQ(s2d().payload[OPERATION_WRITE], 11);

    active.add(ddp::write(Bytes(100))).next();
    send(active, ddp::write(Bytes(1000)));
    EXPECT_EQ(outward().counters.sync_losses, 0);
    pass(4s);
    EXPECT_EQ(outward().counters.sync_losses, 1);
    EXPECT_EQ(s2d().payload[OPERATION_WRITE], 1011);
}

} // namespace
} // namespace rocetop::test
