#pragma once

#include "collect/sflow/datagram.hpp"
#include "collect/table/native_map.hpp"
#include "collect/table/user_table.hpp"
#include "model/session.hpp"

#include <deque>
#include <map>

namespace rocetop {

// Estimated flows, in the records that a Tracker reads. They are never paired or timed.
class SampleTable final : public UserTable {
public:
    explicit SampleTable(std::uint64_t first_serial) : UserTable(MAX_FLOWS, first_serial) {}

    void set_time(Nanos time) { maps().now = static_cast<__u64>(time.count()); }

    // False if the frame is not RDMA. This table's filter and encrypted peers apply.
    bool read(const native_frame &frame, native_sample &sample) { return native_read_sample(&maps(), &frame, &sample); }
    // The flow with this key and observer, which is made if need be. 0 if the table is full.
    Slot find(const flow_key &key, const SamplingPoint &observer);
    // `latest` gives the marks, and `sampling` what is new.
    void add(Slot slot, const flow_counters &counters, const native_sample &latest, const Sampling &sampling);
    // For a sample that the switch says it discarded.
    void add_discards(const flow_key &key, const Address &agent, const SflowSample &sample);
    void add_not_counted(unsigned reason, std::uint64_t packets) { maps().not_counted->packets[reason] += packets; }
    const Sampling &sampling_of(Slot slot) const { return notes_[slot].sampling; }

    std::vector<std::pair<std::uint32_t, pauses>> read_pauses() const override { return {}; }
    void clear_pauses() override {}
    std::vector<std::pair<flow_key, refusal>> read_refusals() const override;

private:
    struct Key {
        flow_key flow;
        SamplingPoint observer;
    };
    struct DiscardKey {
        flow_key hosts;
        Address agent;
        std::uint64_t port;
    };
    struct Note {
        SamplingPoint observer;
        Sampling sampling;
    };

    std::uint32_t run_command() override;
    Slot take_slot();

    std::deque<Note> notes_; // by slot
    std::map<Key, Slot, BytesLess> index_;
    NativeMap<DiscardKey, refusal> discards_{REFUSALS};
};

} // namespace rocetop
