#pragma once

#include "host/evidence.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

namespace rocetop {

// Records about the host, as JSON lines on their way to a sink. They stand outside the numbered sequence of session
// records, and are not kept over a crash: the counters themselves are.
class HostRecords {
public:
    static constexpr std::size_t capacity = 8192;

    // When it is full, the new record is dropped and counted.
    void put(const Port &changes, WallTime time);
    void put(const QpFailure &failure);
    void wait_until_empty(Nanos patience);
    std::uint64_t dropped() const;

    // The sink's side. They stay until they are settled, one by one.
    std::vector<std::string> peek() const;
    void settle();

private:
    void put(std::string line);

    mutable std::mutex mutex_;
    std::condition_variable settled_;
    std::deque<std::string> lines_;
    std::uint64_t dropped_ = 0;
};

} // namespace rocetop
