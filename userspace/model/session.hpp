// A session as everything downstream sees it. These types are trivially copyable: they cross the control socket and
// the report spool as they are.
#pragma once

#include "base/address.hpp"
#include "base/fixed_text.hpp"
#include "base/time.hpp"
#include "model/counters.hpp"
#include "model/iwarp.hpp"
#include "model/observer_list.hpp"
#include "model/retries.hpp"

#include <rocetop/flow.h>

#include <array>
#include <cstdint>
#include <optional>

namespace rocetop {

// Who made a queue pair. Its texts are whatever the process chose.
struct Owner {
    std::uint32_t pid = 0; // 0 for the kernel, and for a process outside our PID namespace
    bool is_kernel = false;
    FixedText<27> name;    // a process's command, or a kernel module
    FixedText<208> cgroup; // fits a Kubernetes container's; a longer one loses its start

    // What the cgroup's path says, and for a pod the names of the kubelet's log folders.
    FixedText<24> job = {}; // of Slurm
    FixedText<64> pod = {};
    FixedText<64> pod_namespace = {};

    bool is_known() const { return pid != 0 || is_kernel; }
    // NAMESPACE/POD, or only the UID of a pod whose names are not known. Empty outside a pod.
    std::string full_pod_name() const {
        return std::string(pod_namespace.text()).append(pod_namespace.empty() ? "" : "/").append(pod.text());
    }
    bool operator==(const Owner &) const = default;
};

// In microseconds.
struct Timing {
    std::uint64_t samples = 0; // with none, the five figures below mean nothing
    double min = 0;
    double mean = 0;
    double p50 = 0;
    double p99 = 0;
    double max = 0;
    std::optional<double> max_wait;
};

// What one direction did in the latest report interval; until its first one ends, since it began.
struct Interval {
    double seconds = 0;
    std::uint64_t packets = 0;
    std::uint64_t bytes = 0;
    std::uint64_t retransmitted_packets = 0;
    std::uint64_t naks = 0;
    std::uint64_t rnr_naks = 0;
    std::uint64_t ce_packets = 0;
    std::uint64_t cnps = 0;
    Timing timing;
};

// What a direction's packets show of the cause, should it fail. Only findings read these.
struct Clues {
    flow_protocol protocol = PROTOCOL_NONE;
    std::uint16_t mtu = 0; // at which it cuts its messages; 0 if that is not known
    bool to_own_mac = false;
    bool began_with_wrong_icrc = false;
};

struct Direction {
    std::optional<std::uint64_t> flow_id; // none for a client known only from CM
    Counters counters{};
    bool lacks_derived = false; // an older release stored it, or the host could not tell
    Timing timing;
    Interval interval;
    std::optional<double> read_rate; // payload bytes a second
    std::optional<double> send_write_rate;
    std::optional<double> psn_rate;

    std::optional<std::uint16_t> udp_src_port;
    std::optional<std::uint8_t> dscp;
    std::optional<std::uint8_t> priority;
    InterfaceName interface_in;
    InterfaceName interface_out;

    Retries retries;
    Clues clues;
    // Recent PSNs that the receiver acknowledged though they were never seen here.
    std::uint16_t unseen_acknowledged = 0;

    // In a record: the RTT samples of earlier records were of a wrong pairing, and are withdrawn.
    bool rtt_restarted = false;
    // Of a session that only the host shows: the next PSN of the sender's QP, and of the receiver's, if it is local.
    std::optional<std::uint32_t> sender_psn;
    std::optional<std::uint32_t> receiver_psn;
    std::optional<WallTime> sender_qp_ended;
    std::optional<IwarpDirection> iwarp;
};

// Where the figures of an estimated flow come from.
struct Sampling {
    Address agent;
    std::uint64_t samples = 0;            // over the flow's life
    std::uint32_t rate = 0;               // one packet in so many
    std::optional<std::uint32_t> port_in; // the switch's ifIndex
    std::optional<std::uint32_t> port_out;
    // What one agent saw of a flow that is listed in its own right too. No total may include it.
    bool is_agent_view = false;
};

// S2D and D2S, as places in an array with an element for each direction.
constexpr std::size_t to_server = 0;
constexpr std::size_t to_client = 1;

enum class SessionState : std::uint8_t { active, closed, aged };

struct Session {
    std::uint64_t id = 0; // the flow_id of its first direction that has one
    flow_protocol protocol = PROTOCOL_NONE;
    transport_service service = SERVICE_NONE;
    SessionState state = SessionState::active;
    enum paired_by paired_by = PAIRED_BY_NONE;
    bool loss_analysed = true; // if not, NAKs and ACK timeouts are shown as unknown
    WallTime created;
    WallTime last_seen;

    Address src_ip;
    Address dst_ip;
    std::optional<std::uint32_t> src_qp;
    std::uint32_t dst_qp = 0;
    std::optional<std::uint16_t> vlan;
    std::optional<std::uint32_t> vni;
    std::optional<std::uint16_t> service_port;
    std::optional<std::uint16_t> path_mtu;

    // iWARP has TCP ports, and no QPs on the wire.
    std::optional<std::uint16_t> src_port;
    std::optional<std::uint16_t> dst_port;
    std::optional<std::uint8_t> mpa_revision;
    std::optional<bool> mpa_crc;

    // Of the ends that are on this host.
    Owner src_owner;
    Owner dst_owner;
    bool qp_failed = false;
    bool seen_by_host = false; // which has a QP of it
    bool host_only = false;    // so nothing is known of its packets

    std::optional<Sampling> sampling; // none if every packet was counted
    // Set if this is no session, but the history's total of many. It counts those of them that have ended.
    std::optional<std::uint32_t> summed_sessions;
    ObserverList observers; // from the client to the server; empty unless several are read

    Direction s2d;
    std::optional<Direction> d2s;

    // Null if it lacks that one.
    const Direction *direction(std::size_t way) const { return way == to_server ? &s2d : d2s ? &*d2s : nullptr; }
    bool is_agent_view() const { return sampling && sampling->is_agent_view; }
};

enum class ReportReason : std::uint8_t { interval, closed, aged, cleared, shutdown };

// How many RTT samples fell into each of the datapath's buckets.
using RttBuckets = std::array<std::uint32_t, RTT_BUCKETS>;

// A session whose counters and timing are the changes since its last record.
struct Record {
    std::uint64_t stream = 0; // the same until the daemon is shut down
    std::uint64_t sequence = 0;
    WallTime time;
    ReportReason reason = ReportReason::interval;
    Session session;
    WallTime began = {}; // when the changes began, which is the end of the last interval or the start of the session
    std::array<RttBuckets, 2> rtt_buckets{}; // of s2d, then d2s
};

// Empty members admit any owner.
struct OwnerFilter {
    std::optional<std::uint32_t> pid = {};
    std::string command = {};
    std::string job = {};
    std::string pod = {};
    std::string pod_namespace = {};

    bool admits(const Owner &owner) const {
        const auto fits = [](std::string_view wanted, const auto &name) {
            return wanted.empty() || wanted.substr(0, name.capacity) == name.text();
        };
        return (!pid || pid == owner.pid) && fits(command, owner.name) && fits(job, owner.job) &&
               fits(pod, owner.pod) && fits(pod_namespace, owner.pod_namespace);
    }
};

// Which sessions a query is about. The default is all.
struct Selection {
    Prefix source = {};
    Prefix destination = {};
    std::optional<std::uint32_t> qp = {}; // at either end
    std::optional<std::uint16_t> vlan = {};
    std::optional<std::uint32_t> vni = {};
    bool by_agent = false;  // what each sFlow agent saw, in place of the sessions
    OwnerFilter owner = {}; // of either end

    bool contains(const Session &session) const {
        if (session.is_agent_view() != by_agent ||
            !(owner.admits(session.src_owner) || owner.admits(session.dst_owner)))
            return false;
        return (!qp || session.dst_qp == qp || session.src_qp == qp) && (!vlan || session.vlan == vlan) &&
               (!vni || session.vni == vni) && source.contains(session.src_ip) && destination.contains(session.dst_ip);
    }
};

} // namespace rocetop
