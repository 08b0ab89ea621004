#pragma once

#include "collect/host/news.hpp"

#include <functional>
#include <mutex>

namespace rocetop {

// Decides which queue pairs to ask for, and when. Each query costs an adapter a firmware command, so all are read in
// one dump now and then, and those that are busy one by one in between.
class QpPoller {
public:
    static constexpr std::chrono::milliseconds period{250};
    // For the dumps, and as many again for the busy ones.
    static constexpr unsigned queries_per_s = 500;

    struct Kernel {
        std::function<Resources()> dump;
        std::function<std::optional<QueuePair>(std::uint32_t device_index, const QpFacts &)> query = read_queue_pair;
        std::function<Nanos()> clock = monotonic_now;
        std::function<ManagedConnections(std::uint32_t device_index)> connections = read_connections;
    };

    explicit QpPoller(Kernel kernel) : kernel_(std::move(kernel)) {}

    // Any thread may call.
    void note(const qp_event &event);
    // Once a period. If it made a dump, `dumped` has the rest of that.
    QpReadings poll(std::optional<Resources> &dumped);

private:
    struct Watched {
        std::uint32_t port = 0;
        std::optional<std::uint32_t> send_psn;
        std::optional<std::uint32_t> receive_psn;
        Nanos read{};
        Nanos busy_until{};
        bool is_managed = false; // by the connection manager
    };

    using Wanted = std::pair<QpKey, std::uint32_t>; // and its port

    void dump(QpReadings &readings, Resources &resources);
    void query_busy(QpReadings &readings);
    void query(const std::vector<Wanted> &wanted, Nanos deadline, QpReadings &readings);
    void leave_to_the_dumps(const QpKey &key);

    Kernel kernel_;
    std::map<std::string, std::uint32_t, std::less<>> indexes_;
    Nanos next_dump_{};
    Nanos last_dump_took_{};
    std::mutex mutex_; // guards what follows, and is not held while the kernel is asked
    std::map<QpKey, Watched> watched_;
};

// How long to wait after a reading, given what it and the one before it took.
Nanos pause_after_reading(Nanos took, Nanos took_before);

} // namespace rocetop
