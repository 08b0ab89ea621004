#pragma once

#include "analyse/findings/diagnoser.hpp"
#include "analyse/findings/finding_log.hpp"
#include "model/link_table.hpp"
#include "source/session_sums.hpp"

namespace rocetop {

// Hands the whole sessions of a recording to whatever a query has for them, and adds them up into its links.
class SessionHandover {
public:
    // Both must outlast it.
    SessionHandover(const Query &query, Summary &summary) : query_(query), summary_(summary) {}

    void give(const Detail &detail);
    void finish(std::span<const EncryptedPeers> named_peers) { summary_.links = links_.list(named_peers); }

private:
    const Query &query_;
    Summary &summary_;
    LinkTable links_{SIZE_MAX};
};

// Adds a recorded stream of windows up into the answer to a query.
class Summariser {
public:
    // A daemon that is restarted is back within this.
    static constexpr std::chrono::seconds shortest_gap{1};

    struct Options {
        TimeSpan span = {};
        std::string gap_reason = {};  // for a part of the span that no window covers
        bool draws_findings = true;   // else they were drawn when it was recorded, and are given to add()
        bool rates_over_life = false; // of each session, and not over its records
        std::vector<EncryptedPeers> named_peers = {};
    };

    // The query must outlast it.
    Summariser(const Query &query, Options options);

    bool needs_records() const { return query_.needs_sessions() || (query_.findings && options_.draws_findings); }
    void add(const Record &record);
    void add(Finding finding) { log_.add(std::move(finding)); }
    // After its records.
    void close(const Window &window);
    // Only its pauses, ports, storage, frames and blind spots, for a source that keeps those apart from its windows.
    void add_events(const Window &window);
    // The same for its bursts.
    void add_bursts(const Window &window);
    // For a window that overlaps the span, and whose figures belong to a later one.
    void cover(WallTime began, WallTime ended);
    Summary finish();

private:
    void give(Detail &detail);

    const Query &query_;
    Options options_;
    SessionSums sums_;
    Diagnoser diagnoser_;
    FindingLog log_;
    Summary summary_;
    SessionHandover handover_{query_, summary_};
    std::optional<WallTime> covered_until_;
};

} // namespace rocetop
