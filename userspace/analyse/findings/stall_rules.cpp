// The finding for a stalled session, with its cause where the wire shows one.
#include "analyse/findings/rules.hpp"

namespace rocetop {
namespace {

struct Cause {
    std::string_view name; // empty if the wire shows none
    Wording wording;
};

bool is_link_local(const Address &address) {
    return address.bytes[0] == 0xfe && (address.bytes[1] & 0xc0) == 0x80;
}

bool carries_as_large(const StallContext &context, const StuckRequest &stuck) {
    return context.others_packet_bytes >= stuck.packet_bytes * 9U / 10;
}

Cause cause_by_icmp(refusal_kind kind) {
    if (kind == REFUSAL_TOO_BIG)
        return {"too-big",
                {"The router {router} says that the packets are too big for its MTU of {router_mtu}.",
                 "Raise the MTU of the link behind that router, or lower the QPs' path MTU. RoCE cannot be fragmented, "
                 "and takes no notice of ICMP."}};
    if (kind == REFUSAL_TIME_EXCEEDED)
        return {"time-exceeded",
                {"The router {router} says that their hop limit (TTL) ran out.",
                 "Have the program set a higher hop_limit in its address handle. If that is 64 or more, look for a "
                 "routing loop."}};
    return {"unreachable",
            {"{router} says that the destination is unreachable, with ICMP code {icmp_code}.",
             "Check the route and the access lists there. If it is one of the two hosts, nothing on it takes UDP port "
             "4791: check its RDMA driver."}};
}

Cause cause_of_stall(const Change &change, std::size_t way, const StallContext &context) {
    const StuckRequest &stuck = change.retries[way].stuck;
    const Clues &clues = change.clues[way];
    const auto &[client, server] = change.sample.ends;
    const bool was_answered = stuck.sees_answers;
    if (context.icmp != nullptr)
        return cause_by_icmp(context.icmp->kind);
    if (stuck.answered_timeouts != 0)
        return {"answers-lost",
                {"The answers of {receiver} pass here, and never arrive.",
                 "{receiver} is alive. Check the way back from here to {sender}: its route, access lists, and MTU if "
                 "the answers carry data."}};
    if (clues.to_own_mac && client.ip != server.ip)
        return {"own-mac",
                {"Its frames go to the MAC address that they come from, so no switch delivers them.",
                 "{sender} took the peer's address for one of its own, or has a wrong neighbour entry. Check ip route "
                 "get and ip neigh there, and arp_ignore if it has several interfaces in one subnet."}};
    if (!was_answered && !context.others_answered && (is_link_local(client.ip) || is_link_local(server.ip)))
        return {"link-local-gid",
                {"It uses a link-local GID, which no router forwards.",
                 "Unless the two hosts share a VLAN, choose the GID index of type RoCE v2 that has the interface's IP "
                 "address, as NCCL_IB_GID_INDEX does."}};
    if (stuck.wrong_icrc && !context.distrusts_icrcs && !(was_answered && clues.began_with_wrong_icrc))
        return {"wrong-icrc",
                {"The packet has a wrong ICRC here, so its receiver drops it in silence.",
                 "Something from {sender} to here changes it: look for NAT or another rewrite of addresses, ports or "
                 "the IPv4 ID, or a faulty adapter."}};
    if (context.others_answered && !stuck.size_has_passed && !carries_as_large(context, stuck))
        return {"only-large-lost",
                {"That packet has {packet_bytes} bytes, while sessions with smaller ones between the same hosts are "
                 "answered.",
                 "Size decides. Check the MTU of each hop and tunnel, and of the interface on {receiver}."}};
    if (context.others_answered)
        return {"",
                {"{receiver} answers other sessions meanwhile.",
                 "Its link is up. Check that the process on {receiver} is alive and its QP connected, then the ECMP "
                 "path that this UDP source port takes."}};
    if (was_answered)
        return {"",
                {"{receiver} had answered until then.", "Check that the process on {receiver} is alive and its link "
                                                        "up, and whether a route or an access list has changed."}};
    return {
        "",
        {"No answer was ever matched to this flow. If only its direction passes here, the resends may follow RNR NAKs.",
         "Check that {receiver} is up and its QP connected, then the route both ways, and that both ends chose "
         "a GID on that route."}};
}

} // namespace

Finding stalled_session(const Change &change, std::size_t way, const StallContext &context) {
    const Retries &retries = change.retries[way];
    const StuckRequest &stuck = retries.stuck;
    const Cause cause = cause_of_stall(change, way, context);
    std::string evidence =
        stuck.answered_timeouts != 0
            ? "The same request was resent after {timeouts:timeout} in a row, over {waited_s} s."
            : "The same request was resent after {timeouts:timeout} in a row, over {waited_s} s, with no answer.";
    if (retries.is_out_of_retries())
        evidence += " With a retry count of {retries}, the QP on {sender} then fails with \"retry exceeded\".";
    if (!cause.wording.evidence.empty())
        evidence.append(" ").append(cause.wording.evidence);
    std::string advice(cause.wording.advice);
    if (cause.name.empty() && !stuck.size_has_passed && !carries_as_large(context, stuck))
        advice += " Nothing this large is known to have passed, so check the MTU of each hop too.";

    const Refusal *icmp = context.icmp;
    Finding finding(FindingKind::stalled, Severity::critical, in_seconds(stuck.tried_for),
                    Subject::of(change.sample, way), {evidence, advice},
                    {{"timeouts", number(stuck.timeouts)},
                     {"udp_src_port", number(change.sample.flows[way].udp_src_port)},
                     {"waited_s", in_seconds(stuck.tried_for)},
                     {"cause", text(cause.name)},
                     {"packet_bytes", number(stuck.packet_bytes)},
                     {"timeout", retries.limits.timeout != 0 ? number(retries.limits.timeout) : Value()},
                     {"retries", number(retries.limits.retries)},
                     {"router", icmp != nullptr ? value_of(icmp->reporter) : Value()},
                     {"router_mtu", icmp != nullptr && icmp->kind == REFUSAL_TOO_BIG ? number(icmp->reason) : Value()},
                     {"icmp_code", icmp != nullptr && icmp->kind != REFUSAL_TOO_BIG ? number(icmp->reason) : Value()}});
    finding.began = stuck.since;
    finding.ended = stuck.since + stuck.tried_for;
    return finding;
}

} // namespace rocetop
