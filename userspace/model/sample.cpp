#include "model/sample.hpp"

#include "model/counters.hpp"

#include <limits>

namespace rocetop {
namespace {

void fill(FlowSample &flow, const Direction &direction, bool loss_analysed, Scope scope) {
    const Counters &counters = direction.counters;
    flow.flow_id = direction.flow_id.value_or(0);
    flow.totals = {.packets = counters.packets,
                   .bytes = counters.bytes,
                   .read_bytes = counters.payload[OPERATION_READ],
                   .send_write_bytes = send_write_bytes(counters),
                   .psns = counters.psns,
                   .resent = counters.retransmitted_packets,
                   .gaps = counters.psn_gaps,
                   .late = counters.late_packets,
                   .ce_packets = counters.ce_packets,
                   .cnps = counters.cnps};
    if (loss_analysed) {
        flow.totals.timeouts = counters.ack_timeouts;
        flow.totals.sequence_naks = counters.naks[NAK_SEQUENCE];
        flow.totals.fatal_naks = total_naks(counters) - counters.naks[NAK_SEQUENCE];
        flow.totals.lost_timeouts = counters.lost_timeouts;
        flow.totals.repeated_answers = counters.repeated_answers;
        flow.totals.rnr_wait_us = counters.rnr_wait_us;
        flow.totals.rnr_naks = counters.rnr_naks;
        const __u64 *commonest = std::max_element(counters.naks + NAK_INVALID_REQUEST, counters.naks + NAK_CODES);
        flow.fatal_code = static_cast<nak_code>(commonest - counters.naks);
    }

    const bool use_interval = scope == Scope::recent && direction.interval.timing.samples != 0;
    const Timing &timing = use_interval ? direction.interval.timing : direction.timing;
    flow.rtt_p50 = static_cast<float>(timing.p50);
    flow.rtt_p99 = static_cast<float>(timing.p99);
    flow.rtt_samples =
        static_cast<std::uint16_t>(std::min<std::uint64_t>(timing.samples, std::numeric_limits<std::uint16_t>::max()));

    flow.knows_psns = !direction.lacks_derived;
    flow.knows_psn_rate = direction.psn_rate.has_value();
    flow.unseen_acknowledged = direction.unseen_acknowledged;
    flow.udp_src_port = direction.udp_src_port;
    flow.dscp = direction.dscp;
    flow.priority = direction.priority;
    if (direction.iwarp) {
        flow.terminate = direction.iwarp->terminate;
        flow.lost_sync = !direction.iwarp->in_sync;
    }
}

Process process_of(const Owner &owner) {
    return {owner.pid, owner.name.empty() ? FixedText<16>() : FixedText<16>(owner.name.text())};
}

} // namespace

Sample sample_of(const Session &session, Scope scope) {
    Sample sample;
    sample.id = session.id;
    sample.created = session.created;
    sample.ends = {
        {{session.src_ip, session.src_qp, session.src_port}, {session.dst_ip, std::nullopt, session.dst_port}}};
    if (session.dst_qp != 0)
        sample.ends[to_client].qp = session.dst_qp;
    sample.processes = {process_of(session.src_owner), process_of(session.dst_owner)};
    sample.encrypted = session.protocol == PROTOCOL_ROCEV2_IPSEC;
    sample.host_only = session.host_only;
    for (const Owner *owner : {&session.dst_owner, &session.src_owner}) {
        if (!owner->job.empty())
            sample.workload = decltype(sample.workload)(owner->job.text());
        else if (!owner->pod.empty())
            sample.workload = decltype(sample.workload)(owner->full_pod_name());
    }
    sample.vlan = session.vlan;
    sample.vni = session.vni;
    sample.service = session.service;
    sample.state = session.state;
    sample.loss_analysed = session.loss_analysed && !sample.encrypted && !sample.is_iwarp();
    if (const auto &sampling = session.sampling)
        sample.hop = {sampling->agent, session.last_seen, sampling->rate, sampling->port_out.value_or(0),
                      sampling->is_agent_view};
    fill(sample.flows[to_server], session.s2d, session.loss_analysed, scope);
    if (session.d2s)
        fill(sample.flows[to_client], *session.d2s, session.loss_analysed, scope);
    return sample;
}

} // namespace rocetop
