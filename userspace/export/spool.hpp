#pragma once

#include "base/mapping.hpp"
#include "model/session.hpp"

#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

namespace rocetop {

// Records on their way to a sink: a ring in a mapped file, which a killed daemon's successor carries on with.
//
// When it is full the writer waits for a sink that is working. Then the oldest record goes, and is counted.
class Spool {
public:
    static constexpr std::size_t capacity = 16384;

    struct Progress {
        std::uint64_t written = 0;
        std::uint64_t pending = 0;
        std::uint64_t dropped = 0;
    };

    // `published` is the latest sequence number in the journal.
    Spool(const std::filesystem::path &file, std::uint64_t published);

    // The writer's side. A record shows only once it is published, or the next one is put.
    void put(const Record &record);
    void publish(std::uint64_t sequence);
    // Gives up if the sink is failing or too slow.
    void wait_until_empty();

    // The sink's side. It waits up to `patience` for the oldest records, and they stay until they are settled.
    std::vector<Record> peek(Nanos patience, std::size_t most = 256);
    // The records after `from`, up to and including `through`, are safely out.
    void settle(std::uint64_t from, std::uint64_t through);
    // For records that the sink finds it wrote before it could settle them.
    void skip_through(std::uint64_t sequence);
    void set_failing(bool failing);

    Progress progress() const;

private:
    struct Header {
        std::uint64_t settled; // every record up to this one is written or dropped
        std::uint64_t written;
        std::uint64_t dropped;
        bool in_use;
    };

    Header &header() const { return *memory_.as<Header>(); }
    Record &place_of(std::uint64_t sequence) const;
    void wait_for_sink(std::unique_lock<std::mutex> &lock, const std::function<bool()> &done);

    Mapping memory_;
    mutable std::mutex mutex_;
    std::condition_variable changed_;
    std::uint64_t published_;
    bool failing_ = false;
    Nanos waited_{}; // beyond what the sink has earned, since it last caught up
};

} // namespace rocetop
