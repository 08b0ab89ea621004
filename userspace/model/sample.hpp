// What findings and the live view need of a session. It is a third of a Session, since every one crosses the control
// socket at each refresh.
#pragma once

#include "model/session.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

namespace rocetop {

template <typename Number>
struct Counts {
    Number packets{}, bytes{}, read_bytes{}, send_write_bytes{}, psns{};
    Number resent{}, gaps{}, late{}, timeouts{}, lost_timeouts{}, repeated_answers{};
    Number sequence_naks{}, fatal_naks{}, rnr_naks{}, rnr_wait_us{}, ce_packets{}, cnps{};

    Number naks() const { return sequence_naks + fatal_naks; }
    auto words() const { return std::bit_cast<std::array<Number, sizeof(Counts) / sizeof(Number)>>(*this); }
};

// Applies `operation` to each pair of like counts.
template <typename Result, typename A, typename B, typename Operation>
Counts<Result> zip(const Counts<A> &a, const Counts<B> &b, Operation operation) {
    auto result = Counts<Result>().words();
    std::ranges::transform(a.words(), b.words(), result.begin(), operation);
    return std::bit_cast<Counts<Result>>(result);
}

using Tally = Counts<std::uint64_t>;

struct FlowSample {
    std::uint64_t flow_id = 0; // 0 if this direction has not been seen
    Tally totals;
    float rtt_p50 = 0; // in microseconds
    float rtt_p99 = 0;
    std::uint16_t rtt_samples = 0; // stops at its maximum
    std::uint16_t unseen_acknowledged = 0;
    std::optional<std::uint16_t> udp_src_port;
    std::optional<std::uint8_t> dscp;
    std::optional<std::uint8_t> priority;
    std::optional<TerminateCause> terminate;
    bool knows_psns = false; // in all
    bool knows_psn_rate = false;
    bool lost_sync = false;          // and has not found it again
    nak_code fatal_code = NAK_OTHER; // the commonest of totals.fatal_naks
};

struct Endpoint {
    Address ip;
    std::optional<std::uint32_t> qp;
    std::optional<std::uint16_t> port = {}; // iWARP's
};

// The owner of an end that is on this host. A kernel module has a name and no PID.
struct Process {
    std::uint32_t pid = 0;
    FixedText<16> name;

    bool operator==(const Process &) const = default;
};

// The switch whose samples a flow is estimated from.
struct Hop {
    Address agent;
    WallTime last_seen;
    std::uint32_t rate = 0;
    std::uint32_t port_out = 0; // 0 if unknown
    bool is_agent_view = false;
};

// What span of time findings and round-trip times are about.
enum class Scope : std::uint8_t { recent, whole };

struct Sample {
    std::uint64_t id = 0;
    WallTime created;
    std::array<Endpoint, 2> ends; // the sender of each direction: the client, then the server
    std::array<Process, 2> processes;
    std::optional<std::uint16_t> vlan;
    std::optional<std::uint32_t> vni;
    transport_service service = SERVICE_NONE;
    SessionState state = SessionState::active;
    bool loss_analysed = true; // if not, NAKs and timeouts are 0 here
    bool encrypted = false;
    bool host_only = false;  // then only its PSNs are counted
    FixedText<128> workload; // the Slurm job, or NAMESPACE/POD, of the first end that has one
    std::optional<Hop> hop;
    std::array<FlowSample, 2> flows;

    bool is_agent_view() const { return hop && hop->is_agent_view; }
    bool is_iwarp() const { return ends[to_server].port.has_value(); }
    bool is_paired() const { return flows[to_server].flow_id != 0 && flows[to_client].flow_id != 0; }
};

// Recent round-trip times are the latest report interval's, if it had any.
Sample sample_of(const Session &session, Scope scope);

} // namespace rocetop
