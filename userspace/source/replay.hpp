#pragma once

#include "engine/native_table.hpp"
#include "input/capture.hpp"
#include "model/tracker.hpp"

namespace rocetop {

// The whole pipeline in user space, driven by the times of the frames that it is given.
class Replay {
public:
    explicit Replay(const Policy &policy, Tracker::Hooks hooks = {}, std::uint32_t capacity = MAX_FLOWS);

    void feed(const CapturedFrame &captured) {
        table_.set_time(captured.time);
        if (captured.time >= next_sweep_) {
            tracker_.sweep();
            next_sweep_ = captured.time + std::chrono::seconds(1);
        }
        table_.observe(captured.frame);
    }

    // Lets time pass with no frames.
    void advance_to(Nanos time) { feed({time, {}}); }

    Tracker &tracker() { return tracker_; }
    NativeTable &table() { return table_; }

private:
    NativeTable table_;
    Journal journal_;
    Tracker tracker_;
    Nanos next_sweep_{}; // if time steps back, nothing ages until it has caught up
};

} // namespace rocetop
