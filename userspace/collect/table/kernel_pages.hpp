#pragma once

#include "base/mapping.hpp"
#include "collect/table/paged_map.hpp"
#include "collect/table/slot_pool.hpp"

#include <bitset>

struct rocetop_bpf;

namespace rocetop {

// The pages of records in the kernel, with the pages of all else that goes by slot. Any thread may call it.
class KernelPages final : public Pages {
public:
    // The object must not be loaded yet, and must outlast this.
    explicit KernelPages(const rocetop_bpf &object);

    // By slot. They never move, and those of a page that is not there read as blank.
    flow *records() const { return records_.as<flow>(); }
    trouble trouble_of(Slot slot) const;
    rtt_spill spill_of(Slot slot) const;

    // False if the pages that are pinned there are of another layout.
    bool take_over(const std::filesystem::path &directory);
    // Pins the pages in `draft`, and renames that to `directory`, where the pages to come are pinned too.
    void pin(const std::filesystem::path &draft, const std::filesystem::path &directory);

    bool has_page(std::uint32_t page) const override;
    void add_page(std::uint32_t page) override;
    void remove_page(std::uint32_t page) override;

private:
    std::array<PagedMap *, 4> extras() { return {&links_, &troubles_, &rtt_spills_, &wide_windows_}; }
    std::array<PagedMap *, 6> all() { return {&flows_, &links_, &troubles_, &rtt_spills_, &wide_windows_, &seats_}; }
    void show(std::uint32_t page);
    bool has_any(std::uint32_t first, std::uint32_t count) const;

    mutable std::mutex mutex_;
    std::filesystem::path directory_;
    PagedMap flows_;
    PagedMap links_;
    PagedMap troubles_;
    PagedMap rtt_spills_;
    PagedMap wide_windows_;
    PagedMap seats_;
    Mapping records_;
    std::bitset<most_pages> shown_;
};

} // namespace rocetop
