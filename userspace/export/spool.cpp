#include "export/spool.hpp"

#include "base/files.hpp"

#include <lz4.h>
#include <rocetop/table.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace rocetop {
namespace {

constexpr std::size_t records_between_wakes = 256;
constexpr std::size_t longest_packed_record = sizeof(std::uint64_t) + LZ4_COMPRESSBOUND(sizeof(Record));
// The file has room for this much of the ring, or a multiple of it.
constexpr std::size_t growth_step = std::size_t{256} * 1024;
// The STATE_VERSION in which a Record last changed. Spools from then on are read on.
constexpr std::uint32_t record_version = 5;
constexpr std::uint32_t record_format = record_version << 16 | sizeof(Record);
static_assert(std::is_trivially_copyable_v<Record>);

} // namespace

// A record that starts near the end of the ring runs on into room behind it, so that none is in two pieces.
std::size_t Spool::size_for(std::uint64_t start) {
    return sizeof(Header) + (start % most_bytes / growth_step + 1) * growth_step + longest_packed_record;
}

template <typename Work>
void Spool::change(Work work) {
    header().seal.change([&] {
        work(header().counts);
        return checksum_of(counts());
    });
}

// Only its counts are read of a file that an older release left, which has no checksums.
bool Spool::is_sound() const {
    const Counts &state = counts();
    if (header().in_use != 1 || state.settled > published_ || published_ - state.settled > most_records ||
        std::max(state.written, state.dropped) > published_)
        return false;
    if (header().format != record_format)
        return (header().format & 0xffff) < sizeof(Record) && header().format >> 16 <= STATE_VERSION;
    Record record;
    for (std::uint64_t sequence = state.settled + 1; sequence <= published_; sequence++)
        if (!unpack(sequence, record))
            return false;
    return header().seal.fits(checksum_of(state));
}

Spool::Spool(const std::filesystem::path &file, std::uint64_t published, const std::filesystem::path &aside)
    : published_(published), last_put_(published) {
    if (std::filesystem::is_regular_file(file))
        memory_ = Mapping::of_file(file, size_for(0));
    if (memory_.size() == 0 || !is_sound()) {
        if (std::filesystem::exists(file))
            damage_ =
                "its spool was damaged, and " + set_aside(file, aside) + "; the records that waited there are lost";
        // It gets its name only when it is whole.
        const std::filesystem::path draft = std::filesystem::path(file) += ".new";
        std::filesystem::remove(draft);
        memory_ = Mapping::of_file(draft, size_for(0));
        header().in_use = 1;
        header().format = record_format;
        change([&](Counts &state) { state.settled = published; });
        std::filesystem::rename(draft, file);
    }
    change([&](Counts &state) {
        // The records that another version left cannot be read, so they count as dropped.
        if (header().format != record_format)
            state.dropped += published - std::exchange(state.settled, published);
        header().format = record_format;
        state.others_dropped += std::exchange(state.others_waiting, 0);
    });
}

std::string Spool::damage() const {
    const std::scoped_lock lock(mutex_);
    return damage_;
}

char *Spool::start_of(std::uint64_t sequence) const {
    return reinterpret_cast<char *>(&header() + 1) + end_of(sequence - 1) % most_bytes;
}

bool Spool::has_room(std::uint64_t sequence) const {
    const std::uint64_t settled = counts().settled;
    return sequence - settled <= most_records &&
           end_of(sequence - 1) - end_of(settled) + longest_packed_record <= most_bytes;
}

void Spool::wait_for_sink(std::unique_lock<std::mutex> &lock, Patience &patience, const std::function<bool()> &done) {
    while (!done() && !failing_ && patience.used < patience.grace) {
        const Nanos began = monotonic_now();
        changed_.wait_for(lock, patience.grace - patience.used);
        patience.used += monotonic_now() - began;
    }
}

void Spool::drop_oldest() {
    change([](Counts &state) {
        state.settled++;
        state.dropped++;
    });
}

void Spool::put(const Record &record) {
    const std::uint64_t sequence = record.sequence;
    std::unique_lock lock(mutex_);
    published_ = sequence - 1;
    if (sequence % records_between_wakes == 0)
        changed_.notify_all();
    wait_for_sink(lock, for_room_, [&] { return has_room(sequence); });
    while (!has_room(sequence))
        drop_oldest();
    if (counts().settled == sequence - 1)
        end_of(sequence - 1) = 0;
    memory_.grow(size_for(end_of(sequence - 1)));
    last_put_ = sequence;
    constexpr int acceleration = 4;
    static thread_local LZ4_stream_t state{}; // clearing a new one would take longer than a record does
    LZ4_resetStream_fast(&state);
    char *const packed = start_of(sequence) + sizeof(std::uint64_t);
    const std::size_t size =
        LZ4_compress_fast_continue(&state, reinterpret_cast<const char *>(&record), packed, sizeof(Record),
                                   LZ4_COMPRESSBOUND(sizeof(Record)), acceleration);
    const std::uint64_t sum = checksum(std::as_bytes(std::span(packed, size)), sequence);
    std::memcpy(start_of(sequence), &sum, sizeof(sum));
    end_of(sequence) = end_of(sequence - 1) + sizeof(sum) + size;
}

void Spool::publish(std::uint64_t sequence) {
    const std::scoped_lock lock(mutex_);
    published_ = sequence;
    changed_.notify_all();
}

void Spool::wait_until_empty() {
    std::unique_lock lock(mutex_);
    wait_for_sink(lock, for_draining_, [&] { return counts().settled >= published_; });
}

bool Spool::unpack(std::uint64_t sequence, Record &record) const {
    const std::uint64_t size = end_of(sequence) - end_of(sequence - 1);
    std::uint64_t sum = 0;
    if (size < sizeof(sum) || size > longest_packed_record || size_for(end_of(sequence - 1)) > memory_.size())
        return false;
    std::memcpy(&sum, start_of(sequence), sizeof(sum));
    const std::span packed(start_of(sequence) + sizeof(sum), size - sizeof(sum));
    return checksum(std::as_bytes(packed), sequence) == sum &&
           LZ4_decompress_safe(packed.data(), reinterpret_cast<char *>(&record), static_cast<int>(packed.size()),
                               sizeof(Record)) == sizeof(Record);
}

std::span<const Record> Spool::peek(Nanos patience, std::size_t most) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, patience, [&] { return counts().settled < published_; }) &&
        counts().settled >= last_put_) {
        memory_.shrink(size_for(0));
        peeked_ = std::vector<Record>();
    }
    std::uint64_t sequence = counts().settled;
    const std::size_t count = std::min<std::uint64_t>(most, published_ - sequence);
    peeked_.resize(std::max(peeked_.size(), count));
    std::size_t sound = 0;
    while (sound < count && unpack(++sequence, peeked_[sound]))
        sound++;
    // A record that is damaged goes once all before it are settled.
    if (sound == 0 && count != 0) {
        drop_oldest();
        damage_ = "records in its spool were damaged, and are dropped";
    }
    return {peeked_.data(), sound};
}

void Spool::settle(std::uint64_t from, std::uint64_t through) {
    const std::scoped_lock lock(mutex_);
    change([&](Counts &state) {
        // Any that were overwritten while the sink held them got out after all.
        state.dropped -= std::min(state.settled, through) - from;
        state.written += through - from;
        state.settled = std::max(state.settled, through);
    });
    failing_ = false;
    for (Patience *patience : {&for_room_, &for_draining_}) {
        const Nanos earned = static_cast<std::int64_t>(through - from) * patience->per_record;
        patience->used -= counts().settled >= published_ ? patience->used : std::min(patience->used, earned);
    }
    changed_.notify_all();
}

void Spool::skip_through(std::uint64_t sequence) {
    const std::scoped_lock lock(mutex_);
    if (sequence > counts().settled && sequence <= published_)
        change([&](Counts &state) { state.written += sequence - std::exchange(state.settled, sequence); });
}

void Spool::set_failing(bool failing) {
    const std::scoped_lock lock(mutex_);
    failing_ = failing;
    changed_.notify_all();
}

void Spool::set_others_waiting(std::uint64_t count) {
    const std::scoped_lock lock(mutex_);
    change([&](Counts &state) { state.others_waiting = count; });
}

void Spool::drop_others(std::uint64_t count) {
    const std::scoped_lock lock(mutex_);
    change([&](Counts &state) { state.others_dropped += count; });
}

std::uint64_t Spool::settled() const {
    const std::scoped_lock lock(mutex_);
    return counts().settled;
}

Spool::Progress Spool::progress() const {
    const std::scoped_lock lock(mutex_);
    return {counts().written, published_ - counts().settled, counts().dropped, counts().others_dropped,
            !has_room(published_ + 1)};
}

} // namespace rocetop
