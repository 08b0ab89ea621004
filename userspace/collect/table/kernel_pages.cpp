#include "collect/table/kernel_pages.hpp"

#include <rocetop.skel.h>

namespace rocetop {
namespace {

constexpr std::uint32_t pages_to_extras = PAGE_EXTRAS / PAGE_FLOWS;
constexpr std::uint32_t lower_pages = std::uint32_t{LOWER_SLOTS} / PAGE_FLOWS;

} // namespace

KernelPages::KernelPages(const rocetop_bpf &object)
    : flows_(object.maps.flows), links_(object.maps.links), troubles_(object.maps.troubles),
      rtt_spills_(object.maps.rtt_spills), wide_windows_(object.maps.wide_windows), seats_(object.maps.seats),
      records_(Mapping::of_zeros(most_pages * page_bytes)) {}

trouble KernelPages::trouble_of(Slot slot) const {
    const std::scoped_lock lock(mutex_);
    return value_at<trouble>(troubles_.page(slot / PAGE_EXTRAS), slot % PAGE_EXTRAS);
}

rtt_spill KernelPages::spill_of(Slot slot) const {
    const std::scoped_lock lock(mutex_);
    return value_at<rtt_spill>(rtt_spills_.page(slot / PAGE_EXTRAS), slot % PAGE_EXTRAS);
}

bool KernelPages::take_over(const std::filesystem::path &directory) {
    const std::scoped_lock lock(mutex_);
    directory_ = directory;
    if (!std::ranges::all_of(all(), [&](PagedMap *map) { return map->open_pages(directory); }))
        return false;
    for (std::uint32_t page = 0; page < most_pages; page++)
        if (flows_.page(page) >= 0)
            show(page);
    return true;
}

void KernelPages::pin(const std::filesystem::path &draft, const std::filesystem::path &directory) {
    const std::scoped_lock lock(mutex_);
    for (const PagedMap *map : all())
        map->pin_pages(draft);
    std::filesystem::rename(draft, directory);
    directory_ = directory;
}

void KernelPages::show(std::uint32_t page) {
    records_.lay_over(page * page_bytes, page_bytes, flows_.page(page));
    shown_.set(page);
}

bool KernelPages::has_page(std::uint32_t page) const {
    const std::scoped_lock lock(mutex_);
    return shown_[page];
}

bool KernelPages::has_any(std::uint32_t first, std::uint32_t count) const {
    return (shown_ >> first << (most_pages - count)).any();
}

// The page of records comes last and goes first, so that a kill never leaves one without the rest.
void KernelPages::add_page(std::uint32_t page) {
    const std::scoped_lock lock(mutex_);
    for (PagedMap *map : extras())
        map->add(page / pages_to_extras, directory_);
    for (std::uint32_t seats = 0; seats < (page < lower_pages ? 1 : seats_.most_pages()); seats++)
        seats_.add(seats, directory_);
    flows_.add(page, directory_);
    show(page);
}

void KernelPages::remove_page(std::uint32_t page) {
    const std::scoped_lock lock(mutex_);
    records_.lay_over(page * page_bytes, page_bytes);
    shown_.reset(page);
    flows_.remove(page, directory_);
    if (!has_any(page - page % pages_to_extras, pages_to_extras))
        for (PagedMap *map : extras())
            map->remove(page / pages_to_extras, directory_);
    if (!has_any(lower_pages, most_pages))
        for (std::uint32_t seats = 1; seats < seats_.most_pages(); seats++)
            seats_.remove(seats, directory_);
}

} // namespace rocetop
