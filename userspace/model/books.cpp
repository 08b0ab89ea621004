#include "model/books.hpp"

#include <atomic>

namespace rocetop {
namespace {

// A killed process loses no store that it made, so it is enough that the compiler keeps them in order.
void keep_order() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
}

const LedgerEntry blank_entry;

} // namespace

void Ledger::reserve(Slot highest) {
    constexpr std::size_t step = 1024;
    memory_.grow((highest / step + 1) * step * sizeof(LedgerEntry));
}

const LedgerEntry &Ledger::of(Slot slot, const flow &record) const {
    if (slot >= memory_.size() / sizeof(LedgerEntry))
        return blank_entry;
    const LedgerEntry &entry = memory_.as<LedgerEntry>()[slot];
    return entry.serial_plus_one == record.serial + 1 ? entry : blank_entry;
}

void Journal::post(Ledger &ledger, const Posting &posting) {
    contents_->pending = posting;
    contents_->pending_generation = ledger.generation();
    keep_order();
    contents_->is_pending = true;
    keep_order();
    recover(ledger);
}

void Journal::recover(Ledger &ledger) {
    if (!contents_->is_pending || contents_->pending_generation != ledger.generation())
        return;
    const Posting &posting = contents_->pending;
    for (std::size_t side = 0; side < posting.slots.size(); side++)
        if (posting.slots[side] != 0)
            ledger.write(posting.slots[side], posting.entries[side]);
    contents_->totals = posting.totals;
    keep_order();
    contents_->is_pending = false;
    keep_order();
}

void Journal::set_baseline(const Baseline &baseline) {
    const std::uint32_t spare = contents_->active_baseline ^ 1;
    contents_->baselines[spare] = baseline;
    keep_order();
    contents_->active_baseline = spare;
}

} // namespace rocetop
