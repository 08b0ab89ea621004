#pragma once

#include "collect/table/native_storage.hpp"
#include "collect/table/reorder.hpp"
#include "collect/table/user_table.hpp"

namespace rocetop {

// The datapath in user space.
class NativeTable final : public UserTable {
public:
    explicit NativeTable(std::uint32_t limit = MAX_FLOWS, std::uint64_t first_serial = 0);

    void set_time(Nanos time) {
        maps().now = static_cast<__u64>(time.count());
        reorder_.follow_clock();
    }
    // No frame will come to fill the gaps in TCP streams, or to show a timeout needless.
    void end_input() {
        reorder_.expire(true);
        has_ended_ = true;
    }
    bool has_ended() const override { return has_ended_; }
    void set_witness(native_witness *witness) { maps().witness = witness; }
    void describe_packets_in(native_packet *latest) { maps().latest = latest; }

    void observe(const native_frame &frame) {
        make_room_for(slots_for_one_packet);
        if (native_segment segment; native_observe(&maps(), &frame, &segment))
            reorder_.arrive(segment);
    }

    std::vector<std::pair<std::uint32_t, pauses>> read_pauses() const override { return pauses_.entries(); }
    void clear_pauses() override { pauses_.clear(); }
    std::vector<std::pair<flow_key, refusal>> read_refusals() const override { return refusals_.entries(); }
    std::vector<std::pair<__u64, kept_frame>> read_kept_frames(Look look) override;
    StorageMaps *storage() override { return &storage_; }

private:
    static constexpr unsigned slots_for_one_packet = 2;

    std::uint32_t run_command() override { return native_run_command(&maps()); }
    trouble read_trouble(Slot slot) const override { return troubles_.at_or_blank(slot); }
    rtt_spill read_spill(Slot slot) const override { return rtt_spills_.at_or_blank(slot); }

    bool has_ended_ = false;
    Mapping chains_ = Mapping::anonymous(CHAINS * sizeof(__u32));
    Mapping links_ = Mapping::anonymous((MAX_FLOWS + 1) * sizeof(__u32));
    Mapping seats_ = Mapping::anonymous(SEATS * sizeof(seat));
    Mapping habits_ = Mapping::anonymous(HABITS * sizeof(habit));
    std::vector<__u64> strays_ = std::vector<__u64>(STRAYS);
    Mapping recent_frames_ = Mapping::anonymous(RECENT_SETS * sizeof(recent_frames));
    Mapping switch_times_ = Mapping::anonymous(SWITCH_TIMES * sizeof(switch_time));
    Mapping earlier_frames_ = Mapping::anonymous(EARLIER_FRAMES * sizeof(kept_frame));
    incident_counts incident_counts_{};

    NativeMap<flow_key, memo> memos_{MEMOS};
    NativeMap<flow_key, handshake> handshakes_{HANDSHAKES};
    NativeMap<flow_key, refusal> refusals_{REFUSALS};
    NativeMap<std::uint32_t, pauses> pauses_{PAUSE_POINTS};
    NativeMap<flow_key, iwarp_flow> streams_{STREAMS};
    NativeMap<__u32, trouble> troubles_{MAX_FLOWS};
    NativeMap<__u32, rtt_spill> rtt_spills_{MAX_FLOWS};
    NativeMap<__u32, wide_window> wide_windows_{MAX_FLOWS};
    NativeMap<flow_key, __u64> networks_{NETWORK_NOTES};
    NativeMap<__u64, recording> recordings_{RECORDINGS};
    NativeMap<__u64, kept_frame> kept_frames_{KEPT_FRAMES, WhenFull::refuse};
    NativeStorage storage_;

    SegmentReorder reorder_{maps()};
};

} // namespace rocetop
