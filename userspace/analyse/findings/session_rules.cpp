#include "analyse/findings/stream.hpp"

namespace rocetop {
namespace {

Verdict remote_error(const Stream &s) {
    struct Cause {
        std::string_view name;
        std::string_view advice;
    };
    static constexpr std::array<Cause, NAK_CODES - NAK_INVALID_REQUEST> causes = {{
        {"invalid request", "Check that the QP on {receiver} allows this operation, that its receive buffers are "
                            "long enough, and that both ends agree on the path MTU and on max_rd_atomic."},
        {"remote access", "Check the R_Key, address and length that {sender} used against the memory region on "
                          "{receiver}, its access flags, and whether it was deregistered."},
        {"remote operation", "Read the completion errors and the kernel log on {receiver}: it could not carry out a "
                             "valid request, often for a bad receive work request."},
        {"other", "Read the completion errors and the kernel log on {receiver}."},
    }};
    const std::uint64_t naks = s.reverse.totals.fatal_naks;
    if (naks == 0)
        return {};
    const Cause &cause = causes.at(s.reverse.fatal_code - NAK_INVALID_REQUEST);
    Wording wording = {"{receiver} sent {naks:NAK} with the code \"{code}\", which puts the QP in the error state.",
                       cause.advice};
    const std::uint16_t mtu = s.change.clues[s.way].mtu;
    const std::uint16_t reverse_mtu = s.change.clues[1 - s.way].mtu;
    const bool mtus_differ =
        s.reverse.fatal_code == NAK_INVALID_REQUEST && mtu != 0 && reverse_mtu != 0 && mtu != reverse_mtu;
    if (mtus_differ)
        wording = {"{receiver} sent {naks:NAK} with the code \"{code}\", which puts the QP in the error state. "
                   "{sender} cuts its messages at {path_mtu} bytes, and {receiver} at {reverse_path_mtu}.",
                   "Give both QPs the same path MTU. Programs often take it from their interface, so compare the two "
                   "hosts' MTUs."};
    return Finding{FindingKind::remote_error,
                   Severity::critical,
                   static_cast<double>(naks),
                   s.subject(),
                   wording,
                   {{"naks", number(naks)},
                    {"code", text(cause.name)},
                    {"cause", text(mtus_differ ? "mtus-differ" : "")},
                    {"path_mtu", mtus_differ ? number(mtu) : Value()},
                    {"reverse_path_mtu", mtus_differ ? number(reverse_mtu) : Value()}}};
}

Verdict receiver_not_ready(const Stream &s) {
    // Ten microseconds each, on a busy flow, cost nothing. One wait of the longest kind is 655 ms.
    constexpr std::uint64_t least_wait_us = 1'000;
    constexpr std::uint64_t long_wait_us = 100'000;
    const Retries &retries = s.change.retries[s.way];
    const bool is_fatal = retries.out_of_rnr_retries && s.back.rnr_naks != 0;
    const bool is_frequent = s.back.rnr_naks >= least_rnr_naks &&
                             (s.back.rnr_wait_us >= least_wait_us || percent(s.back.rnr_naks, s.out.packets) >= 1);
    if (!is_fatal && !is_frequent && s.back.rnr_wait_us < long_wait_us &&
        (!retries.rnr_abandoned || retries.out_of_rnr_retries))
        return {};
    const std::uint64_t naks = std::max<std::uint64_t>(s.back.rnr_naks, retries.rnr_naks);
    Wording wording = {"{receiver} had no receive posted, and answered {packets:packet} with {rnr_naks:RNR NAK}, which "
                       "made {sender} wait at least {waited_ms} ms.",
                       "The application on {receiver} is behind, not the network. Have it post receives earlier or "
                       "deepen its receive queue, and check min_rnr_timer, which sets each wait."};
    if (s.out.packets == 0) // its requests are in a flow that is not paired with this one, or in an earlier window
        wording.evidence = "{receiver} had no receive posted, and sent {rnr_naks:RNR NAK}, which made {sender} wait at "
                           "least {waited_ms} ms.";
    if (is_fatal || retries.rnr_abandoned)
        wording = {is_fatal ? "{receiver} had no receive posted, and sent {rnr_naks:RNR NAK}. With an RNR retry count "
                              "of {rnr_retries}, that puts the QP on {sender} in the error state."
                            : "{receiver} had no receive posted, and sent {rnr_naks:RNR NAK}. {sender} never tried "
                              "again: its QP ran out of RNR retries, or was closed.",
                   "Have the application on {receiver} post receives before its peer sends, or set rnr_retry to 7, "
                   "which never gives up."};
    Finding finding(FindingKind::receiver_not_ready, is_fatal ? Severity::critical : Severity::warning,
                    static_cast<double>(s.back.rnr_naks), s.subject(), wording,
                    {{"rnr_naks", number(naks)},
                     {"packets", number(s.out.packets)},
                     {"waited_ms", static_cast<double>(s.back.rnr_wait_us) / 1e3},
                     {"timeouts", s.sample.is_paired() ? number(s.out.timeouts) : Value()},
                     {"rnr_retries", number(retries.limits.rnr_retries)}});
    if (!s.change.has_packets())
        finding.began = finding.ended = s.change.last_seen;
    return finding;
}

Verdict congestion(const Stream &s) {
    if (!is_congested({s.out, s.back}, 0))
        return {};
    return Finding{FindingKind::congestion,
                   Severity::warning,
                   percent(std::max(s.out.ce_packets, s.back.cnps), s.out.packets),
                   s.subject(),
                   {"{ce_packets} of {packets:packet} marked CE ({ce_percent}%), and {cnps:CNP} sent back.",
                    "A queue on the way to {receiver} is filling. Look for other flows on the same links, uneven "
                    "ECMP hashing, and ECN thresholds that are too low."},
                   {{"packets", number(s.out.packets)},
                    {"ce_packets", number(s.out.ce_packets)},
                    {"ce_percent", percent(s.out.ce_packets, s.out.packets)},
                    {"cnps", number(s.back.cnps)},
                    {"udp_src_port", number(s.flow.udp_src_port)}}};
}

Verdict ce_without_cnp(const Stream &s) {
    if (!s.sample.is_paired() || s.sample.encrypted || s.sample.is_iwarp() || s.out.ce_packets < least_marks ||
        s.back.cnps != 0)
        return {};
    return Finding{FindingKind::ce_without_cnp,
                   Severity::warning,
                   static_cast<double>(s.out.ce_packets),
                   s.subject(),
                   {"{ce_packets:packet} marked CE drew no CNP from {receiver}, so {sender} is not told to slow down.",
                    "Enable congestion notification (the DCQCN notification point) for this priority on {receiver}, "
                    "and check that the CNPs' own DSCP is not dropped or routed another way."},
                   {{"ce_packets", number(s.out.ce_packets)}, {"cnps", number(0U)}}};
}

Verdict version_mismatch(const Stream &s) {
    if (s.out.packets == 0 || s.change.clues[s.way].protocol != PROTOCOL_ROCEV1 ||
        s.change.clues[1 - s.way].protocol != PROTOCOL_ROCEV2)
        return {};
    return Finding{FindingKind::version_mismatch,
                   Severity::warning,
                   static_cast<double>(s.out.packets),
                   s.subject(),
                   {"{sender} sends RoCEv1, and {receiver} RoCEv2.",
                    "RoCEv1 crosses no router, and switches neither mark it with ECN nor read its DSCP. Choose a GID "
                    "index of type RoCE v2 on {sender}."},
                   {}};
}

// ACKs may have a class of their own, so a direction with nothing else is judged only if it has no class at all.
Verdict dscp_mismatch(const Stream &s) {
    const auto has_data = [](const Tally &tally) {
        return tally.psns + tally.read_bytes + tally.send_write_bytes != 0;
    };
    const auto differ = [&](const auto &a, const auto &b) {
        return a && b && *a != *b && (has_data(s.out) || *a == 0) && (has_data(s.back) || *b == 0);
    };
    const bool by_dscp = differ(s.flow.dscp, s.reverse.dscp);
    if (s.way != to_server || s.out.packets == 0 || !(by_dscp || differ(s.flow.priority, s.reverse.priority)))
        return {};
    return Finding{FindingKind::dscp_mismatch,
                   has_data(s.out) && has_data(s.back) ? Severity::warning : Severity::notice,
                   static_cast<double>(s.out.packets),
                   s.subject(),
                   {by_dscp ? "Packets from {sender} carry DSCP {dscp}, but those from {receiver} DSCP {reverse_dscp}."
                            : "Packets from {sender} carry VLAN priority {priority}, but those from {receiver} "
                              "priority {reverse_priority}.",
                    "One direction is probably outside the lossless class. Set the same traffic class on both hosts, "
                    "and check that no switch rewrites it."},
                   {{"dscp", number(s.flow.dscp)},
                    {"reverse_dscp", number(s.reverse.dscp)},
                    {"priority", number(s.flow.priority)},
                    {"reverse_priority", number(s.reverse.priority)}}};
}

Verdict capture_loss(const Stream &s) {
    if (s.flow.unseen_acknowledged == 0 || s.out.gaps == 0)
        return {};
    return Finding{FindingKind::capture_loss,
                   Severity::notice,
                   static_cast<double>(s.out.gaps),
                   s.subject(),
                   {"{receiver} acknowledged at least {unseen_packets:packet} that never passed here, with "
                    "{psn_gaps:PSN gap}.",
                    "The network delivered them, so the counts here are too low. Check the mirror port or the "
                    "capture for drops, and whether some packets take another path."},
                   {{"unseen_packets", number(s.flow.unseen_acknowledged)}, {"psn_gaps", number(s.out.gaps)}}};
}

void apply_rules(std::initializer_list<Verdict (*)(const Stream &)> rules, const Change &change,
                 const Activity &activity, std::vector<Finding> &findings) {
    for (const std::size_t way : {to_server, to_client}) {
        const Stream stream(change, activity, way);
        for (const auto rule : rules)
            if (Verdict finding = rule(stream))
                findings.push_back(std::move(*finding));
    }
}

} // namespace

Change::Change(const Record &record)
    : sample(sample_of(record.session, Scope::whole)), stream(record.stream), time(record.time),
      seconds(in_seconds(record.time - record.began)), began(std::min(record.began, record.time)),
      ended(std::clamp(record.session.last_seen, began, record.time)), is_last(record.reason != ReportReason::interval),
      last_seen(record.session.last_seen) {
    for (const std::size_t way : {to_server, to_client}) {
        if (const Direction *direction = record.session.direction(way)) {
            retries[way] = direction->retries;
            clues[way] = direction->clues;
        }
    }
}

bool is_congested(const Activity &activity, std::size_t way) {
    const std::uint64_t marks = std::max(activity[way].ce_packets, activity[1 - way].cnps);
    return marks >= least_marks && percent(marks, activity[way].packets) >= least_marked_percent;
}

void examine_session(const Change &change, std::vector<Finding> &findings) {
    const Activity activity = change.activity();
    if (change.sample.is_paired())
        apply_rules({packet_loss}, change, activity, findings);
    apply_rules({receiver_not_ready}, change, activity, findings);
    if (!change.has_packets())
        return;
    apply_rules(
        {remote_error, congestion, ce_without_cnp, version_mismatch, dscp_mismatch, needless_resends, capture_loss},
        change, activity, findings);
    if (change.sample.is_iwarp())
        examine_iwarp(change.sample, activity, findings);
}

bool has_faint_signs(const Activity &activity) {
    return std::ranges::any_of(activity, [](const Tally &tally) {
        const std::uint64_t marks = std::max(tally.ce_packets, tally.cnps);
        return tally.rnr_naks != 0 || (marks != 0 && marks < least_marks);
    });
}

void examine_faint_signs(const Change &change, const Activity &activity, std::vector<Finding> &findings) {
    apply_rules({receiver_not_ready, congestion, ce_without_cnp}, change, activity, findings);
}

} // namespace rocetop
