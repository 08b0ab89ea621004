#include "export/history/rollup_rules.hpp"

#include "analyse/findings/finding_log.hpp"
#include "model/session_columns.hpp"
#include "source/session_sums.hpp"

#include <fmt/core.h>

namespace rocetop {
namespace {

// The ids of totals are above those of every table of flows.
constexpr std::uint64_t first_total_id = 8'000'000'000'000'000;
constexpr std::uint64_t total_ids = 1ULL << 48;

// The least trouble that keeps a row its own.
int least_kept(Grain grain) {
    if (grain == Grain::overall)
        return static_cast<int>(Trouble::failed) + 1;
    return static_cast<int>(grain == Grain::troubled ? Trouble::slowed : Trouble::failed);
}

Grouping own_or_total(std::string_view own_key, std::string_view total_key, const std::string &is_folded) {
    return {fmt::format("iif({}, json_array({}), json_array({}))", is_folded, total_key, own_key), is_folded};
}

// A session that had trouble in any period is kept in all, so that it stays whole. Sessions are in one total only if
// the same figures are known of them.
Grouping group_sessions(Grain grain) {
    constexpr std::string_view flows = "stream, id, s2d_flow_id, d2s_flow_id";
    if (grain == Grain::all)
        return {fmt::format("json_array({})", flows)};
    std::string total =
        "stream, protocol, service, seen_by, s2d_flow_id IS NULL, d2s_flow_id IS NULL, s2d_naks IS NULL, "
        "s2d_psns IS NULL, d2s_psns IS NULL, src_command, src_kernel_owner, dst_command, dst_kernel_owner";
    if (grain < Grain::failed_and_overall)
        total += ", src_ip, dst_ip, vlan, vni, src_pid, src_cgroup, dst_pid, dst_cgroup";
    return own_or_total(flows, total,
                        fmt::format("NOT EXISTS (SELECT 1 FROM {} AS any_period WHERE any_period.stream = r.stream AND "
                                    "any_period.id = r.id AND any_period.trouble > 0 AND any_period.trouble >= {})",
                                    rollups_of(session_table), least_kept(grain)));
}

void fold_session(Record &record, Grain grain, std::uint64_t hash_of_key) {
    Session &session = record.session;
    const bool has_ended = std::exchange(record.reason, ReportReason::interval) != ReportReason::interval;
    session.summed_sessions = session.summed_sessions.value_or(has_ended ? 1 : 0);
    session.id = first_total_id + 2 * (hash_of_key % total_ids);
    session.state = SessionState::aged;
    session.paired_by = PAIRED_BY_NONE;
    session.dst_qp = 0;
    session.src_qp.reset();
    session.src_port = session.dst_port = session.service_port = session.path_mtu = std::nullopt;
    for (Direction *direction : {&session.s2d, session.d2s ? &*session.d2s : nullptr}) {
        if (direction == nullptr || !direction->flow_id)
            continue;
        direction->flow_id = session.id + (direction == &session.s2d ? 0 : 1);
        direction->udp_src_port.reset();
        direction->dscp = direction->priority = std::nullopt;
        direction->rtt_restarted = false;
        direction->sender_psn = direction->receiver_psn = std::nullopt;
        direction->sender_qp_ended.reset();
    }
    if (grain < Grain::failed_and_overall)
        return;
    session.src_ip = session.dst_ip = Address();
    session.vlan.reset();
    session.vni.reset();
    for (Owner *owner : {&session.src_owner, &session.dst_owner})
        *owner = {0, owner->is_kernel, owner->name, {}};
}

// `sum` is the later record, and becomes the sum.
void add_direction(const Direction &earlier, const RttBuckets &earlier_buckets, Direction &sum, RttBuckets &buckets) {
    add_counts(earlier, sum);
    if (sum.rtt_restarted)
        return;
    sum.rtt_restarted = earlier.rtt_restarted;
    add_timing(sum.timing, earlier.timing);
    std::ranges::transform(buckets, earlier_buckets, buckets.begin(), std::plus());
    Histogram histogram;
    std::ranges::copy(buckets, histogram.begin());
    set_percentiles_if_known(sum.timing, histogram);
}

bool add_record(Record &sum, const Record &later) {
    Record next = later;
    bool has_traffic = false;
    for (const std::size_t way : {to_server, to_client}) {
        const Direction *before = sum.session.direction(way);
        const Direction *after = later.session.direction(way);
        if (before == nullptr || after == nullptr)
            continue;
        if (before->timing.samples + after->timing.samples > UINT32_MAX)
            return false; // a bucket might not hold them
        has_traffic |= after->counters.packets + after->counters.psns != 0;
        add_direction(*before, sum.rtt_buckets[way], way == to_server ? next.session.s2d : *next.session.d2s,
                      next.rtt_buckets[way]);
    }
    keep_owners(sum.session, next.session);
    add_total(sum.session, next.session);
    // The silence before a session aged would only thin its rates out.
    next.began = has_traffic ? std::min(sum.began, later.began) : later.time - (sum.time - sum.began);
    next.session.s2d.interval.seconds = in_seconds(next.time - next.began);
    if (next.session.d2s)
        next.session.d2s->interval.seconds = next.session.s2d.interval.seconds;
    sum = next;
    return true;
}

// At least as fine as a FindingLog tells faults apart.
Grouping group_findings_by(Grain grain) {
    constexpr std::string_view fault = "kind, subject, stream, session_id, direction, iif(session_id IS NULL AND "
                                       "json_valid(figures), json_extract(figures, '$.direction', '$.service_port', "
                                       "'$.call', '$.cause'), NULL)";
    if (grain == Grain::all)
        return {fmt::format("json_array({})", fault)};
    return own_or_total(fault, grain < Grain::failed_and_overall ? "kind, sender_ip, receiver_ip" : "kind",
                        fmt::format("trouble < {}", least_kept(grain)));
}

// Findings that are not about one session are few, and are kept as long as failures.
Trouble trouble_of_finding(const Finding &finding) {
    if (finding.severity < Severity::warning)
        return Trouble::none;
    const bool is_failure = finding.is(FindingKind::stalled) || finding.is(FindingKind::remote_error) ||
                            finding.is(FindingKind::terminate) ||
                            (finding.is(FindingKind::receiver_not_ready) && finding.severity == Severity::critical);
    return is_failure || !finding.subject.session_id ? Trouble::failed : Trouble::slowed;
}

bool add_finding(Finding &sum, const Finding &later) {
    constexpr std::string_view stands_for_others =
        " It is the worst of several findings that the history keeps as one, and its times cover them all.";
    const bool is_of_several = sum.title != later.title || sum.evidence.ends_with(stands_for_others) ||
                               later.evidence.ends_with(stands_for_others);
    const std::uint64_t longest = std::max(sum.intervals, later.intervals);
    if (is_as_bad(later, sum)) {
        const Finding earlier = std::exchange(sum, later);
        add_times(sum, earlier);
    } else {
        add_times(sum, later);
    }
    if (is_of_several) {
        sum.intervals = longest;
        sum.evidence += sum.evidence.ends_with(stands_for_others) ? "" : stands_for_others;
    }
    return true;
}

} // namespace

RollupRules<Record> session_rollup_rules() {
    return {.table = session_table,
            .percent = 40,
            .columns = rolled_up_record_columns(),
            .grouping = group_sessions,
            .add = add_record,
            .blank = blank_stored_record(),
            .complete = complete_stored_record,
            .trouble =
                [](const Record &record) {
                    return record.session.summed_sessions ? Trouble::none : trouble_in(record.session);
                },
            .fold = fold_session,
            .index = "(stream, id, trouble) WHERE trouble > 0"};
}

RollupRules<Finding> finding_rollup_rules() {
    return {.table = finding_table,
            .percent = 18,
            .columns = all_finding_columns(),
            .grouping = group_findings_by,
            .add = add_finding,
            .complete = complete_stored_finding,
            .trouble = trouble_of_finding};
}

RollupRules<Dated<Port>> port_rollup_rules() {
    return {port_table, 3, stored_port_columns(), [](Grain) { return Grouping{"json_array(device, port)"}; },
            [](Dated<Port> &sum, const Dated<Port> &later) {
                sum = {later.time, combine(sum.row, later.row)};
                return true;
            }};
}

RollupRules<StorageRecord> storage_rollup_rules() {
    return {storage_table, 5, stored_storage_columns(),
            [](Grain) { return Grouping{"json_array(protocol, client_ip, server_ip, vlan, vni, operation)"}; },
            [](StorageRecord &sum, const StorageRecord &later) {
                sum.add(later);
                return true;
            }};
}

// A gap between two windows is a blind spot, so it must stay.
RollupRules<Window> window_rollup_rules() {
    return {window_table, 2, stored_window_columns(), [](Grain) { return Grouping{"''"}; },
            [](Window &sum, const Window &later) {
                if (std::chrono::abs(later.began - sum.ended) > std::chrono::seconds(1))
                    return false;
                sum.statistics = sum.statistics + later.statistics;
                sum.ended = later.ended;
                return true;
            }};
}

RollupRules<PauseSlice> pause_rollup_rules() {
    return {pause_table, 2, stored_pause_columns(),
            [](Grain) { return Grouping{"json_array(interface, direction, priority)"}; },
            [](PauseSlice &sum, const PauseSlice &later) {
                std::vector<PauseCount> totals = {sum.count};
                add_pauses(totals, later.count);
                if (totals.size() == 1)
                    sum = {sum.began, later.ended, totals.front()};
                return totals.size() == 1;
            }};
}

} // namespace rocetop
