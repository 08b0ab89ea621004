#pragma once

#include "collect/table/describe.hpp"
#include "collect/table/flow_history.hpp"
#include "collect/table/kept_frames.hpp"
#include "collect/table/storage_reading.hpp"
#include "model/statistics.hpp"

#include <deque>
#include <functional>

namespace rocetop {

// Most of the work of showing a direction is in its timing over its whole life. A brief look leaves that out if the
// latest interval has RTT samples.
enum class Depth : std::uint8_t { brief, full };

// Turns a flow table into sessions: shows them, reports their changes, and ages them. One thread at a time.
class Tracker {
public:
    struct Hooks {
        InterfaceNamer name_interface = numbered_interface;
        // Called before the record is posted to the journal. After a crash between the two, the next record has the
        // same sequence number and replaces it. An sFlow agent's views have no sequence number.
        std::function<void(const Record &)> on_record = {};
        // A session's totals, as it leaves the table.
        std::function<void(const Session &)> on_end = {};
        std::function<void(Session &)> name_owners = {};

        // Adds the sessions that are in no table. Only a primary calls it.
        std::function<void(Statistics &)> count_others = {};
        // For what a table's source knows and its records do not.
        std::function<Sampling(Slot)> sampling_of = {};
        std::function<void(Statistics &)> add_counts = {};
        std::function<void()> reset_counts = {};
        bool holds_agent_views = false; // which no sink takes, and no statistic counts
    };

    Tracker(FlowTable &table, Ledger ledger, Journal &journal, Hooks hooks);

    // Changes take effect at the next sweep. Those of the mode and the filter go through end_unadmitted().
    void set_policy(const Policy &policy) { policy_ = policy; }
    const Policy &policy() const { return policy_; }

    // From now on the secondary's sessions are in this one's sweeps, visits, statistics, pairing and stream of records.
    // The two must last equally long, or the secondary be added to another.
    void add_secondary(Tracker &secondary);

    // Ages idle sessions, reports closed ones and, when an interval is over, all that changed. Call it every second.
    // Gives the length of the interval, if it has ended.
    std::optional<Nanos> sweep() { return sweep(policy_.report_interval); }
    // Ends the interval now, and reports it.
    std::optional<Nanos> flush() { return sweep(Nanos(0)); }
    // Puts a record of a session that is in no table of its own into its stream.
    void relay(Record record);
    void end_all(ReportReason reason);
    // Ends the sessions that the table's mode and filter would no longer make.
    void end_unadmitted();
    // Moves every session to another table, which the programs must already be using. What does not fit is ended.
    void move_to(Tracker &successor);

    // Offers each flow that was made before `until` to `peer_qp_of`, once, and pairs it as that says.
    using PeerQpOf = std::function<std::optional<std::uint32_t>(const flow &)>;
    void pair_new_flows(Nanos until, const PeerQpOf &peer_qp_of);

    // Shows up to `most` sessions from where `walk` stands. False when there are no more.
    bool visit(SessionWalk &walk, std::size_t most, const std::function<void(const Session &, SessionSlots)> &visitor,
               Depth depth = Depth::full);
    // The same, with the records that would be made if the interval ended now. Nothing is reported.
    bool visit_changes(SessionWalk &walk, std::size_t most, const std::function<void(const Record &)> &visitor,
                       bool with_unchanged = false);
    // This one or a secondary: the one whose slots the walk is giving.
    Tracker &owner_at(const SessionWalk &walk);
    // Its own, and those of its secondaries that hold no estimates.
    std::vector<FlowTable *> counting_tables();
    // Over the life of the flow in `slot`.
    Histogram histogram(Slot slot);

    WallTime now();
    // The wall clock less that of the table.
    Nanos wall_offset() { return journal_.wall_offset(); }
    Overview overview();
    // That part of the overview alone, which takes no walk of the sessions.
    std::vector<PauseCount> pauses();
    StorageReading storage(Look look);
    std::vector<KeptFrame> kept_frames(Look look);
    void reset_statistics();

private:
    Viewpoint viewpoint();
    std::optional<Nanos> sweep(Nanos report_interval);
    void sweep_table(bool interval_over);
    void give_memory_back();
    using SlotVisitor = std::function<void(Tracker &owner, const SessionSlots &, const Viewpoint &)>;
    bool walk_on(SessionWalk &walk, std::size_t most, SessionWalk::Reach reach, const SlotVisitor &visitor);
    Record peek(const SessionSlots &slots, const Viewpoint &view);

    void add_secondaries(Overview &overview);
    FlowHistory &history(Slot slot);
    Reading read(Slot slot) const { return {table_, slot, ledger_.of(slot, table_.at(slot))}; }
    bool any_entry(const SessionSlots &slots, bool LedgerMarks::*flag) const;
    bool is_gone(const SessionSlots &slots) const;
    bool should_age(const SessionSlots &slots, const Moment &moment) const;
    Nanos interval_length(const SessionSlots &slots, Nanos now);
    Session identify(const SessionSlots &slots, const Viewpoint &view) const;
    Session show(const SessionSlots &slots, const Viewpoint &view, Depth depth = Depth::full);
    Record begin_record(const SessionSlots &slots, ReportReason reason, const Viewpoint &view);
    static Direction &add_changes(Record &record, std::size_t side, const Reading &reading, const Timing &timing,
                                  const RttBuckets &samples);
    void report(const SessionSlots &slots, ReportReason reason, const Viewpoint &view);
    void end(const std::vector<SessionSlots> &sessions, ReportReason reason);
    void end_where(const std::function<bool(const SessionSlots &)> &chosen, ReportReason reason);
    // The totals that the journal would have if everything were reported now.
    Totals totals_now(std::uint64_t &active);

    FlowTable &table_;
    Ledger ledger_;
    Journal &journal_;
    Hooks hooks_;
    Policy policy_;
    std::vector<Tracker *> secondaries_;
    Tracker *primary_ = nullptr;
    Nanos offered_until_{};
    std::deque<FlowHistory> histories_; // by slot; grows without copying
};

} // namespace rocetop
