// The Tracker's answers: sessions and statistics as they stand.
#include "collect/table/tracker.hpp"
#include "model/counters.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace rocetop {
namespace {

std::vector<PauseCount> list_pauses(const FlowTable &table, const Viewpoint &view) {
    auto points = table.read_pauses();
    std::ranges::sort(points, {}, [](const auto &entry) { return entry.first; });
    std::vector<PauseCount> list;
    for (const auto &[point, counts] : points) {
        const InterfaceName name =
            point_ifindex(point) != 0 ? view.name_interface(point_ifindex(point)) : InterfaceName();
        for (std::uint8_t kind = 0; kind < PAUSE_CLASSES; kind++)
            if (counts.frames[kind] != 0)
                list.push_back({name, (point & POINT_EGRESS) != 0,
                                kind != PAUSE_LINK ? std::optional(kind) : std::nullopt, counts.frames[kind],
                                counts.quanta[kind], counts.paused_ns[kind] / 1000});
    }
    return list;
}

std::vector<Refusal> list_refusals(const FlowTable &table, const Viewpoint &view) {
    std::vector<Refusal> list;
    for (const auto &[key, refused] : table.read_refusals())
        list.push_back({static_cast<refusal_kind>(key.src_qp), std::bit_cast<Address>(key.src),
                        std::bit_cast<Address>(key.dst), unless_zero(key.vlan),
                        unless_zero(static_cast<std::uint16_t>(key.dst_qp)), static_cast<std::uint16_t>(refused.reason),
                        refused.count, view.wall(Nanos(refused.last_seen)), key.protocol == PROTOCOL_IWARP,
                        std::bit_cast<Address>(refused.reporter), refused.switch_port});
    return list;
}

} // namespace

Viewpoint Tracker::viewpoint() {
    table_.refresh();
    return {table_.now(), (primary_ != nullptr ? primary_->journal_ : journal_).wall_offset(), hooks_.name_interface};
}

FlowHistory &Tracker::history(Slot slot) {
    if (slot >= histories_.size())
        histories_.resize(slot + 1);
    FlowHistory &past = histories_[slot];
    past.follow(table_.at(slot));
    return past;
}

bool Tracker::any_entry(const SessionSlots &slots, bool LedgerMarks::*flag) const {
    return std::ranges::any_of(slots,
                               [&](Slot slot) { return slot != 0 && ledger_.marks_of(slot, table_.at(slot)).*flag; });
}

// Whether its slots are all that is left of it. Only a flow that is out of the index can be, which saves looking.
bool Tracker::is_gone(const SessionSlots &slots) const {
    return std::ranges::all_of(slots, [&](Slot slot) {
        const flow &record = table_.at(slot);
        return slot == 0 || record.state == FLOW_DISCARDED ||
               (record.state == FLOW_UNLINKED && ledger_.marks_of(slot, record).finished);
    });
}

Nanos Tracker::interval_length(const SessionSlots &slots, Nanos now) {
    Nanos created = now;
    for (const Slot slot : slots)
        if (slot != 0)
            created = std::min(created, Nanos(table_.at(slot).created));
    return now - std::max(created, journal_.interval_began());
}

Session Tracker::identify(const SessionSlots &slots, const Viewpoint &view) const {
    Session session = describe(table_, slots, view);
    session.loss_analysed = policy_.loss_analysis && (table_.at(std::max(slots[0], slots[1])).flags & FLOW_SINGLE) == 0;
    if (hooks_.sampling_of)
        session.sampling = hooks_.sampling_of(slots[0]);
    if (hooks_.name_owners)
        hooks_.name_owners(session);
    session.s2d.retries.judge();
    if (session.d2s)
        session.d2s->retries.judge();
    return session;
}

Session Tracker::show(const SessionSlots &slots, const Viewpoint &view, Depth depth) {
    Session session = identify(slots, view);
    const Nanos elapsed = interval_length(slots, view.moment.now);
    for (const Slot slot : slots) {
        if (slot == 0)
            continue;
        Direction &direction = slot == slots[0] ? session.s2d : *session.d2s;
        const FlowHistory &past = history(slot);
        if (depth == Depth::brief && past.suffices_for(table_.at(slot))) {
            set_counters(direction, {counters_of(table_.at(slot)), {}});
            past.show_latest_interval(direction);
            continue;
        }
        const Reading reading = read(slot);
        set_counters(direction, reading.counters());
        direction.timing = past.lifetime_timing(reading);
        past.show_interval(direction, reading, elapsed);
    }
    return session;
}

Record Tracker::peek(const SessionSlots &slots, const Viewpoint &view) {
    Record record = begin_record(slots, ReportReason::interval, view);
    for (std::size_t side = 0; side < slots.size(); side++) {
        if (slots[side] == 0)
            continue;
        const Reading reading = read(slots[side]);
        const FlowHistory &past = history(slots[side]);
        const RttBuckets samples = past.new_samples(reading);
        past.show_interval(add_changes(record, side, reading, summarise(reading.rtt_changes, samples), samples),
                           reading, record.time - record.began);
    }
    return record;
}

bool Tracker::walk_on(SessionWalk &walk, std::size_t most, SessionWalk::Reach reach, const SlotVisitor &visitor) {
    for (; walk.table_number() <= secondaries_.size(); walk.go_to_next_table()) {
        Tracker &owner = owner_at(walk);
        if (owner.hooks_.holds_agent_views && !walk.with_agent_views())
            continue;
        const Viewpoint view = owner.viewpoint();
        for (;; most--) {
            if (most == 0)
                return true;
            const auto slots = walk.next(owner.table_, reach);
            if (!slots)
                break;
            if (!owner.is_gone(*slots))
                visitor(owner, *slots, view);
        }
    }
    return false;
}

bool Tracker::visit(SessionWalk &walk, std::size_t most,
                    const std::function<void(const Session &, SessionSlots)> &visitor, Depth depth) {
    return walk_on(walk, most, depth == Depth::full ? SessionWalk::Reach::histogram : SessionWalk::Reach::counters,
                   [&](Tracker &owner, const SessionSlots &slots, const Viewpoint &view) {
                       visitor(owner.show(slots, view, depth), slots);
                   });
}

bool Tracker::visit_changes(SessionWalk &walk, std::size_t most, const std::function<void(const Record &)> &visitor,
                            bool with_unchanged) {
    return walk_on(walk, most, SessionWalk::Reach::counters,
                   [&](Tracker &owner, const SessionSlots &slots, const Viewpoint &view) {
                       const auto has_changed = [&](Slot slot) {
                           const flow &live = owner.table_.at(slot);
                           // Time alone can make a stall of a wait, or a loss of a timeout.
                           return slot != 0 &&
                                  ((live.flags & FLOW_TROUBLED) != 0 ||
                                   total_of(&live, COUNTER_PACKETS) != owner.ledger_.packets_of(slot, live));
                       };
                       if (with_unchanged || std::ranges::any_of(slots, has_changed))
                           visitor(owner.peek(slots, view));
                   });
}

WallTime Tracker::now() {
    const Viewpoint view = viewpoint();
    return view.wall(view.moment.now);
}

std::vector<PauseCount> Tracker::pauses() {
    std::vector<PauseCount> all = list_pauses(table_, viewpoint());
    for (Tracker *secondary : secondaries_)
        std::ranges::copy(list_pauses(secondary->table_, secondary->viewpoint()), std::back_inserter(all));
    return all;
}

StorageReading Tracker::storage(Look look) {
    StorageReading reading;
    read_storage(table_, viewpoint(), look, reading);
    for (Tracker *secondary : secondaries_)
        read_storage(secondary->table_, secondary->viewpoint(), look, reading);
    return reading;
}

std::vector<KeptFrame> Tracker::kept_frames(Look look) {
    std::vector<KeptFrame> frames;
    read_kept_frames(table_, viewpoint(), look, frames);
    for (Tracker *secondary : secondaries_)
        read_kept_frames(secondary->table_, secondary->viewpoint(), look, frames);
    return frames;
}

Histogram Tracker::histogram(Slot slot) {
    return history(slot).lifetime_histogram(table_.buckets_of(slot));
}

Totals Tracker::totals_now(std::uint64_t &active) {
    Totals totals = journal_.totals();
    SessionWalk walk;
    while (const auto slots = walk.next(table_)) {
        if (is_gone(*slots))
            continue;
        for (const Slot slot : *slots)
            if (slot != 0)
                totals.packets +=
                    total_of(&table_.at(slot), COUNTER_PACKETS) - ledger_.packets_of(slot, table_.at(slot));
        if (!is_closed(table_, *slots))
            active++;
        else if (!any_entry(*slots, &LedgerMarks::counted_as_aged))
            totals.aged++;
    }
    return totals;
}

Overview Tracker::overview() { // NOLINT(misc-no-recursion): only one level deep
    const Viewpoint view = viewpoint();
    const Baseline &baseline = journal_.baseline();
    Statistics statistics;
    const Totals totals = totals_now(statistics.active);
    statistics.mode = policy_.mode;
    statistics.time = view.wall(view.moment.now);
    statistics.last_reset = baseline.time;
    statistics.aged = totals.aged - baseline.totals.aged;
    statistics.reported = totals.records - baseline.totals.records;

    auto &strays = statistics.not_counted.packets;
    const not_counted since_load = table_.read_not_counted();
    std::ranges::transform(since_load.packets, baseline.not_counted.packets, strays, std::minus());
    statistics.not_counted.duplicate_sightings =
        since_load.duplicate_sightings - baseline.not_counted.duplicate_sightings;
    statistics.received_packets =
        std::accumulate(std::begin(strays), std::end(strays), totals.packets - baseline.totals.packets);
    Overview result = {statistics, pauses(), list_refusals(table_, view)};
    if (hooks_.add_counts)
        hooks_.add_counts(result.statistics);
    add_secondaries(result);
    if (hooks_.count_others && primary_ == nullptr)
        hooks_.count_others(result.statistics);
    return result;
}

void Tracker::reset_statistics() { // NOLINT(misc-no-recursion): only one level deep
    const Viewpoint view = viewpoint();
    std::uint64_t active = 0;
    journal_.set_baseline({view.wall(view.moment.now), totals_now(active), table_.read_not_counted()});
    table_.clear_pauses();
    if (hooks_.reset_counts)
        hooks_.reset_counts();
    for (Tracker *secondary : secondaries_)
        secondary->reset_statistics();
}

} // namespace rocetop
