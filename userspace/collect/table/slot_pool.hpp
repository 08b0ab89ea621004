#pragma once

#include "collect/table/slot_set.hpp"

#include <rocetop/table.h>

#include <array>
#include <mutex>
#include <span>
#include <string>

namespace rocetop {

constexpr std::uint32_t most_pages = std::uint32_t{MAX_FLOWS} / PAGE_FLOWS + 1;
constexpr std::size_t page_bytes = PAGE_FLOWS * sizeof(flow);

// The memory behind the slots, in pages of PAGE_FLOWS. A page comes and goes with all its records blank.
class Pages {
public:
    virtual ~Pages() = default;

    virtual bool has_page(std::uint32_t page) const = 0;
    // Throws if there is no memory for it.
    virtual void add_page(std::uint32_t page) = 0;
    virtual void remove_page(std::uint32_t page) = 0;
};

// Keeps free slots on offer to the datapath, which cannot allocate. It always offers the lowest, so that the high pages
// empty as flows age. Any thread may call it.
class SlotPool {
public:
    // It offers nothing before this. The datapath may already be taking what an earlier daemon offered.
    void open(Pages &pages, pool &counts, __u32 *offers);
    // For a slot that was taken before open(), and so before any supply().
    void hold(Slot slot);

    // The limit is on the slots that are in use or on offer.
    void set_limit(std::uint32_t slots);
    std::uint32_t limit() const;
    // So many are kept on offer, and more while they go fast.
    void set_reserve(std::uint32_t slots);
    std::uint32_t used() const;
    std::uint32_t on_offer() const;
    // Why the latest page that it needed could not be had. Empty if it could.
    std::string trouble() const;

    void supply();
    // The slots that were taken since the last call.
    std::vector<Slot> take_news();
    enum class Use : std::uint8_t { flow, none };
    void give_back(std::span<const Slot> slots, Use use);

    // Call it about once a second. Gives the number of pages, from the first, that new flows will soon need.
    std::uint32_t review(const SlotSet &in_use);
    // How many offers must be withdrawn to leave none past so many pages, and none over the limit.
    std::uint32_t offers_to_withdraw(std::uint32_t pages) const;
    // Removes the empty pages past so many. Gives the highest slot that is left.
    Slot shrink_to(std::uint32_t pages);

private:
    std::uint64_t taken() const;
    std::uint32_t wanted() const;
    void notice();
    void top_up();

    mutable std::mutex mutex_;
    Pages *pages_ = nullptr;
    pool unopened_{};
    pool *counts_ = &unopened_;
    __u32 *offers_ = nullptr;
    std::uint32_t limit_ = MAX_FLOWS;
    std::uint32_t reserve_ = 0;
    std::uint32_t page_count_ = 0; // none is there from this one on

    SlotSet busy_;              // in use or on offer
    Slot lowest_free_ = 1;      // or a lower one
    std::uint64_t noticed_ = 0; // how far `news_` has followed the ring
    std::vector<Slot> news_;
    std::array<std::int64_t, 2> pace_{}; // the flows made since the latest review, and between the two latest
    std::string trouble_;
};

} // namespace rocetop
