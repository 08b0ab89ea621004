#include "collect/table/native_table.hpp"

namespace rocetop {

NativeTable::NativeTable(std::uint32_t limit, std::uint64_t first_serial) : UserTable(limit, first_serial) {
    native_maps &lent = maps();
    lent.chains = chains_.as<__u32>();
    lent.links = links_.as<__u32>();
    lent.seats = seats_.as<seat>();
    lent.habits = habits_.as<habit>();
    lent.strays = strays_.data();
    lent.recent_frames = recent_frames_.as<recent_frames>();
    lent.switch_times = switch_times_.as<switch_time>();
    lent.memos = &memos_;
    lent.handshakes = &handshakes_;
    lent.refusals = &refusals_;
    lent.pauses = &pauses_;
    lent.streams = &streams_;
    lent.troubles = &troubles_;
    lent.rtt_spills = &rtt_spills_;
    lent.wide_windows = &wide_windows_;
    lent.networks = &networks_;
    lent.earlier_frames = earlier_frames_.as<kept_frame>();
    lent.incident_counts = &incident_counts_;
    lent.recordings = &recordings_;
    lent.kept_frames = &kept_frames_;
    storage_.lend_to(lent);
}

std::vector<std::pair<__u64, kept_frame>> NativeTable::read_kept_frames(Look look) {
    auto frames = kept_frames_.entries();
    if (look == Look::take) {
        kept_frames_.clear();
        incident_counts_.incidents = 0;
    }
    return frames;
}

} // namespace rocetop
