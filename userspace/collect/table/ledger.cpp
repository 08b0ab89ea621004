#include "collect/table/ledger.hpp"

#include "model/counters.hpp"

#include <cstring>

namespace rocetop {
namespace {

constexpr std::size_t fast_counters = offsetof(flow_counters, ack_timeouts) / sizeof(__u64);

// Never 0. A slot is used again long before serial numbers have risen by 2^31.
std::uint32_t serial_tag(std::uint64_t serial_plus_one) {
    return static_cast<std::uint32_t>(serial_plus_one << 1 | 1);
}

constexpr std::size_t slots_at_a_time = 1024;

std::size_t slots_to_hold(Slot highest) {
    return (highest / slots_at_a_time + 1) * slots_at_a_time;
}

// A blank entry has none, so that a file can grow.
std::uint64_t sum_of_entry(std::span<const std::byte> entry, std::size_t slot) {
    const bool is_blank = entry[0] == std::byte() && std::memcmp(&entry[0], &entry[1], entry.size() - 1) == 0;
    return is_blank ? 0 : checksum(entry, slot);
}

std::uint64_t sum_of_entries(const Mapping &memory, std::size_t entry_size) {
    std::uint64_t sum = 0;
    for (std::size_t slot = 1; slot < memory.size() / entry_size; slot++)
        sum += sum_of_entry({memory.as<std::byte>() + slot * entry_size, entry_size}, slot);
    return sum;
}

} // namespace

// There is one for each slot, so it is kept small. A slow counter cannot rise by 2^32 between two records, so its low
// half and the flow's own value give the rest.
struct Ledger::Stored {
    std::uint32_t tag = 0;
    std::uint16_t rtt_generation = 0;
    LedgerMarks marks;
    std::array<std::uint64_t, fast_counters> fast{};
    std::array<std::uint32_t, FLOW_COUNTERS - fast_counters> slow{};
    RttTotals rtt;
    DerivedCounters derived; // last, so that an entry only grows at its end
};

// Slot 0 is no flow's, and holds this.
struct Ledger::Head {
    std::uint32_t entry_size; // 0 for the size without derived counters
    Seal seal;

    std::size_t size() const { return entry_size != 0 ? entry_size : offsetof(Stored, derived); }
};

Ledger::Ledger(Mapping memory, std::uint32_t generation) : memory_(std::move(memory)), generation_(generation) {
    reserve(0);
    memory_.as<Head>()->seal.change([&] { return sum_.emplace(sum_of_entries(memory_, sizeof(Stored))); });
}

bool Ledger::is_sound(const std::filesystem::path &file, bool needs_seal) {
    if (!std::filesystem::is_regular_file(file))
        return false;
    const Mapping memory = Mapping::of_file(file, 0);
    if (memory.size() < sizeof(Head))
        return memory.size() == 0 && !needs_seal;
    const Head &head = *memory.as<Head>();
    return head.size() >= offsetof(Stored, derived) && memory.size() % (slots_at_a_time * head.size()) == 0 &&
           (head.seal.is_blank() ? !needs_seal : head.seal.fits(sum_of_entries(memory, head.size())));
}

Ledger Ledger::open(const std::filesystem::path &file, std::uint32_t generation) {
    static_assert(offsetof(Stored, derived) == 192, "a change here needs a new STATE_VERSION");
    Mapping old = Mapping::of_file(file, 0);
    const std::size_t old_size = old.size() != 0 ? old.as<Head>()->size() : sizeof(Stored);
    if (old_size == sizeof(Stored))
        return {std::move(old), generation};

    const std::filesystem::path draft = file.parent_path() / "draft";
    std::filesystem::remove(draft);
    Ledger ledger(Mapping::of_file(draft, 0), generation);
    const auto slots = static_cast<Slot>(old.size() / old_size);
    ledger.reserve(slots);
    ledger.memory_.as<Head>()->seal = {};
    for (Slot slot = 1; slot < slots; slot++)
        std::memcpy(ledger.memory_.as<std::byte>() + slot * sizeof(Stored), old.as<std::byte>() + slot * old_size,
                    std::min(old_size, sizeof(Stored)));
    std::filesystem::rename(draft, file);
    return {Mapping::of_file(file, 0), generation};
}

void Ledger::reserve(Slot highest) {
    memory_.grow(slots_to_hold(highest) * sizeof(Stored));
    memory_.as<Head>()->entry_size = sizeof(Stored);
}

// The entries are blanked first, so that the seal fits the file at either length.
void Ledger::trim(Slot highest) {
    const std::size_t kept = slots_to_hold(highest);
    const auto blank_the_rest = [&](std::uint64_t &sum) {
        for (std::size_t slot = kept; slot < memory_.size() / sizeof(Stored); slot++) {
            const auto entry = std::as_writable_bytes(std::span(memory_.as<Stored>() + slot, 1));
            sum -= sum_of_entry(entry, slot);
            std::ranges::fill(entry, std::byte());
        }
        return sum;
    };
    if (sum_)
        memory_.as<Head>()->seal.change([&, &sum = *sum_] { return blank_the_rest(sum); });
    memory_.shrink(kept * sizeof(Stored));
}

const Ledger::Stored &Ledger::stored(Slot slot, const flow &record) const {
    static constexpr Stored blank;
    if (slot >= memory_.size() / sizeof(Stored))
        return blank;
    const Stored &entry = memory_.as<Stored>()[slot];
    return entry.tag == serial_tag(record.serial + 1) ? entry : blank;
}

LedgerEntry Ledger::of(Slot slot, const flow &record) const {
    const Stored &entry = stored(slot, record);
    if (entry.tag == 0)
        return {};
    CounterWords words;
    std::ranges::copy(entry.fast, words.begin());
    for (__u32 counter = fast_counters; counter < FLOW_COUNTERS; counter++) {
        const std::uint64_t now = total_of(&record, counter);
        words[counter] = now - (static_cast<std::uint32_t>(now) - entry.slow[counter - fast_counters]);
    }
    return {{record.serial + 1, std::bit_cast<flow_counters>(words), entry.rtt, entry.rtt_generation, entry.marks},
            entry.derived};
}

LedgerMarks Ledger::marks_of(Slot slot, const flow &record) const {
    return stored(slot, record).marks;
}

std::uint64_t Ledger::packets_of(Slot slot, const flow &record) const {
    return stored(slot, record).fast[offsetof(flow_counters, packets)];
}

void Ledger::write(Slot slot, const LedgerEntry &entry) {
    Stored &place = memory_.as<Stored>()[slot];
    const auto overwrite = [&] {
        const auto words = std::bit_cast<CounterWords>(entry.counters);
        place = {
            serial_tag(entry.serial_plus_one), entry.rtt_generation, entry.marks, {}, {}, entry.rtt, entry.derived};
        std::copy_n(words.begin(), fast_counters, place.fast.begin());
        std::transform(words.begin() + fast_counters, words.end(), place.slow.begin(),
                       [](std::uint64_t word) { return static_cast<std::uint32_t>(word); });
    };
    if (!sum_)
        return overwrite();
    memory_.as<Head>()->seal.change([&, &sum = *sum_] {
        sum -= sum_of_entry(std::as_bytes(std::span(&place, 1)), slot);
        overwrite();
        return sum += sum_of_entry(std::as_bytes(std::span(&place, 1)), slot);
    });
}

std::uint64_t Journal::Contents::sum() const {
    return checksum({reinterpret_cast<const std::byte *>(this), offsetof(Contents, pending_slots)});
}

bool Journal::is_sound(const std::filesystem::path &file, std::span<const std::filesystem::path> ledgers) {
    if (!std::filesystem::is_regular_file(file) ||
        std::filesystem::file_size(file) < offsetof(Contents, pending_derived))
        return false;
    const Journal journal(Mapping::of_file(file, size()));
    const Seal &seal = journal.contents_->seal;
    return journal.stream() != 0 && (seal.is_blank() || seal.fits(journal.contents_->sum())) &&
           std::ranges::all_of(ledgers, [&](const auto &ledger) { return Ledger::is_sound(ledger, !seal.is_blank()); });
}

template <typename Work>
void Journal::change(Work work) {
    contents_->seal.change([&] {
        work();
        return contents_->sum();
    });
}

void Journal::set_stream(std::uint64_t stream) {
    change([&] { contents_->stream = stream; });
}

void Journal::set_interval_began(Nanos time) {
    change([&] { contents_->interval_began = time; });
}

void Journal::set_wall_offset(Nanos offset) {
    change([&] { contents_->wall_offset = offset; });
}

void Journal::post(Ledger &ledger, const Posting &posting) {
    static_assert(offsetof(Contents, pending_derived) == 768 && sizeof(DerivedCounters) <= 64,
                  "a change here needs a new STATE_VERSION");
    contents_->pending_slots = posting.slots;
    contents_->pending_totals = posting.totals;
    for (std::size_t side = 0; side < posting.slots.size(); side++) {
        contents_->pending_flows[side] = static_cast<const ReportedFlow &>(posting.entries[side]);
        std::memcpy(&contents_->pending_derived[side], &posting.entries[side].derived, sizeof(DerivedCounters));
    }
    change([&] {
        contents_->pending_generation = ledger.generation();
        keep_order();
        contents_->is_pending = true;
        keep_order();
        complete(ledger);
    });
}

void Journal::recover(Ledger &ledger) {
    if (contents_->is_pending && contents_->pending_generation == ledger.generation())
        change([&] { complete(ledger); });
}

void Journal::complete(Ledger &ledger) {
    for (std::size_t side = 0; side < contents_->pending_slots.size(); side++) {
        LedgerEntry entry{contents_->pending_flows[side], {}};
        std::memcpy(static_cast<void *>(&entry.derived), &contents_->pending_derived[side], sizeof(DerivedCounters));
        if (const Slot slot = contents_->pending_slots[side]; slot != 0)
            ledger.write(slot, entry);
    }
    contents_->totals = contents_->pending_totals;
    keep_order();
    contents_->is_pending = false;
    keep_order();
}

void Journal::set_baseline(const Baseline &baseline) {
    change([&] {
        const std::uint32_t spare = contents_->active_baseline ^ 1;
        contents_->baselines[spare] = baseline;
        keep_order();
        contents_->active_baseline = spare;
    });
}

} // namespace rocetop
