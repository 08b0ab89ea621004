#pragma once

#include "base/time.hpp"
#include "collect/table/slot_pool.hpp"
#include "collect/table/storage_maps.hpp"
#include "model/policy.hpp"
#include "model/session.hpp"

#include <rocetop/table.h>

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace rocetop {

// One reading of the datapath's two clocks.
struct Moment {
    Nanos now{};
    std::uint64_t ticks = 0;
    Nanos tick{1};

    Nanos time_of(std::uint64_t then) const { return now - tick * static_cast<std::int64_t>(ticks - then); }
};

// The flows of one datapath, in BPF maps or in their native twin. Packets change the records while they are read.
// Not for use from two threads at once.
class FlowTable {
public:
    FlowTable(const FlowTable &) = delete;
    FlowTable &operator=(const FlowTable &) = delete;
    virtual ~FlowTable() = default;

    // It grows up to so many flows. A limit below those in use ends none of them.
    void set_limit(std::uint32_t flows);
    std::uint32_t limit() const { return slots_.limit(); }
    std::uint32_t used() const { return slots_.used(); }
    // Empty unless it lacks the memory.
    std::string why_it_cannot_grow() const { return slots_.trouble(); }
    // Gives back the memory that it no longer needs. Call it about once a second.
    void tidy();

    // Notices the flows made since the last call.
    void refresh();
    // The lowest slot above `after` that was in use at refresh(), or 0.
    Slot next(Slot after) const { return in_use_.next(after); }
    // No slot above this one is in use.
    Slot highest_slot() const { return highest_; }

    const flow &at(Slot slot) const { return records_[slot]; }
    // The reverse flow's slot, or 0.
    Slot peer_of(Slot slot) const;
    // All zeros for a flow that has had none.
    trouble trouble_of(Slot slot) const { return has_trouble(&at(slot)) ? read_trouble(slot) : trouble{}; }
    // Only the bits of CELL_COUNT_MASK are sure.
    RttBuckets buckets_of(Slot slot) const;
    // Whether no packet will ever come, as at the end of a capture.
    virtual bool has_ended() const { return false; }
    // Starts the flow's next interval, unless a sample has outdone `collected` since it was read.
    void reset_extremes(Slot slot, const rtt_extremes &collected);

    Moment now();
    virtual Nanos read_clock() const = 0;

    // To end sessions: retire() their flows, wait_for_programs(), read them, then release() them.
    void retire(std::vector<Slot> slots);
    virtual void wait_for_programs() = 0;
    void release(const std::vector<Slot> &slots);

    // Takes in a flow of another table. Gives 0 if this one is full.
    Slot adopt(const FlowTable &other, Slot slot);

    // These govern new flows. admits() says whether an existing one still agrees with them.
    void set_mode(Mode mode);
    void set_filter(std::span<const FilterRule> rules);
    // Of more than FILTER_RULES, the rest are left out.
    void set_encrypted_peers(std::span<const EncryptedPeers> peers);
    void set_ports(const NamedPorts &ports);
    bool admits(Slot slot);

    // On these interfaces, or on EVERY_INTERFACE, the same headers within `window` are one frame delivered twice. Of
    // more than MAX_MIRRORS, the rest are left out.
    void set_mirrors(std::span<const std::uint32_t> ifindexes, std::chrono::microseconds window);

    // Tells a flow which QP it comes from, and pairs it with the flow to that QP if there is one.
    void pair(Slot slot, std::uint32_t peer_qp);

    virtual not_counted read_not_counted() const = 0;
    virtual std::vector<std::pair<std::uint32_t, pauses>> read_pauses() const = 0;
    virtual void clear_pauses() = 0;
    virtual std::vector<std::pair<flow_key, refusal>> read_refusals() const = 0;
    // With their numbers.
    virtual std::vector<std::pair<__u64, kept_frame>> read_kept_frames(Look /*look*/) { return {}; }
    // Null for a table that times no storage requests.
    virtual StorageMaps *storage() { return nullptr; }
    void forget_request(Slot client, const request_key &request);

protected:
    struct Memory {
        struct controls *controls = nullptr;
        struct vxlan_ports *vxlan_ports = nullptr;
        struct command *command = nullptr;
    };

    FlowTable(std::uint32_t limit, Nanos tick) : tick_(tick) { slots_.set_limit(limit); }
    void use(const Memory &memory) { memory_ = memory; }
    void use_records(flow *records) { records_ = records; }
    // Finds the flows in the pages that are there, and starts to offer slots.
    void use_slots(Pages &pages, pool &counts, __u32 *offers);
    void find_flows(Slot first, Slot last);
    SlotPool &slots() { return slots_; }

private:
    virtual std::uint32_t run_command() = 0;
    virtual trouble read_trouble(Slot /*slot*/) const { return {}; }
    virtual rtt_spill read_spill(Slot /*slot*/) const { return {}; }

    std::uint32_t run(command_code code, std::span<const Slot> slots = {});
    void withdraw(std::uint32_t offers);
    void give_back(std::span<const Slot> slots, SlotPool::Use use);
    void mark_in_use(Slot slot);
    void install(filter (&versions)[2], __u32 &active, std::span<const filter_rule> rules);

    Nanos tick_;
    flow *records_ = nullptr;
    Memory memory_;
    SlotPool slots_;
    SlotSet in_use_;
    Slot highest_ = 0;
};

// Each table numbers its flows in a range of its own. All lie below 2^53, so that JSON's numbers hold them.
enum class IdRange : std::uint8_t { datapath, live_sources, estimates, agent_views, host };

constexpr std::uint64_t ids_of(IdRange range) {
    return static_cast<std::uint64_t>(range) * 1'000'000'000'000'000;
}

} // namespace rocetop
