#pragma once

#include "collect/table/tracker.hpp"
#include "model/policy.hpp"
#include "model/window.hpp"
#include "source/burst_meter.hpp"

namespace rocetop {

// A place where packets are watched for.
struct Watchpoint {
    std::string label; // "eth0 (xdp)"
    bool works = true;
};

// Cuts a Tracker's running totals into windows. It can be copied, to look at the open window without ending it.
class WindowMaker {
public:
    explicit WindowMaker(BurstMeter bursts = BurstMeter()) : bursts_(std::move(bursts)) {}

    void add(const Requests &requests) { bursts_.add(requests); }
    // Every record of the Tracker.
    void add(const Record &record);
    // For a live source, whenever they may have changed.
    void set_watchpoints(WallTime now, std::vector<Watchpoint> points);

    // Takes in what has been counted since the last call. The first call only begins the first window.
    void take_totals(Tracker &tracker);
    // After each sweep.
    void follow_pauses(Tracker &tracker);
    // Ends the open window, and begins the next.
    Window cut(Tracker &tracker);
    Window cut(const Overview &now, const Policy &policy, StorageReading storage);

    bool has_begun() const { return before_.has_value(); }
    std::span<const Watchpoint> watchpoints() const {
        return points_ ? std::span(*points_) : std::span<const Watchpoint>();
    }
    bool watches_packets() const { return std::ranges::any_of(watchpoints(), &Watchpoint::works); }

private:
    void take_totals(const Overview &now);
    void end_slice(WallTime now, std::vector<PauseCount> totals);
    void note_watchpoints(WallTime now);

    Window open_;
    BurstMeter bursts_;
    std::optional<Statistics> before_;
    std::vector<PauseCount> pauses_before_;
    WallTime slice_began_;
    std::optional<std::vector<Watchpoint>> points_;
    WallTime points_since_;
};

// Each of these adds to a window whose times and statistics are set.
void note_uncounted_packets(Window &window);
void note_policy(Window &window, const Policy &policy);
// Also adds the ports that changed. Pause frames are counted by ethtool, which only a live host has.
void note_ports(Window &window, const std::vector<Port> &ports, bool has_ethtool, bool watches_packets);

// Why a session's loss cannot be judged, if it cannot.
std::optional<BlindSpot> not_analysed(const Record &record);
BlindSpot host_only_sessions();

// For an answer about a time in which no packet was counted in any session. It adds nothing if the reason is there.
void note_silence(std::vector<BlindSpot> &spots, WallTime began, WallTime ended);

} // namespace rocetop
