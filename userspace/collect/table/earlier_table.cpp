#include "collect/table/earlier_table.hpp"

#include "collect/table/kernel_maps.hpp"

#include <fmt/core.h>

#include <cstring>

namespace rocetop {
namespace {

// Far more flows than a table can make between its successor's load and the swap.
constexpr __u64 serials_between_tables = 1ULL << 28;
constexpr std::uint32_t troubles_in_page = 1 << 16;

Mapping map_whole(const Fd &map) {
    const MapShape shape = MapShape::of(map.get());
    return Mapping::of_map(map.get(), std::size_t{shape.value_size} * shape.entries);
}

// Before state version 5, one array held them all.
Fd first_page(const std::filesystem::path &directory) {
    Fd page = open_pinned(directory / "flows-0");
    return page ? std::move(page) : open_pinned(directory / "flows");
}

} // namespace

struct EarlierTable::EarlierFlow {
    struct Stream {
        __u32 first;
        psn_window window;
    };
    struct Sequences {
        std::array<Stream, STREAM_KINDS> streams;
        read_history reads;
    };

    flow_key key;
    __u32 state;
    std::array<std::byte, offsetof(flow, rtt_cells) - offsetof(flow, peer)> rest_of_head;
    Sequences sequences; // or an iwarp_flow
    std::array<std::byte, offsetof(flow, has_holes) - offsetof(flow, resend_next)> tail;
    rtt_spill histogram;

    flow converted() const {
        static_assert(sizeof(EarlierFlow) == 960 && offsetof(EarlierFlow, sequences) == 384);
        flow record{};
        std::memcpy(&record, &key, offsetof(flow, rtt_cells));
        record.state = static_cast<__u16>(state);
        std::memcpy(&record.resend_next, tail.data(), tail.size());
        record.rtt_spilled = 1;
        if (key.protocol == PROTOCOL_IWARP) {
            std::memcpy(&record.iwarp, &sequences, sizeof(iwarp_flow));
            return record;
        }
        record.first_request = sequences.streams[STREAM_REQUESTS].first;
        record.first_response = sequences.streams[STREAM_RESPONSES].first;
        record.reads = sequences.reads;
        record.has_holes = (record.flags & FLOW_DISORDERED) != 0 || record.guessed_psns != 0 ? 1 : 0;
        return record;
    }
};

bool EarlierTable::is_in(const std::filesystem::path &directory) {
    const Fd page = first_page(directory);
    const __u32 entries = page ? MapShape::of(page.get()).entries : 0;
    return entries != 0 && entries <= MAX_FLOWS + 1 &&
           MapShape::of(page.get()) == MapShape::of_array(sizeof(EarlierFlow), entries) &&
           open_pinned(directory / "pool", MapShape::of_array(sizeof(pool)));
}

std::uint64_t EarlierTable::serial_after(const std::filesystem::path &directory) {
    return map_whole(open_pinned(directory / "pool")).as<pool>()->taken + serials_between_tables;
}

EarlierTable::EarlierTable(const std::filesystem::path &directory, FlowTable &successor)
    : FlowTable(MAX_FLOWS, successor.now().tick), successor_(successor),
      copies_(Mapping::anonymous(most_pages * page_bytes)) {
    pages_.push_back(map_whole(first_page(directory)));
    page_flows_ = static_cast<Slot>(pages_[0].size() / sizeof(EarlierFlow));
    for (std::uint32_t number = 1; number < most_pages; number++) {
        const Fd page = open_pinned(directory / fmt::format("flows-{}", number),
                                    MapShape::of_array(sizeof(EarlierFlow), PAGE_FLOWS));
        pages_.push_back(page ? map_whole(page) : Mapping());
    }
    for (std::uint32_t number = 0; number <= std::uint32_t{MAX_FLOWS} / troubles_in_page; number++)
        troubles_.push_back(open_pinned(directory / fmt::format("troubles-{}", number)));
    use({.command = &command_});
    use_records(copies_.as<flow>());
    wait_for_programs();
}

EarlierTable::EarlierFlow &EarlierTable::original(Slot slot) const {
    return pages_[slot / page_flows_].as<EarlierFlow>()[slot % page_flows_];
}

void EarlierTable::wait_for_programs() {
    successor_.wait_for_programs();
    for (Slot number = 0; number < pages_.size(); number++) {
        if (pages_[number].size() == 0)
            continue;
        const Slot first = number * page_flows_;
        for (Slot slot = first; slot < first + page_flows_; slot++)
            if (original(slot).state != FLOW_FREE)
                copies_.as<flow>()[slot] = original(slot).converted();
        find_flows(first, first + page_flows_ - 1);
    }
}

// The earlier struct is the start of today's.
trouble EarlierTable::read_trouble(Slot slot) const {
    auto its = value_at<trouble>(troubles_[slot / troubles_in_page].get(), slot % troubles_in_page);
    if (at(slot).has_holes != 0)
        std::ranges::transform(original(slot).sequences.streams, its.windows, &EarlierFlow::Stream::window);
    return its;
}

rtt_spill EarlierTable::read_spill(Slot slot) const {
    return original(slot).histogram;
}

std::uint32_t EarlierTable::run_command() {
    command_.ticks = successor_.now().ticks;
    for (const Slot slot : std::span(command_.slots).first(command_.count)) {
        if (command_.code == COMMAND_RETIRE) {
            original(slot).state = FLOW_UNLINKED;
            copies_.as<flow>()[slot].state = FLOW_UNLINKED;
        } else if (command_.code == COMMAND_FREE) {
            original(slot) = {};
            copies_.as<flow>()[slot] = {};
        }
    }
    return 0;
}

} // namespace rocetop
