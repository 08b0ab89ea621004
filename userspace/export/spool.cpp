#include "export/spool.hpp"

#include <algorithm>

namespace rocetop {
namespace {

constexpr std::size_t batch = 256;
// A sink may hold the writer up this long, and earns more time with each record that it takes. So one that keeps
// up 1,000 records a second loses none, however many a sweep makes, and a slower one cannot stop the daemon.
constexpr Nanos longest_wait = std::chrono::seconds(3);
constexpr Nanos wait_per_record = std::chrono::milliseconds(1);

} // namespace

Spool::Spool(const std::filesystem::path &file, std::uint64_t published)
    : memory_(Mapping::of_file(file, sizeof(Header) + capacity * sizeof(Record))), published_(published) {
    if (!header().in_use)
        header() = {.settled = published, .written = 0, .dropped = 0, .in_use = true};
}

Record &Spool::place_of(std::uint64_t sequence) const {
    return reinterpret_cast<Record *>(&header() + 1)[sequence % capacity];
}

void Spool::wait_for_sink(std::unique_lock<std::mutex> &lock, const std::function<bool()> &done) {
    while (!done() && !failing_ && waited_ < longest_wait) {
        const Nanos began = monotonic_now();
        changed_.wait_for(lock, longest_wait - waited_);
        waited_ += monotonic_now() - began;
    }
}

void Spool::put(const Record &record) {
    std::unique_lock lock(mutex_);
    published_ = record.sequence - 1;
    const auto has_room = [&] { return record.sequence - header().settled <= capacity; };
    if (record.sequence % batch == 0 || !has_room())
        changed_.notify_all();
    wait_for_sink(lock, has_room);
    for (; !has_room(); header().settled++)
        header().dropped++;
    place_of(record.sequence) = record;
}

void Spool::publish(std::uint64_t sequence) {
    const std::lock_guard lock(mutex_);
    published_ = sequence;
    changed_.notify_all();
}

void Spool::wait_until_empty() {
    std::unique_lock lock(mutex_);
    wait_for_sink(lock, [&] { return header().settled >= published_; });
}

std::vector<Record> Spool::peek(Nanos patience, std::size_t most) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, patience, [&] { return header().settled < published_; });
    std::vector<Record> records;
    for (std::uint64_t sequence = header().settled + 1; sequence <= published_ && records.size() < most; sequence++)
        records.push_back(place_of(sequence));
    return records;
}

void Spool::settle(std::uint64_t from, std::uint64_t through) {
    const std::lock_guard lock(mutex_);
    Header &state = header();
    // Any that were overwritten while the sink held them got out after all.
    state.dropped -= std::min(state.settled, through) - from;
    state.written += through - from;
    state.settled = std::max(state.settled, through);
    failing_ = false;
    const Nanos earned = static_cast<std::int64_t>(through - from) * wait_per_record;
    waited_ -= state.settled >= published_ ? waited_ : std::min(waited_, earned);
    changed_.notify_all();
}

void Spool::skip_through(std::uint64_t sequence) {
    const std::lock_guard lock(mutex_);
    Header &state = header();
    if (sequence > state.settled && sequence <= published_)
        state.written += sequence - std::exchange(state.settled, sequence);
}

void Spool::set_failing(bool failing) {
    const std::lock_guard lock(mutex_);
    failing_ = failing;
    changed_.notify_all();
}

Spool::Progress Spool::progress() const {
    const std::lock_guard lock(mutex_);
    return {header().written, published_ - header().settled, header().dropped};
}

} // namespace rocetop
