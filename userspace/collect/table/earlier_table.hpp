#pragma once

#include "base/mapping.hpp"
#include "collect/table/flow_table.hpp"

#include <filesystem>

namespace rocetop {

// The pinned flows of a release before state version 6, whose records were larger. It shows a copy of them in today's
// layout. It has no programs of its own, and is only there to be emptied into its successor, which shares its other
// maps.
class EarlierTable final : public FlowTable {
public:
    static bool is_in(const std::filesystem::path &directory);
    // Where its successor's serial numbers begin.
    static std::uint64_t serial_after(const std::filesystem::path &directory);

    EarlierTable(const std::filesystem::path &directory, FlowTable &successor);

    Nanos read_clock() const override { return successor_.read_clock(); }
    // It then copies the flows again.
    void wait_for_programs() override;
    not_counted read_not_counted() const override { return successor_.read_not_counted(); }
    std::vector<std::pair<std::uint32_t, pauses>> read_pauses() const override { return {}; }
    void clear_pauses() override {}
    std::vector<std::pair<flow_key, refusal>> read_refusals() const override { return {}; }

private:
    struct EarlierFlow;

    EarlierFlow &original(Slot slot) const;
    std::uint32_t run_command() override;
    trouble read_trouble(Slot slot) const override;
    rtt_spill read_spill(Slot slot) const override;

    FlowTable &successor_;
    std::vector<Mapping> pages_; // some may be empty
    Slot page_flows_ = PAGE_FLOWS;
    std::vector<Fd> troubles_;
    Mapping copies_;
    command command_{};
};

} // namespace rocetop
