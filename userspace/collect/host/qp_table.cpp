#include "collect/host/qp_table.hpp"

#include <algorithm>
#include <bit>

namespace rocetop {
namespace {

constexpr std::size_t most_gone = 65536;
// An adapter hands the same few numbers out again and again.
constexpr std::size_t most_gone_of_a_number = 64;
// A packet's time is as coarse as a kernel tick, and a source of frames may have a clock of its own.
constexpr std::chrono::milliseconds clock_slack{500};

const std::shared_ptr<const Owner> &nobody() {
    static const auto owner = std::make_shared<const Owner>();
    return owner;
}

template <typename Value>
bool agree(const std::optional<Value> &a, const std::optional<Value> &b) {
    return !a || !b || a == b;
}

void add_to_index(std::vector<QpTable::Life> &lives, const QpTable::Life &life) {
    if (lives.size() >= most_gone_of_a_number && lives.front()->gone)
        lives.erase(lives.begin());
    lives.push_back(life);
}

bool is_at(const QpLife &life, const Paths &paths, const Address &address) {
    if (life.path.local)
        return life.path.local == address;
    const auto local = paths.addresses.find(address);
    return local != paths.addresses.end() && std::ranges::count(local->second.devices, life.device.text()) != 0;
}

bool fits(const QpLife &life, const Paths &paths, const QpQuery &query) {
    const auto [number, peer] = numbers_on_wire(life);
    return life.is_iwarp == query.is_iwarp && query.number.value_or(number) == number &&
           agree(peer, query.peer_number) && (!peer || agree(life.peer_address(), std::optional(query.peer_address))) &&
           life.not_before <= query.time + clock_slack && (!life.gone || *life.gone >= query.time - clock_slack) &&
           is_at(life, paths, query.address);
}

} // namespace

std::pair<std::uint32_t, std::optional<std::uint32_t>> numbers_on_wire(const QpLife &life) {
    if (life.is_iwarp && life.managed)
        return {life.managed->local.port, life.managed->peer.port};
    return {life.number, life.peer_number};
}

void describe(QpFacts &facts, const qp_event &event) {
    const auto has = [&](qp_event_fields field) { return (event.fields & field) != 0; };
    QpPath &path = facts.path;
    if (event.port != 0)
        facts.port = event.port;
    if (has(HAS_PEER_NUMBER) && event.peer_number != 0)
        facts.peer_number = event.peer_number;
    // A driver's answer to a query may leave anything out, so it never overrules what the owner set. That of a driver
    // with no GIDs, as for iWARP, says nothing of a path.
    const auto local = std::bit_cast<Address>(event.local.gid);
    const bool is_answer = event.kind == QP_QUERIED;
    if (is_answer && event.from_firmware == 0 && local == Address())
        return;
    const auto set = [&](auto &member, bool is_given, auto value) {
        if (is_given && !(is_answer && member))
            member = value;
    };
    const auto peer = std::bit_cast<Address>(event.peer.gid);
    const bool has_peer = has(HAS_ADDRESSES) && peer != Address();
    set(path.peer, has_peer, peer);
    set(path.traffic_class, has_peer, event.traffic_class);
    if (has(HAS_ADDRESSES) && local != Address()) {
        path.local = local;
        path.gid_index = event.gid_index;
        path.protocol = event.gid_type == GID_TYPE_ROCEV2   ? PROTOCOL_ROCEV2
                        : event.gid_type == GID_TYPE_ROCEV1 ? PROTOCOL_ROCEV1
                                                            : PROTOCOL_NONE;
    }
    set(path.mtu, has(HAS_MTU) && event.mtu >= 1 && event.mtu <= 5,
        static_cast<std::uint16_t>(128U << (event.mtu % 8)));
    set(path.timeout, has(HAS_TIMEOUT) && !(is_answer && event.timeout == 0), event.timeout);
    set(path.retries, has(HAS_RETRIES), event.retries);
    if (event.kind == QP_CONNECTING || event.kind == QP_ACCEPTING ||
        (event.kind == QP_SETUP_FAILED && event.call == CALL_CM))
        facts.managed = {parse_socket_address(bytes_of(event.local)).value_or(SocketAddress()),
                         parse_socket_address(bytes_of(event.peer)).value_or(SocketAddress()), false,
                         event.kind != QP_ACCEPTING};
}

QpTable::Life QpTable::begin_life(const QpKey &key, Nanos not_before, Nanos seen) {
    if (const auto old = live_.find(key); old != live_.end())
        end_life(*old->second, seen);
    const Life life = live_[key] = std::make_shared<QpLife>();
    life->device = DeviceName(key.first);
    life->number = key.second;
    life->owner = nobody();
    life->not_before = not_before;
    life->first_seen = seen;
    add_to_index(by_number_[key.second], life);
    return life;
}

void QpTable::note_end(const Life &life, Nanos time, std::optional<QpFailure::Basis> failure) {
    if (life->ended)
        return;
    life->ended = time;
    if (life->has_one_peer() && (life->peer_number || life->is_announced)) {
        life->failure = failure;
        changes_.ended.push_back(life);
    }
}

void QpTable::end_life(QpLife &life, Nanos time) {
    const QpKey key(life.device.text(), life.number);
    gone_.push_back(live_.extract(key).mapped());
    life.gone = last_gone_[key] = time;
    note_end(gone_.back(), time, std::nullopt);
}

void QpTable::announce(const Life &life) {
    const Device &device = devices_[std::string(life->device.text())];
    life->is_iwarp = device.is_iwarp;
    life->psns_move = device.psns_move;
    const auto [number, peer] = numbers_on_wire(*life);
    if (peer && (by_peer_[*peer].empty() || std::ranges::count(by_peer_[*peer], life) == 0))
        add_to_index(by_peer_[*peer], life);
    const bool is_infiniband = life->path.local && life->path.protocol == PROTOCOL_NONE && !life->is_iwarp;
    if (life->is_announced || !life->has_one_peer() || life->state < QpState::rtr || !peer || !life->local_address() ||
        !life->peer_address() || is_infiniband)
        return;
    life->is_announced = true;
    if (number != life->number)
        add_to_index(by_number_[number], life);
    changes_.connected.push_back(life);
}

void QpTable::read(const Life &life, const QpFacts &facts, Nanos began, Nanos ended) {
    const PacketBound &bound = bounds_[{std::string(life->device.text()), life->port}];
    const auto follow = [&](PsnCounter &counter, std::uint32_t psn) {
        const std::optional<std::uint32_t> before = counter.highest();
        counter.read(psn, began, ended, bound);
        if (before && before != counter.highest())
            changes_.moves.push_back(
                {life, &counter == &life->received, *before, *counter.highest(), *counter.moved_after, ended});
    };
    if (facts.send_psn && (life->sent.has_started() || facts.state == QpState::rts))
        follow(life->sent, *facts.send_psn);
    if (facts.receive_psn && (life->received.has_started() || facts.state >= QpState::rtr))
        follow(life->received, *facts.receive_psn);
    if (facts.state >= QpState::rtr)
        life->last_read = ended;
    if (!life->psns_move && !life->is_iwarp && (life->sent.moved_after || life->received.moved_after))
        life->psns_move = devices_[std::string(life->device.text())].psns_move = true;
    life->state = facts.state;
    // An orderly disconnect also passes through the error state. On iWARP, the connection manager's state does not
    // show one.
    const bool may_be_orderly = life->is_iwarp || (life->managed && life->managed->disconnected);
    if (life->state == QpState::error)
        note_end(life, ended, may_be_orderly ? std::nullopt : std::optional(QpFailure::Basis::error_state));
}

void QpTable::apply(const Life &life, const qp_event &event) {
    const Nanos time(event.time);
    const auto has = [&](qp_event_fields field) { return (event.fields & field) != 0; };
    describe(*life, event);
    if (event.kind == QP_CHANGED) {
        life->last_changed = time;
        if (has(HAS_STATE))
            life->state = static_cast<QpState>(event.state);
        if (has(HAS_SEND_PSN))
            life->sent.start(event.send_psn, time);
        if (has(HAS_RECEIVE_PSN))
            life->received.start(event.receive_psn, time);
    }
    announce(life);
    if (event.kind == QP_CHANGED && life->state == QpState::error) {
        note_end(life, time, std::nullopt);
    } else if (event.kind == QP_FAULTED) {
        note_end(life, time,
                 static_cast<QpFailure::Basis>(static_cast<int>(QpFailure::Basis::fatal_event) + event.error - 1));
    } else if (event.kind == QP_LAST_LOOK) {
        read(life,
             {.device = {},
              .state = static_cast<QpState>(event.state),
              .send_psn = event.send_psn,
              .receive_psn = event.receive_psn},
             time, time);
    }
    if (has(HAS_ACKED_PSN) && life->sent.has_started())
        life->awaits_ack =
            ((event.send_psn - event.acked_psn) & PSN_MASK) != 0 || !life->sent.is_covered_by(event.acked_psn);
}

void QpTable::add(const HookNews &news) {
    const qp_event &event = news.event;
    const Nanos time(event.time);
    const QpKey key(event.device, event.number);
    const auto found = live_.find(key);
    Life life = found != live_.end() ? found->second : nullptr;
    if (event.kind == QP_DESTROYED) {
        last_gone_[key] = time;
        return life ? end_life(*life, time) : void();
    }
    // The firmware tells of a QP before the RDMA core does, and a dump may find it before either.
    const bool is_other = life && event.kind == QP_MADE && life->state != QpState::reset;
    const bool is_reset =
        life && event.kind == QP_CHANGED && (event.fields & HAS_STATE) != 0 && event.state == QP_STATE_RESET;
    if (!life || is_other || is_reset) {
        // The firmware has a number of its own for each port's QP 1, and that is no further QP.
        if (event.kind == QP_FAULTED || event.kind == QP_LAST_LOOK ||
            (event.kind == QP_QUERIED && event.from_firmware != 0))
            return;
        const Life before = life;
        life = begin_life(key, event.kind == QP_MADE || is_reset ? time : complete_at_, time);
        life->is_devx = is_reset ? before->is_devx : event.from_firmware != 0;
        life->owner = is_reset ? before->owner : life->owner;
        life->type = is_reset ? before->type : static_cast<QpType>(event.type);
    }
    if (event.from_firmware == 0) {
        life->is_devx = false;
        if (event.kind <= QP_QUERIED)
            life->type = static_cast<QpType>(event.type);
    }
    // The connection manager makes a kernel module's QP in its own name, and knows whose it is.
    if (news.owner && (event.kind == QP_MADE || life->owner->name.empty() || life->owner->is_kernel))
        life->owner = news.owner;
    apply(life, event);
}

void QpTable::add(const QpReadings &readings) {
    for (const QueuePair &pair : readings.pairs) {
        const QpKey key(pair.device.text(), pair.number);
        const auto found = live_.find(key);
        Life life = found != live_.end() ? found->second : nullptr;
        // The hooks may have told of something later than this reading.
        if (const auto gone = last_gone_.find(key); (gone != last_gone_.end() && gone->second >= readings.began) ||
                                                    (life && life->last_changed >= readings.began))
            continue;
        // A dying process loses its name, and a failing connection its cm_id, before the queue pair goes.
        const bool has_name = pair.owner && !pair.owner->name.empty();
        const bool is_other =
            life && (!agree(life->peer_number, pair.peer_number) || (life->is_announced && pair.state < QpState::rtr) ||
                     (has_name && !life->owner->name.empty() && life->owner->pid != pair.owner->pid));
        if (!life || is_other)
            life = begin_life(key, complete_at_, readings.ended);
        if (has_name || (pair.owner && !life->owner->is_known()))
            life->owner = *life->owner == *pair.owner ? life->owner : pair.owner;
        life->port = pair.port;
        life->type = pair.type;
        life->subtype = pair.subtype;
        life->is_devx = false;
        life->peer_number = pair.peer_number ? pair.peer_number : life->peer_number;
        if (const auto before = life->managed; pair.managed) {
            life->managed = pair.managed;
            life->managed->is_client = before ? before->is_client : pair.managed->is_client;
        }
        life->state = pair.state;
        announce(life);
        read(life, pair, readings.began, readings.ended);
    }
    for (const QpKey &key : readings.gone)
        if (const auto found = live_.find(key); found != live_.end() && found->second->first_seen < readings.began)
            end_life(*found->second, readings.ended);
    if (readings.is_whole) {
        complete_at_ = readings.began;
        std::erase_if(last_gone_, [&](const auto &entry) { return entry.second < readings.began; });
    }
}

void QpTable::add(const PortNews &news) {
    const PortStatus &port = news.status;
    Device &device = devices_[std::string(port.device.text())];
    device = {port.is_iwarp, device.psns_move || port.psns_move};
    bounds_[{std::string(port.device.text()), port.number}].add(news.time, news.packets, port.gigabits_per_s);
}

void QpTable::forget(Nanos before) {
    const auto remove = [](Index &from, std::optional<std::uint32_t> number, const Life &life) {
        if (const auto found = number ? from.find(*number) : from.end();
            found != from.end() && std::erase(found->second, life) != 0 && found->second.empty())
            from.erase(found);
    };
    for (; !gone_.empty() && (gone_.size() > most_gone || gone_.front()->gone < before); gone_.pop_front()) {
        const Life &life = gone_.front();
        const auto [number, peer] = numbers_on_wire(*life);
        remove(by_number_, life->number, life);
        remove(by_number_, number, life);
        remove(by_peer_, life->peer_number, life);
        remove(by_peer_, peer, life);
    }
}

const QpLife *QpTable::find(const Paths &paths, const QpQuery &query) const {
    const Index &chosen = query.number ? by_number_ : by_peer_;
    const auto candidates = chosen.find(query.number.value_or(query.peer_number.value_or(0)));
    if (candidates == chosen.end())
        return nullptr;
    const QpLife *found = nullptr;
    for (const Life &life : candidates->second) {
        if (!fits(*life, paths, query))
            continue;
        // An earlier user of the same number is no rival.
        if (found != nullptr && (found->number != life->number || found->device != life->device))
            return nullptr;
        found = life.get();
    }
    return found;
}

} // namespace rocetop
