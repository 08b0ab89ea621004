#pragma once

#include "model/policy.hpp"
#include "source/merge/packet_log.hpp"
#include "source/timeline_maker.hpp"

#include <deque>
#include <set>

namespace rocetop {

// What one of several observers answered. Its query points to it, so it may be moved only once that is answered.
struct Observation {
    struct View {
        Session session;
        std::unique_ptr<std::array<Histogram, 2>> histograms = {}; // if a session is to be shown with them
    };
    // A window's figures of one pair, without its bursts.
    struct PairFigures {
        WallTime time;
        double rtt_us;
        std::uint64_t rtt_samples;
        std::uint64_t bytes;
        bool has_closed;
    };
    struct PairPast {
        PairBursts all;
        std::vector<PairFigures> figures = {};
    };

    // It gathers what the merged answer to `asked` needs.
    Observation(std::string its_name, const Query &asked);

    WallTime ended() const { return summary.overview.statistics.time; }

    std::string name;
    Query query; // to put to its source
    Summary summary;

    std::deque<View> views;
    std::vector<Session> agent_views;
    std::unordered_map<HostPair, PairPast, BytesHash> pairs;
    std::set<Address> local_hosts;      // whose QPs it has
    std::unique_ptr<PacketLog> packets; // of a capture
    std::unique_ptr<TimelineMaker> timeline;
    Nanos clock_offset{}; // its clock less that of most others
};

using Observations = std::deque<Observation>;

// Gives the query's timeline, if it has one, what they gathered for it.
void join_timelines(Observations &observations, const Query &query);

// For the only observer, whose sessions were kept because there might have been more.
Summary answer_alone(Observation &observation, const Query &query, std::span<const EncryptedPeers> named_peers);
// One answer, in which what several of them saw counts once.
Summary merge(Observations &observations, const Query &query, std::span<const EncryptedPeers> named_peers = {});

} // namespace rocetop
