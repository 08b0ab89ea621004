#include "collect/host/qp_poller.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <set>

namespace rocetop {
namespace {

// A QP counts as busy for this long after it was set up, or its PSNs moved.
constexpr std::chrono::seconds busy_memory{10};

} // namespace

Nanos pause_after_reading(Nanos took, Nanos took_before) {
    // Slow readings come less often, so that they take a fifth of the firmware's time. One alone proves nothing: it may
    // have waited for a kernel lock, as while a new IPsec association loads its ciphers, and then there is news.
    return std::max<Nanos>(std::chrono::seconds(1) - took, 4 * std::min(took, took_before));
}

void QpPoller::note(const qp_event &event) {
    const std::scoped_lock lock(mutex_);
    if (event.kind == QP_DESTROYED) {
        watched_.erase({event.device, event.number});
    } else if (event.kind == QP_CHANGED && event.from_firmware == 0) {
        Watched &watched = watched_[{event.device, event.number}];
        watched.port = event.port;
        watched.busy_until = Nanos(event.time) + busy_memory;
    }
}

void QpPoller::leave_to_the_dumps(const QpKey &key) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = watched_.find(key); found != watched_.end())
        found->second.busy_until = {};
}

void QpPoller::query(const std::vector<Wanted> &wanted, Nanos deadline, QpReadings &readings) {
    std::map<std::uint32_t, std::vector<QueuePair>> in_error; // by device
    for (const auto &[key, port] : wanted) {
        if (kernel_.clock() >= deadline)
            break;
        try {
            const std::uint32_t device = indexes_.at(key.first);
            if (auto pair = kernel_.query(device, {DeviceName(key.first), port, key.second}))
                (pair->state == QpState::error ? in_error[device] : readings.pairs).push_back(std::move(*pair));
            else
                readings.gone.push_back(key);
        } catch (const SystemError &) {
            leave_to_the_dumps(key); // its number has gone to another kind of QP, or the driver would not say
        }
    }
    // Only the connection manager can tell an orderly disconnect from a failure. It is asked last, so that a disconnect
    // has had time to show, and once, since a job that ends closes thousands.
    for (auto &[device, pairs] : in_error) {
        try {
            const ManagedConnections connections = kernel_.connections(device);
            for (QueuePair &pair : pairs) {
                if (const auto found = connections.find(pair.number); found != connections.end())
                    pair.managed = found->second;
                readings.pairs.push_back(std::move(pair));
            }
        } catch (const SystemError &) {
            for (const QueuePair &pair : pairs)
                leave_to_the_dumps(QpKey(pair.device.text(), pair.number));
        }
    }
}

void QpPoller::dump(QpReadings &readings, Resources &resources) {
    resources = kernel_.dump();
    const auto before = std::exchange(indexes_, resources.indexes);
    readings.is_whole = true;
    readings.pairs = std::move(resources.queue_pairs);
    std::set<QpKey> listed;
    for (const QueuePair &pair : readings.pairs)
        listed.emplace(pair.device.text(), pair.number);
    std::vector<Wanted> missing;
    std::unique_lock lock(mutex_);
    for (const auto &[key, watched] : watched_) {
        if (listed.contains(key))
            continue;
        if (indexes_.contains(key.first))
            missing.emplace_back(key, watched.port);
        else if (before.contains(key.first) && !resources.problems.contains(key.first))
            readings.gone.push_back(key);
    }
    lock.unlock();
    // A dump skips entries when others are destroyed under it, and the kernel gives all of it up for one QP that the
    // driver will not be asked about, such as mlx5's for RSS. So each absence is checked.
    query(missing, Nanos::max(), readings);
    const Nanos took = kernel_.clock() - readings.began;
    next_dump_ =
        readings.began + std::max<Nanos>(took + pause_after_reading(took, std::exchange(last_dump_took_, took)),
                                         Nanos(std::chrono::seconds(1)) * std::ssize(readings.pairs) / queries_per_s);
}

// Those that have waited longest come first.
void QpPoller::query_busy(QpReadings &readings) {
    std::vector<std::pair<Nanos, Wanted>> busy;
    std::unique_lock lock(mutex_);
    for (const auto &[key, watched] : watched_)
        if (watched.busy_until > readings.began && indexes_.contains(key.first))
            busy.emplace_back(watched.read, Wanted(key, watched.port));
    lock.unlock();
    const auto end =
        busy.begin() + std::min<std::ptrdiff_t>(std::ssize(busy), queries_per_s * period / std::chrono::seconds(1));
    std::partial_sort(busy.begin(), end, busy.end());
    std::vector<Wanted> wanted;
    std::transform(busy.begin(), end, std::back_inserter(wanted), [](const auto &entry) { return entry.second; });
    query(wanted, readings.began + period / 5, readings);
}

QpReadings QpPoller::poll(std::optional<Resources> &dumped) {
    QpReadings readings{kernel_.clock()};
    if (readings.began + period / 2 >= next_dump_)
        dump(readings, dumped.emplace());
    else
        query_busy(readings);
    readings.ended = kernel_.clock();

    const std::scoped_lock lock(mutex_);
    // One that was closed in order may have been destroyed before the connections were read. The next reading tells.
    std::erase_if(readings.pairs, [this](const QueuePair &pair) {
        return pair.state == QpState::error && !pair.managed &&
               std::exchange(watched_[QpKey(pair.device.text(), pair.number)].is_managed, false);
    });
    for (const QueuePair &pair : readings.pairs) {
        Watched &watched = watched_[{std::string(pair.device.text()), pair.number}];
        const bool has_moved =
            watched.read != Nanos(0) && (watched.send_psn != pair.send_psn || watched.receive_psn != pair.receive_psn);
        watched = {pair.port,
                   pair.send_psn,
                   pair.receive_psn,
                   readings.ended,
                   has_moved && pair.is_connected() ? readings.ended + busy_memory : watched.busy_until,
                   watched.is_managed || pair.managed};
    }
    for (const QpKey &key : readings.gone)
        if (const auto found = watched_.find(key);
            found != watched_.end() && found->second.busy_until < readings.began + busy_memory)
            watched_.erase(found);
    return readings;
}

} // namespace rocetop
