// The Tracker's changes: reporting, ageing and moving sessions.
#include "collect/table/tracker.hpp"

#include <algorithm>

namespace rocetop {
namespace {

void mark_as_ended(Session &session) {
    if (session.state == SessionState::active)
        session.state = SessionState::aged;
}

} // namespace

Tracker::Tracker(FlowTable &table, Ledger ledger, Journal &journal, Hooks hooks)
    : table_(table), ledger_(std::move(ledger)), journal_(journal), hooks_(std::move(hooks)) {
    journal_.recover(ledger_);
    for (Slot slot = table_.next(0); slot != 0; slot = table_.next(slot))
        if (ledger_.of(slot, table_.at(slot)).rtt.samples != 0)
            history(slot).resume(table_.buckets_of(slot));
}

bool Tracker::should_age(const SessionSlots &slots, const Moment &moment) const {
    bool idle = true;
    for (const Slot slot : slots) {
        if (slot == 0)
            continue;
        const flow &record = table_.at(slot);
        if (record.state == FLOW_UNLINKED && record.closed == 0)
            return true; // its ageing was begun and not finished
        idle = idle && moment.now - moment.time_of(record.last_seen) >= policy_.inactive_timeout;
    }
    return idle;
}

std::optional<Nanos> Tracker::sweep(Nanos report_interval) {
    const Nanos now = table_.now().now;
    const Nanos began = journal_.interval_began();
    const Nanos length = began == Nanos(0) || began > now ? Nanos(0) : now - began;
    // Sweeps are a second apart, give or take, so an interval ends at the sweep nearest to its end.
    const bool interval_over = length >= report_interval - std::chrono::milliseconds(500);
    sweep_table(interval_over);
    for (Tracker *secondary : secondaries_)
        secondary->sweep_table(interval_over);
    return interval_over ? std::optional(length) : std::nullopt;
}

void Tracker::sweep_table(bool interval_over) {
    const Viewpoint view = viewpoint();
    const Nanos now = view.moment.now;
    if (const Nanos began = journal_.interval_began(); began == Nanos(0) || began > now)
        journal_.set_interval_began(now);

    std::vector<SessionSlots> ending;
    SessionWalk walk;
    const auto reach = interval_over ? SessionWalk::Reach::histogram : SessionWalk::Reach::state;
    while (const auto slots = walk.next(table_, reach)) {
        if (is_gone(*slots) || should_age(*slots, view.moment))
            ending.push_back(*slots);
        else if (is_closed(table_, *slots) && (interval_over || !any_entry(*slots, &LedgerMarks::counted_as_aged)))
            report(*slots, ReportReason::closed, view);
        else if (interval_over)
            report(*slots, ReportReason::interval, view);
    }
    end(ending, ReportReason::aged);
    if (interval_over)
        journal_.set_interval_began(now);
    give_memory_back();
}

void Tracker::give_memory_back() {
    table_.tidy();
    const Slot highest = table_.highest_slot();
    if (histories_.size() <= highest + 1)
        return;
    histories_.resize(highest + 1);
    ledger_.trim(highest);
}

Record Tracker::begin_record(const SessionSlots &slots, ReportReason reason, const Viewpoint &view) {
    const Nanos now = view.moment.now;
    return {(primary_ != nullptr ? primary_->journal_ : journal_).stream(),
            journal_.totals().records + 1,
            view.wall(now),
            reason,
            identify(slots, view),
            view.wall(now - interval_length(slots, now))};
}

Direction &Tracker::add_changes(Record &record, std::size_t side, const Reading &reading, const Timing &timing,
                                const RttBuckets &samples) {
    Direction &direction = side == 0 ? record.session.s2d : *record.session.d2s;
    set_counters(direction, reading.changes);
    direction.timing = timing;
    direction.rtt_restarted = reading.rtt_restarted;
    if (timing.samples != 0)
        record.rtt_buckets[side] = samples;
    return direction;
}

void Tracker::report(const SessionSlots &slots, ReportReason reason, const Viewpoint &view) {
    ledger_.reserve(std::max(slots[0], slots[1]));
    const bool over = reason != ReportReason::interval;
    const bool newly_over = over && !any_entry(slots, &LedgerMarks::counted_as_aged);
    const Nanos elapsed = interval_length(slots, view.moment.now);

    Record record = begin_record(slots, reason, view);
    Posting posting{slots, {}, journal_.totals()};
    std::array<rtt_extremes, 2> collected{};
    bool changed = false;
    for (std::size_t side = 0; side < slots.size(); side++) {
        const Slot slot = slots[side];
        if (slot == 0)
            continue;
        const Reading reading = read(slot);
        FlowHistory &past = history(slot);
        const RttBuckets samples = past.take_samples(reading);
        const Timing timing = summarise(reading.rtt_changes, samples);
        past.keep_interval(reading, timing, elapsed);
        past.show_latest_interval(add_changes(record, side, reading, timing, samples));
        changed = changed || reading.changed();
        collected[side] = reading.rtt_changes.extremes;
        posting.entries[side] = reading.totals;
        posting.entries[side].marks.counted_as_aged |= over;
        posting.entries[side].marks.finished = over && reason != ReportReason::closed;
        posting.totals.packets += reading.changes.packets;
    }
    if (!changed && !newly_over)
        return;

    if (over)
        mark_as_ended(record.session);
    if (hooks_.on_record)
        hooks_.on_record(record);
    posting.totals.records++;
    posting.totals.aged += newly_over ? 1 : 0;
    journal_.post(ledger_, posting);
    for (std::size_t side = 0; side < slots.size(); side++)
        if (slots[side] != 0)
            table_.reset_extremes(slots[side], collected[side]);
}

// Unlink, wait out running programs, read, report, then free: a packet that arrives meanwhile is either in the last
// record or the first of a new flow.
void Tracker::end(const std::vector<SessionSlots> &sessions, ReportReason reason) {
    if (sessions.empty())
        return;
    const auto first_of = [](const SessionSlots &slots) { return slots[0] != 0 ? slots[0] : slots[1]; };
    std::vector<Slot> flows;
    const auto add_flows = [&](const SessionSlots &slots) {
        std::ranges::remove_copy(slots, std::back_inserter(flows), 0U);
    };
    for (const SessionSlots &slots : sessions)
        if (!is_gone(slots))
            add_flows(slots);
    table_.retire(flows);
    table_.wait_for_programs();

    const Viewpoint view = viewpoint();
    flows.clear();
    for (const SessionSlots &slots : sessions) {
        if (!is_gone(slots)) {
            // It paired or parted just as it was retired. The next sweep finds it as it is now.
            if (session_at(table_, first_of(slots)) != slots)
                continue;
            if (hooks_.on_end) {
                Session session = show(slots, view);
                mark_as_ended(session);
                hooks_.on_end(session);
            }
            report(slots, reason, view);
        }
        add_flows(slots);
    }
    for (const Slot slot : flows)
        history(slot) = {};
    table_.release(flows);
}

void Tracker::end_where(const std::function<bool(const SessionSlots &)> &chosen, ReportReason reason) {
    table_.refresh();
    std::vector<SessionSlots> ending;
    SessionWalk walk;
    while (const auto slots = walk.next(table_))
        if (chosen(*slots))
            ending.push_back(*slots);
    end(ending, reason);
}

void Tracker::end_all(ReportReason reason) {
    end_where([](const SessionSlots &) { return true; }, reason);
}

void Tracker::end_unadmitted() {
    table_.wait_for_programs();
    end_where([this](const SessionSlots &slots) { return !table_.admits(std::max(slots[0], slots[1])); },
              ReportReason::cleared);
}

// NOLINTNEXTLINE(misc-no-recursion): only one level deep
void Tracker::pair_new_flows(Nanos until, const PeerQpOf &peer_qp_of) {
    table_.refresh();
    const Nanos from = std::exchange(offered_until_, until);
    for (Slot slot = table_.next(0); slot != 0; slot = table_.next(slot))
        if (const Nanos created(table_.at(slot).created); from <= created && created < offered_until_)
            if (const auto peer_qp = peer_qp_of(table_.at(slot)))
                table_.pair(slot, *peer_qp);
    for (Tracker *secondary : secondaries_)
        if (!secondary->hooks_.sampling_of)
            secondary->pair_new_flows(until, peer_qp_of);
}

// Each step can be repeated, so a daemon that is killed here leaves its successor to call this again.
void Tracker::move_to(Tracker &successor) {
    table_.wait_for_programs();
    table_.refresh();
    ledger_.reserve(table_.highest_slot());
    for (Slot slot = table_.next(0); slot != 0; slot = table_.next(slot)) {
        const flow &old = table_.at(slot);
        const LedgerEntry entry = ledger_.of(slot, old);
        const Slot moved = old.state == FLOW_LIVE && !entry.marks.finished ? successor.table_.adopt(table_, slot) : 0;
        if (moved == 0)
            continue;
        const Reading reading = read(slot);
        successor.ledger_.reserve(moved);
        if (entry.serial_plus_one != 0)
            successor.ledger_.write(moved, entry);
        successor.history(moved) = std::move(history(slot));

        // The successor reports the rest, so this entry is made to look fully reported.
        Posting posting{{slot, 0}, {reading.totals, {}}, journal_.totals()};
        posting.entries[0].marks.finished = true;
        journal_.post(ledger_, posting);
    }
    std::vector<Slot> finished;
    for (Slot slot = table_.next(0); slot != 0; slot = table_.next(slot))
        if (ledger_.marks_of(slot, table_.at(slot)).finished)
            finished.push_back(slot);
    table_.retire(finished);
    end_all(ReportReason::cleared);
}

void Tracker::add_secondary(Tracker &secondary) {
    if (std::exchange(secondary.primary_, this) == this)
        return;
    secondaries_.push_back(&secondary);
    secondary.hooks_.on_record = [this](const Record &record) { relay(record); };
}

std::vector<FlowTable *> Tracker::counting_tables() {
    std::vector<FlowTable *> tables = {&table_};
    for (Tracker *secondary : secondaries_)
        if (!secondary->hooks_.sampling_of)
            tables.push_back(&secondary->table_);
    return tables;
}

Tracker &Tracker::owner_at(const SessionWalk &walk) {
    return walk.table_number() == 0 ? *this : *secondaries_.at(walk.table_number() - 1);
}

// A secondary's packets stay in its own journal, which ends with the process as its table does.
void Tracker::relay(Record record) {
    const bool is_numbered = !record.session.is_agent_view();
    Posting posting{{}, {}, journal_.totals()};
    record.stream = journal_.stream();
    record.sequence = is_numbered ? ++posting.totals.records : 0;
    if (hooks_.on_record)
        hooks_.on_record(record);
    if (is_numbered)
        journal_.post(ledger_, posting);
}

void Tracker::add_secondaries(Overview &overview) { // NOLINT(misc-no-recursion): only one level deep
    Statistics &total = overview.statistics;
    for (Tracker *secondary : secondaries_) {
        if (secondary->hooks_.holds_agent_views)
            continue;
        const Overview theirs = secondary->overview();
        const Statistics &part = theirs.statistics;
        total.received_packets += part.received_packets;
        total.active += part.active;
        total.aged += part.aged;
        std::ranges::transform(total.not_counted.packets, part.not_counted.packets, total.not_counted.packets,
                               std::plus());
        total.not_counted.duplicate_sightings += part.not_counted.duplicate_sightings;
        if (secondary->hooks_.add_counts)
            secondary->hooks_.add_counts(total);
        std::ranges::copy(theirs.refusals, std::back_inserter(overview.refusals));
    }
}

} // namespace rocetop
