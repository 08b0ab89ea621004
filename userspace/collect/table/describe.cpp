#include "collect/table/describe.hpp"

#include "collect/table/trouble.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

namespace rocetop {
namespace {

std::uint16_t unseen_acknowledged(const flow &requester, const trouble &its) {
    std::uint16_t unseen = 0;
    const __u32 acked = psn_unwrap(requester.exchange.acked, requester.next);
    for (const psn_hole &hole : its.windows[STREAM_REQUESTS].holes) {
        for (__u32 missing = hole.missing; missing != 0; missing &= missing - 1) {
            const __u32 psn = hole.base + std::countr_zero(missing);
            if (static_cast<__s32>(psn - requester.first_request) > requester.guessed_psns &&
                static_cast<__s32>(acked - psn) >= 0)
                unseen++;
        }
    }
    return unseen;
}

void describe_direction(Direction &direction, const FlowTable &table, Slot slot, bool paired,
                        const Viewpoint &viewpoint) {
    const flow &record = table.at(slot);
    direction.flow_id = record.serial + 1;
    if (const flow_marks marks = record.marks; marks.word != 0) {
        direction.dscp = marks.as.dscp;
        if (record.key.protocol == PROTOCOL_ROCEV2)
            direction.udp_src_port = marks.as.udp_src_port;
        if ((marks.as.priority & MARKS_TAGGED) != 0)
            direction.priority = marks.as.priority & MARKS_PCP;
    }
    for (const __u32 point : {record.other_point, record.point})
        if (point_ifindex(point) != 0)
            ((point & POINT_EGRESS) != 0 ? direction.interface_out : direction.interface_in) =
                viewpoint.name_interface(point_ifindex(point));

    if (record.key.protocol == PROTOCOL_IWARP) {
        direction.iwarp = describe_iwarp(record.iwarp);
        return;
    }
    direction.retries = describe_retries(table, slot, viewpoint);
    const unsigned mtu_shift = record.connection.mtu_shift;
    direction.clues = {.protocol = static_cast<flow_protocol>(record.key.protocol),
                       .mtu = static_cast<std::uint16_t>(mtu_shift != 0 ? 1U << mtu_shift : 0),
                       .to_own_mac = (record.marks.as.priority & MARKS_TO_OWN_MAC) != 0,
                       .began_with_wrong_icrc = (record.flags & FLOW_BEGAN_CORRUPT) != 0};
    if (paired && record.counters.psn_gaps != 0)
        direction.unseen_acknowledged = unseen_acknowledged(record, table.trouble_of(slot));
}

void describe_endpoints(Session &session, const flow &record, bool is_client) {
    const flow_key &key = record.key;
    const connection known = record.connection;
    session.protocol = static_cast<flow_protocol>(key.protocol);
    session.src_ip = std::bit_cast<Address>(is_client ? key.src : key.dst);
    session.dst_ip = std::bit_cast<Address>(is_client ? key.dst : key.src);
    session.src_qp = unless_zero(is_client ? known.peer_qp : key.dst_qp);
    session.dst_qp = is_client ? key.dst_qp : known.peer_qp;
    if (key.protocol == PROTOCOL_IWARP) {
        session.src_port = std::exchange(session.src_qp, std::nullopt);
        session.dst_port = std::exchange(session.dst_qp, 0);
    }
    session.vlan = unless_zero(key.vlan);
    session.vni = vni_of(key);
    session.service_port = unless_zero(known.service_port);
    session.paired_by = static_cast<paired_by>(known.paired_by);
}

// The Reply has the last word on the revision. Either side can ask for CRCs, so only both can rule them out.
void describe_handshake(Session &session, const FlowTable &table, const SessionSlots &slots) {
    unsigned without_crc = 0;
    for (const Slot slot : slots) {
        if (slot == 0 || table.at(slot).iwarp.revision == 0)
            continue;
        session.mpa_revision = table.at(slot).iwarp.revision;
        if ((table.at(slot).iwarp.mpa_flags & MPA_WANTS_CRC) != 0)
            session.mpa_crc = true;
        else if (++without_crc == slots.size())
            session.mpa_crc = false;
    }
}

} // namespace

void set_counters(Direction &direction, const Counters &counters) {
    direction.counters = counters;
    if (direction.iwarp)
        take_iwarp_counters(direction.counters, *direction.iwarp);
}

InterfaceName numbered_interface(std::uint32_t ifindex) {
    std::array<char, sizeof("if4294967295")> name = {'i', 'f'};
    std::to_chars(&name[2], &name.back(), ifindex);
    return InterfaceName(name.data());
}

bool is_closed(const FlowTable &table, const SessionSlots &slots) {
    return std::ranges::any_of(slots, [&](Slot slot) { return slot != 0 && table.at(slot).closed != 0; });
}

Session describe(const FlowTable &table, const SessionSlots &slots, const Viewpoint &viewpoint) {
    const auto [client, server] = slots;
    const bool paired = client != 0 && server != 0;
    const flow &leader = table.at(client != 0 ? client : server);

    Session session;
    session.id = leader.serial + 1;
    session.state = is_closed(table, slots) ? SessionState::closed : SessionState::active;
    describe_endpoints(session, leader, client != 0);
    if (session.protocol == PROTOCOL_IWARP)
        describe_handshake(session, table, slots);
    if ((!paired && (session.paired_by == PAIRED_BY_DETH || session.paired_by == PAIRED_BY_TCP)) ||
        (leader.flags & FLOW_SINGLE) != 0)
        session.paired_by = PAIRED_BY_NONE;

    Nanos created = Nanos::max();
    Nanos last_seen = Nanos::min();
    for (const Slot slot : slots) {
        if (slot == 0)
            continue;
        const flow &record = table.at(slot);
        describe_direction(slot == client ? session.s2d : session.d2s.emplace(), table, slot, paired, viewpoint);
        created = std::min(created, Nanos(record.created));
        last_seen = std::max(last_seen, viewpoint.moment.time_of(record.last_seen));
        if (record.service != SERVICE_NONE)
            session.service = static_cast<transport_service>(record.service);
        if (const unsigned shift = record.connection.mtu_shift)
            session.path_mtu = 1U << shift;
    }
    session.created = viewpoint.wall(created);
    session.last_seen = viewpoint.wall(std::max(last_seen, created));
    return session;
}

} // namespace rocetop
