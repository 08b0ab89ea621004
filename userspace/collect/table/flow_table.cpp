#include "collect/table/flow_table.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

namespace rocetop {
namespace {

std::span<const Slot> batch_at(std::span<const Slot> slots, std::size_t first) {
    return slots.subspan(first, std::min<std::size_t>(slots.size() - first, COMMAND_SLOTS));
}

void reset_if_unchanged(__u64 &extreme, __u64 collected, __u64 blank) {
    if (collected != blank)
        std::atomic_ref(extreme).compare_exchange_strong(collected, blank);
}

filter_rule compile(const FilterRule &rule) {
    return {.src = std::bit_cast<address>(rule.source.address),
            .src_mask = std::bit_cast<address>(rule.source.mask()),
            .dst = std::bit_cast<address>(rule.destination.address),
            .dst_mask = std::bit_cast<address>(rule.destination.mask()),
            .vni = rule.vni.value_or(0),
            .vlan = rule.vlan.value_or(0),
            .match = static_cast<__u16>((rule.vlan ? MATCH_VLAN : 0) | (rule.vni ? MATCH_VNI : 0))};
}

std::array<__u32, PORT_WORDS> bits_of(std::span<const std::uint16_t> ports) {
    std::array<__u32, PORT_WORDS> bits{};
    for (const std::uint16_t port : ports)
        bits[port / 32] |= 1U << port % 32;
    return bits;
}

} // namespace

void FlowTable::use_slots(Pages &pages, pool &counts, __u32 *offers) {
    slots_.open(pages, counts, offers);
    if (pages.has_page(0))
        wait_for_programs(); // one may have taken a slot, and not yet written to it
    for (std::uint32_t page = 0; page < most_pages; page++)
        if (pages.has_page(page))
            find_flows(page * PAGE_FLOWS, (page + 1) * PAGE_FLOWS - 1);
    slots_.supply();
}

void FlowTable::find_flows(Slot first, Slot last) {
    for (Slot slot = first; slot <= last; slot++) {
        if (at(slot).state != FLOW_FREE) {
            mark_in_use(slot);
            slots_.hold(slot);
        }
    }
}

void FlowTable::mark_in_use(Slot slot) {
    in_use_.insert(slot);
    highest_ = std::max(highest_, slot);
}

void FlowTable::refresh() {
    for (const Slot slot : slots_.take_news())
        mark_in_use(slot);
}

void FlowTable::give_back(std::span<const Slot> slots, SlotPool::Use use) {
    refresh(); // or the news of their taking would outlast them
    for (const Slot slot : slots)
        in_use_.erase(slot);
    slots_.give_back(slots, use);
}

// Only the datapath can take a slot off offer. Never more than half go at once, so that a new flow still finds one.
void FlowTable::withdraw(std::uint32_t offers) {
    for (std::uint32_t taken = 1; offers != 0 && taken != 0; offers -= taken) {
        memory_.command->code = COMMAND_WITHDRAW;
        memory_.command->count = std::min<std::uint32_t>({offers, COMMAND_SLOTS, (slots_.on_offer() + 1) / 2});
        taken = run_command();
        give_back(std::span(memory_.command->slots).first(taken), SlotPool::Use::none);
    }
}

void FlowTable::set_limit(std::uint32_t flows) {
    slots_.set_limit(flows);
    withdraw(slots_.offers_to_withdraw(most_pages));
    slots_.supply();
}

void FlowTable::tidy() {
    refresh();
    const std::uint32_t pages = slots_.review(in_use_);
    withdraw(slots_.offers_to_withdraw(pages));
    highest_ = std::min(highest_, slots_.shrink_to(pages));
}

Slot FlowTable::peer_of(Slot slot) const {
    const Slot peer = std::atomic_ref(records_[slot].peer).load(std::memory_order_relaxed);
    return peer != 0 && at(peer).peer == slot ? peer : 0;
}

RttBuckets FlowTable::buckets_of(Slot slot) const {
    const flow &record = at(slot);
    RttBuckets buckets = record.rtt_spilled != 0 ? std::bit_cast<RttBuckets>(read_spill(slot)) : RttBuckets{};
    for (std::size_t place = 0; place < RTT_CELLS && record.key.protocol != PROTOCOL_IWARP; place++)
        if (const __u32 cell = std::atomic_ref(records_[slot].rtt_cells[place]).load(std::memory_order_relaxed))
            buckets[((cell & CELL_TAG_MASK) - 1) * RTT_CELLS + place] += cell >> CELL_TAG_BITS;
    return buckets;
}

void FlowTable::reset_extremes(Slot slot, const rtt_extremes &collected) {
    rtt_extremes &extremes = records_[slot].exchange.extremes;
    reset_if_unchanged(extremes.min, collected.min, ~0ULL);
    reset_if_unchanged(extremes.max, collected.max, 0);
    reset_if_unchanged(extremes.max_wait, collected.max_wait, 0);
}

std::uint32_t FlowTable::run(command_code code, std::span<const Slot> slots) {
    memory_.command->code = code;
    memory_.command->count = static_cast<__u32>(slots.size());
    std::ranges::copy(slots, std::begin(memory_.command->slots));
    return run_command();
}

Moment FlowTable::now() {
    run(COMMAND_CLOCK);
    return {read_clock(), memory_.command->ticks, tick_};
}

// A batch is run again if a program on another CPU held one of its chains in that instant.
void FlowTable::retire(std::vector<Slot> slots) {
    // Only the last MEMOS memos fit. So flows with a pairing to remember go last, and if there are enough of them, the
    // flows before `first_remembered` write none.
    const auto paired = std::ranges::stable_partition(slots, [this](Slot slot) {
        const flow &record = at(slot);
        return !may_wake(&record) || record.connection.role == ROLE_UNKNOWN;
    });
    const std::size_t first_remembered = paired.size() < MEMOS ? 0 : slots.size() - MEMOS;
    for (std::size_t first = 0; first < slots.size();) {
        memory_.command->remembers = first + COMMAND_SLOTS > first_remembered ? 1 : 0;
        if (run(COMMAND_RETIRE, batch_at(slots, first)) == 0)
            first += COMMAND_SLOTS;
    }
}

void FlowTable::release(const std::vector<Slot> &slots) {
    for (std::size_t first = 0; first < slots.size(); first += COMMAND_SLOTS) {
        run(COMMAND_FREE, batch_at(slots, first));
        give_back(batch_at(slots, first), SlotPool::Use::flow);
    }
}

Slot FlowTable::adopt(const FlowTable &other, Slot slot) {
    memory_.command->flow = other.at(slot);
    memory_.command->rtt = std::bit_cast<rtt_spill>(other.buckets_of(slot));
    memory_.command->trouble = other.trouble_of(slot);
    slots_.supply();
    return run(COMMAND_ADOPT);
}

void FlowTable::set_mode(Mode mode) {
    std::atomic_ref(memory_.controls->single_mode).store(mode == Mode::single ? 1 : 0);
}

void FlowTable::install(filter (&versions)[2], __u32 &active, std::span<const filter_rule> rules) {
    const __u32 spare = active != 0 ? 0 : 1;
    rules = rules.first(std::min<std::size_t>(rules.size(), FILTER_RULES));
    std::ranges::copy(rules, std::begin(versions[spare].rules));
    versions[spare].rule_count = static_cast<__u32>(rules.size());
    std::atomic_ref(active).store(spare);
    wait_for_programs();
}

void FlowTable::set_filter(std::span<const FilterRule> rules) {
    std::vector<filter_rule> compiled;
    std::ranges::transform(rules, std::back_inserter(compiled), compile);
    install(memory_.controls->filters, memory_.controls->active_filter, compiled);
}

void FlowTable::set_encrypted_peers(std::span<const EncryptedPeers> peers) {
    std::vector<filter_rule> compiled;
    for (const EncryptedPeers &pair : peers)
        compiled.emplace_back(compile({pair.one, pair.other, {}, {}})).match = pair.also_udp ? MATCH_UDP : 0;
    install(memory_.controls->encrypted_peers, memory_.controls->active_peers, compiled);
}

// Programs may be reading the list. One that passes while an entry moves takes a single copy for a resend.
void FlowTable::set_mirrors(std::span<const std::uint32_t> ifindexes, std::chrono::microseconds window) {
    mirrors &list = memory_.controls->mirrors;
    const std::size_t count = std::min<std::size_t>(ifindexes.size(), MAX_MIRRORS);
    for (std::size_t i = 0; i < count; i++)
        std::atomic_ref(list.interfaces[i]).store(ifindexes[i]);
    std::atomic_ref(list.window_ns).store(static_cast<__u32>(Nanos(window).count()));
    std::atomic_ref(list.count).store(static_cast<__u32>(count));
}

void FlowTable::set_ports(const NamedPorts &ports) {
    std::ranges::copy(bits_of(ports.vxlan), std::begin(memory_.vxlan_ports->named));
    const auto named = bits_of(ports.iwarp);
    tcp_ports &shared = memory_.controls->tcp_ports;
    for (std::size_t word = 0; word < named.size(); word++) {
        std::atomic_ref(shared.named[word]).store(named[word]);
        std::atomic_ref(shared.watched[word]).fetch_or(named[word]);
    }
}

void FlowTable::pair(Slot slot, std::uint32_t peer_qp) {
    memory_.command->peer_qp = peer_qp;
    run(COMMAND_PAIR, {&slot, 1});
}

void FlowTable::forget_request(Slot client, const request_key &request) {
    memory_.command->request = request;
    run(COMMAND_FORGET, {&client, 1});
}

bool FlowTable::admits(Slot slot) {
    return run(COMMAND_ADMITS, {&slot, 1}) != 0;
}

} // namespace rocetop
