// Where every command and rocetop get their figures: the daemon, a capture, the history or this host.
#pragma once

#include "analyse/findings/finding.hpp"
#include "base/time.hpp"
#include "model/histogram.hpp"
#include "model/job.hpp"
#include "model/link.hpp"
#include "model/path_segment.hpp"
#include "model/window.hpp"

namespace rocetop {

class TimelineMaker;

struct Detail {
    Session session;
    std::array<Histogram, 2> histograms{};
};

// What is wanted beyond the overview and the blind spots. Sessions may be very many, so they are handed over one by
// one.
struct Query {
    std::function<void(const Session &)> on_session = {}; // in no particular order
    std::optional<Selection> selection = Selection();     // for on_session; none gives sessions and agents' views alike
    std::function<void(const Sample &)> on_sample = {};   // every session, in brief
    std::optional<std::uint64_t> focus = {};              // a session to give with its histograms
    bool links = false;
    bool findings = false;
    bool ports = false;       // of the history: their changes in the span
    bool queue_pairs = false; // of a live host
    bool jobs = false;
    bool segments = false;
    bool storage = false;
    bool frames = false; // those of the selection that were kept around trouble
    // Of a recording.
    std::function<void(const Detail &)> on_detail = {}; // for those that on_session would get
    std::function<void(const Window &)> on_bursts = {}; // only its times and bursts count
    TimelineMaker *timeline = nullptr;                  // is given what it needs

    bool needs_sessions() const { return on_session || on_detail || on_sample || focus || links; }
    bool needs_bursts() const { return findings || jobs || on_bursts; }
    bool wants(const Session &session) const { return on_session && (!selection || selection->contains(session)); }
    bool wants(const KeptFrame &frame) const { return frames && (!selection || frame.is_in(*selection)); }
    bool needs_agent_views() const { return (on_session || on_detail) && (!selection || selection->by_agent); }
};

// The sum of a source's windows.
struct Summary {
    Overview overview;
    WallTime began;                // findings and blind spots are about the time from then to the overview's
    std::vector<Finding> findings; // ranked
    std::vector<BlindSpot> blind_spots;
    std::vector<Job> jobs;
    std::vector<PathSegment> segments;
    std::vector<StorageRecord> storage; // sorted; of a live source, since `began`
    std::vector<KeptFrame> frames;
    LinkList links;        // each with its first client first
    bool is_local = false; // it was seen by this host, whose addresses therefore tell a link's local end
    HostEvidence host;
    std::optional<Detail> focus;
    std::string warning;

    // Of a live source.
    std::vector<std::string> hooks; // "eth0 (xdp)"
    std::uint64_t epoch = 0;        // counters of different epochs cannot be subtracted

    // Of a recording.
    std::string_view recording; // "capture", "history" or "fleet"
    std::string reach;          // how far back each level of detail goes, if the span goes beyond the finest
    std::size_t observers = 1;
    std::optional<double> progress;
    bool at_end = false;
    bool is_damaged = false; // beyond being cut short; the warning says how

    bool is_recording() const { return !recording.empty(); }
};

// Any call may throw, and may be tried again.
class Source {
public:
    enum class Type : std::uint8_t { daemon, interfaces, recording, stream };

    virtual ~Source() = default;

    virtual Type type() const = 0;
    virtual std::string name() const = 0;
    // A capture that is being played goes on by `time`. One that counts by itself needs a call every second or so.
    virtual void advance(Nanos /*time*/) {}
    virtual Summary ask(const Query &query) = 0;
};

} // namespace rocetop
