#pragma once

#include "source/capture_timeline.hpp"
#include "source/replay.hpp"
#include "source/summariser.hpp"
#include "source/window_maker.hpp"

namespace rocetop {

// Runs the frames of one point through the datapath, and answers a query about those in a span. Its sessions include
// those that aged, and its rates are over each one's life. Frames before the span only teach it the sessions' state.
class CaptureObserver {
public:
    // The query must outlast it. `on_packet` gets those of the span.
    CaptureObserver(const Query &query, const AccountingSettings &settings, const TimeSpan &span,
                    Replay::OnPacket on_packet = {});

    void feed(const CapturedFrame &frame) {
        const WallTime time(frame.time);
        if (!maker_.has_begun() && time >= since_ && since_ < until_)
            begin(held_.since ? since_ : std::min(time, until_));
        held_ = {held_.since.value_or(time), std::max(time, held_.until.value_or(time))};
        if (time >= until_)
            return;
        replay_.feed(frame);
        if (timeline_)
            timeline_->feed(frame);
    }

    Summary finish();

private:
    void begin(WallTime time);
    void add(const Record &record);
    void sweep(Tracker &tracker);
    void end_sessions();

    TimeSpan span_;
    WallTime since_;
    WallTime until_;
    Mode mode_;
    Summariser summariser_;
    WindowMaker maker_{BurstMeter(SIZE_MAX)};
    Replay replay_;
    std::optional<CaptureTimeline> timeline_;
    TimeSpan held_; // from its first frame to its latest
};

// Adds a warning and a blind spot, if the capture could not be read to its end.
void note_damage(Summary &summary, const Capture &capture);

} // namespace rocetop
