#pragma once

#include "analyse/findings/diagnoser.hpp"
#include "analyse/findings/finding_log.hpp"
#include "source/source.hpp"

#include <deque>
#include <memory_resource>
#include <mutex>
#include <variant>

namespace rocetop {

// The findings and blind spots of a running observer. The thread that counts only queues its windows here, and they
// are judged by whoever calls catch_up() or asks, with no lock of the counting held. Any thread may call.
class RecentFindings {
public:
    // A live source's findings stay for this long after they have ended.
    static constexpr std::chrono::minutes live_memory{5};

    explicit RecentFindings(bool forgets)
        : memory_(forgets ? live_memory : Nanos::max()), log_(memory_, forgets ? most_findings : SIZE_MAX) {}

    void add(const Record &record);
    void close(Window window);
    void catch_up();

    // Adds the blind spots to a summary, with those of the window that is still open. With that window's changes, it
    // adds the findings too.
    void report(Summary &summary, const Window &open, const std::vector<Change> *changes,
                std::optional<WallTime> first_watched);

    // Of the windows that have been judged. It waits for no counting.
    Summary judged();

private:
    static constexpr std::size_t most_findings = 16384;

    // It has memory of its own. On the heap, what is made between two items would keep their pages from being freed.
    struct Queue {
        std::pmr::monotonic_buffer_resource memory;
        std::pmr::deque<std::variant<Change, Window>> items{&memory};
    };

    const Nanos memory_;
    std::mutex queue_mutex_;
    std::unique_ptr<Queue> queue_ = std::make_unique<Queue>();

    std::mutex mutex_; // guards what follows, and is taken before the other
    Diagnoser diagnoser_;
    FindingLog log_;
    std::vector<BlindSpot> blind_spots_;
    std::optional<WallTime> began_;
    std::optional<WallTime> judged_until_;
    std::optional<WallTime> last_packets_; // the end of the latest window with any in a session
};

} // namespace rocetop
