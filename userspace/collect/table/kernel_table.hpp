#pragma once

#include "base/fd.hpp"
#include "base/mapping.hpp"
#include "collect/table/flow_table.hpp"

#include <filesystem>
#include <memory>

namespace rocetop {

// File descriptors, owned by their KernelTable.
struct Programs {
    int xdp = -1;
    int ingress = -1;
    int egress = -1;
};

// The datapath loaded into the kernel, with its maps. It is attached to nothing.
class KernelTable final : public FlowTable {
public:
    // Until it is loaded, it is an empty table that only keeps its settings.
    enum class Loading : std::uint8_t { now, when_pinned };
    explicit KernelTable(std::uint32_t limit, Loading loading = Loading::now);
    ~KernelTable() override;

    // New programs on the maps pinned in `directory`. Null if the flows there have another layout. The maps
    // that only help to follow them are made and pinned anew if they are missing or differ.
    static std::unique_ptr<KernelTable> take_over(const std::filesystem::path &directory, std::uint32_t limit);
    // An empty table that shares all but the flows with the one in `directory`. Null if that is of an unknown version.
    static std::unique_ptr<KernelTable> succeed(const std::filesystem::path &directory, std::uint32_t limit,
                                                std::uint64_t first_serial);

    // Makes `directory` all at once, by way of one beside it with this name.
    static constexpr std::string_view draft_name = "draft";
    void pin(const std::filesystem::path &directory);

    // So many new flows find room at once, before it must grow. A mirror brings a whole fabric's together.
    static constexpr std::uint32_t usual_reserve = 15'360;
    static constexpr std::uint32_t mirror_reserve = 131'072;
    void set_reserve(std::uint32_t flows);

    Programs programs() const;
    // The same for a table and its successors, and for no other since boot.
    std::uint32_t lineage() const;

    Nanos read_clock() const override { return monotonic_now(); }
    void wait_for_programs() override;
    not_counted read_not_counted() const override;
    std::vector<std::pair<std::uint32_t, pauses>> read_pauses() const override;
    void clear_pauses() override;
    std::vector<std::pair<flow_key, refusal>> read_refusals() const override;
    std::vector<std::pair<__u64, kept_frame>> read_kept_frames(Look look) override;
    StorageMaps *storage() override;

private:
    // The programs with their maps and pages.
    struct Datapath;

    // The settings are those pinned in `earlier`, if that is not empty.
    KernelTable(std::uint32_t limit, const std::filesystem::path &earlier);
    std::unique_ptr<Datapath> open() const;
    void load_empty(std::unique_ptr<Datapath> datapath, std::uint64_t first_serial);
    void begin_supply();
    void begin_commands();
    std::uint32_t run_command() override;
    trouble read_trouble(Slot slot) const override;
    rtt_spill read_spill(Slot slot) const override;

    Fd controls_map_;
    Fd ports_map_;
    Mapping controls_;
    Mapping ports_;
    command unheard_command_{};
    Fd inner_map_;
    Fd outer_map_;
    std::unique_ptr<Datapath> datapath_;
};

} // namespace rocetop
