// One flow over time: its totals, what is new since its last record, and its latest interval.
#pragma once

#include "collect/table/ledger.hpp"

namespace rocetop {

// A flow's figures at one instant, set against its ledger entry.
class Reading {
public:
    Reading(const FlowTable &table, Slot slot, const LedgerEntry &reported);

    Counters changes{};
    RttTotals rtt_changes;
    bool rtt_restarted = false; // the samples that were reported have been thrown away
    LedgerEntry totals;         // the entry to post, once the changes are reported

    RttBuckets buckets() const { return table_.buckets_of(slot_); }
    Counters counters() const { return {totals.counters, totals.derived}; }
    bool changed() const;

private:
    const FlowTable &table_;
    Slot slot_;
};

// What the daemon remembers of a flow that it can afford to lose. There is one for each slot, so it is kept small.
class FlowHistory {
public:
    // Forgets what belongs to the slot's last user, or to RTT samples that have been thrown away.
    void follow(const flow &record);

    Histogram lifetime_histogram(const RttBuckets &live) const { return baseline_.lifetime(live); }
    Timing lifetime_timing(const Reading &reading) const;

    // Fills in a direction's interval and rates: from the latest interval, or from `reading` if none has ended.
    void show_interval(Direction &direction, const Reading &reading, Nanos elapsed) const;
    // Whether an interval has ended, and either has RTT samples or there are none to be had elsewhere.
    bool suffices_for(const flow &record) const {
        return latest_.seconds >= 0 && (latest_.samples != 0 || record.exchange.rtt_samples == 0);
    }
    void show_latest_interval(Direction &direction) const { expand(latest_, direction); }
    // The RTT samples since the interval began.
    RttBuckets new_samples(const Reading &reading) const;
    // The same, and starts the next interval.
    RttBuckets take_samples(const Reading &reading);
    void keep_interval(const Reading &reading, const Timing &timing, Nanos elapsed) {
        latest_ = compact(reading, timing, elapsed);
    }
    // For a flow that an earlier daemon has reported on.
    void resume(const RttBuckets &live) { baseline_.advance(live); }

private:
    // Seven digits are enough for a view. Records take their figures from the Reading.
    struct Compact {
        float seconds = -1; // no interval has ended
        float packets, bytes, read_bytes, send_write_bytes, psns, retransmitted, naks, rnr_naks, ce_packets, cnps;
        float samples, min, mean, p50, p99, max, max_wait;
    };

    static Compact compact(const Reading &reading, const Timing &timing, Nanos elapsed);
    static void expand(const Compact &interval, Direction &direction);

    CompactHistogram baseline_;
    std::uint32_t identity_ = 0;
    Compact latest_{};
};

} // namespace rocetop
