// The kernel's build of the datapath against the native one, on the same frames.
#include "datapath.hpp"
#include "simulator.hpp"

#include "collect/capture/capture.hpp"
#include "support/files.hpp"

#include <rocetop/trouble.h>
#include <thread>

namespace rocetop::test {
namespace {

class SameAsNative : public DatapathTest {
protected:
    // Resends that are close in time belong to one timeout, and the two clocks cannot be made to agree that closely. So
    // a third datapath looks at each frame first, and a resend is held back until it is clearly not close.
    void feed_both(const Bytes &frame, Point point) {
        scout_->feed(frame, point);
        if (const std::uint64_t resends = resends_in(scout_->table()); std::exchange(resends_, resends) != resends)
            std::this_thread::sleep_for(Nanos(SAME_PASS_NS));
        const Nanos before = monotonic_now();
        feed(frame, point);
        const Nanos now = monotonic_now();
        was_held_up_ = was_held_up_ || now - before > Nanos(SAME_PASS_NS);
        native_->pass(now - std::exchange(last_feed_, now));
        native_->feed(frame, point);
    }

    static std::uint64_t resends_in(FlowTable &table) {
        std::uint64_t resends = 0;
        table.refresh();
        for (Slot slot = table.next(0); slot != 0; slot = table.next(slot))
            resends += table.at(slot).counters.retransmitted_packets;
        return resends;
    }

    // All but times.
    static auto figures(FlowTable &table) {
        std::vector<std::tuple<std::array<__u64, 6>, CounterWords, __u32, __u64, std::array<unsigned, 4>>> all;
        table.refresh();
        for (Slot slot = table.next(0); slot != 0; slot = table.next(slot)) {
            const flow &record = table.at(slot);
            const connection known = record.connection;
            all.push_back({std::bit_cast<std::array<__u64, 6>>(record.key),
                           std::bit_cast<CounterWords>(counters_of(record)),
                           record.marks.word,
                           record.exchange.rtt_samples,
                           {known.peer_qp, known.role, known.paired_by, record.closed}});
        }
        std::ranges::sort(all);
        return all;
    }

    // The native clock follows the kernel's, but a busy machine can come between the two at the wrong moment.
    void expect_the_same(const std::function<void()> &play) {
        const auto may_try_again = [this](int tries) { return tries < (was_held_up_ ? 50 : 5); };
        for (int tries = 0;
             tries == 0 || (may_try_again(tries) && figures(datapath_->table()) != figures(native_->table()));
             tries++) {
            start_again();
            was_held_up_ = false;
            play();
        }
        EXPECT_FALSE(sessions().empty());
        EXPECT_EQ(figures(datapath_->table()), figures(native_->table()));
        EXPECT_EQ(std::to_array(statistics().not_counted.packets),
                  std::to_array(native_->table().read_not_counted().packets));
    }

    void start_again() {
        TearDown();
        SetUp();
        native_ = Datapath::make(Hook::native);
        scout_ = Datapath::make(Hook::native);
    }

    std::unique_ptr<Datapath> scout_;
    std::uint64_t resends_ = 0;
    bool was_held_up_ = false; // between a frame in the kernel and the reading of its time
    Nanos last_feed_ = monotonic_now();
    std::unique_ptr<Datapath> native_ = Datapath::make(Hook::native);
};
IN_THE_KERNEL(SameAsNative);

TEST_P(SameAsNative, OnEveryBundledCapture) {
    const std::vector<std::filesystem::path> paths = captures_in(bundled_captures());
    ASSERT_FALSE(paths.empty());
    for (const std::filesystem::path &path : paths) {
        SCOPED_TRACE(path.filename());
        expect_the_same([&] {
            Capture capture(path);
            for (CapturedFrame captured; capture.next(captured);) {
                const native_frame &frame = captured.frame;
                Bytes bytes(12);
                put(bytes, frame.ethertype, 2);
                bytes.insert(bytes.end(), frame.data, frame.data + frame.size);
                feed_both(bytes, {point_ifindex(frame.point) % 3, (frame.point & POINT_EGRESS) != 0});
            }
        });
    }
}

// Small scenarios that are seen from their start, where no pairing depends on the clock.
TEST_P(SameAsNative, OnSimulatedConnections) {
    for (std::uint64_t seed = 1, tried = 0; tried < 8; seed++) {
        const Scenario scenario(seed);
        if (scenario.attach != 0ns || scenario.parties.size() > 8 || scenario.reordering + scenario.loss_after == 0 ||
            scenario.ports != PortHabit::linux_rule)
            continue;
        SCOPED_TRACE(scenario.text());
        tried++;
        expect_the_same([&] {
            simulate(scenario,
                     {[this](const Sighting &sighting) { feed_both(sighting.packet.frame(128), {}); }, [] {}});
        });
    }
}

} // namespace
} // namespace rocetop::test
