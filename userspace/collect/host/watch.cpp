#include "collect/host/watch.hpp"

#include "base/error.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <condition_variable>

namespace rocetop {
namespace {

// They are taken every second, unless the counting is held up.
constexpr std::size_t most_news = 1 << 18;

std::string_view cost_of_missing(std::string_view module) {
    return module == "ib_core"     ? "QPs that live briefly, or whose peer only the hooks know, may be missing"
           : module == "mlx5_core" ? "QPs that are made through DEVX, as by UCX and NVSHMEM, are missing"
           : module == "rdma_rxe"  ? "what a QP sent after it was last read is not counted"
                                   : "some failures to set up or keep a connection are not seen";
}

} // namespace

HostWatch::HostWatch(const Sysfs &sysfs, Complain complain, std::shared_ptr<QpHooks> hooks,
                     std::function<Resources()> dump)
    : sysfs_(sysfs), complain_(std::move(complain)),
      hooks_(hooks || !sysfs.is_live() ? std::move(hooks) : std::make_shared<QpHooks>()),
      poller_({dump ? std::move(dump) : [sysfs] { return read_resources(sysfs); }}), port_reader_(sysfs),
      hook_reader_(sysfs) {
    try {
        read_paths();         // so that the first view already has the IPsec policies
    } catch (const Error &) { // NOLINT(bugprone-empty-catch)
        // Its thread meets the same error, and complains.
    }
    read_ports(); // a queue pair's first reading needs to know its device, and its port's packets so far
    threads_.push_back(repeat(&HostWatch::read_paths, pause_after_reading));
    threads_.push_back(repeat(&HostWatch::read_ports, pause_after_reading));
    threads_.push_back(repeat(&HostWatch::read_queue_pairs,
                              [](Nanos took, Nanos) { return std::max<Nanos>(QpPoller::period - took, took); }));
    // The pause lets events gather, so that a process which makes many QPs wakes nobody for most of them.
    if (hooks_ && hooks_->fd() >= 0)
        threads_.push_back(
            repeat(&HostWatch::await_events, [](Nanos, Nanos) -> Nanos { return std::chrono::milliseconds(10); }));
}

std::jthread HostWatch::repeat(void (HostWatch::*step)(), Pause pause) {
    return std::jthread([this, step, pause](const std::stop_token &stop) {
        std::mutex alone;
        std::unique_lock lock(alone);
        std::condition_variable_any stopped;
        std::string last_complaint;
        Nanos complained_at{};
        Nanos took_before{};
        while (!stop.stop_requested()) {
            const Nanos began = monotonic_now();
            try {
                (this->*step)();
            } catch (const std::exception &error) {
                const bool is_fresh = began - std::exchange(complained_at, began) > std::chrono::minutes(5);
                if (std::exchange(last_complaint, error.what()) != error.what() || is_fresh)
                    complain_(last_complaint);
            }
            const Nanos took = monotonic_now() - began;
            stopped.wait_for(lock, stop, pause(took, std::exchange(took_before, took)), [] { return false; });
        }
    });
}

void HostWatch::post(HostNews news) {
    const std::scoped_lock lock(mutex_);
    if (news_.size() < most_news)
        news_.push_back(std::move(news));
    else
        unposted_++;
}

void HostWatch::read_paths() {
    if (hooks_)
        hooks_->attach_new();
    auto fresh = std::make_shared<Paths>(trace_paths(sysfs_, read_netdevs()));
    fresh->ipsec = read_ipsec();
    // Asking would load the RDMA core on a host that has no use for it.
    const bool hides =
        sysfs_.is_live() && std::filesystem::exists("/sys/module/ib_core/parameters") && namespaces_are_exclusive();
    const std::scoped_lock lock(mutex_);
    hides_namespaces_ = hides;
    if (*fresh != *paths_)
        paths_ = std::move(fresh);
}

void HostWatch::read_ports() {
    const std::vector<Port> ports = port_reader_.read();
    for (std::size_t i = 0; i < ports.size(); i++)
        post(PortNews{ports[i].status, port_reader_.samples()[i].time, ports[i].packets(),
                      ports[i][Metric::retries_exceeded].change.value_or(0)});
    const std::scoped_lock lock(mutex_);
    log_.note_ports(ports);
}

// A port's packets since the last reading say whether a PSN can have wrapped.
void HostWatch::count_packets(const std::set<QpKey> &ports) {
    for (const Port &port : ports.empty() ? std::vector<Port>() : evidence().ports)
        if (ports.contains({std::string(port.status.device.text()), port.status.number}))
            post(PortNews{port.status, monotonic_now(), read_packets(sysfs_, port)});
}

void HostWatch::read_queue_pairs() {
    std::optional<Resources> dumped;
    QpReadings readings = poller_.poll(dumped);
    std::set<QpKey> ports;
    for (const QueuePair &pair : readings.pairs)
        if (pair.is_connected() || pair.state == QpState::error)
            ports.emplace(pair.device.text(), pair.port);
    count_packets(ports);
    take_events();
    if (readings.is_whole || !readings.pairs.empty() || !readings.gone.empty())
        post(std::move(readings));
    if (!dumped)
        return;
    {
        const std::scoped_lock lock(mutex_);
        log_.note_resources(*dumped);
        problems_ = dumped->problems;
    }
    if (const auto problem = dumped->problems.begin(); problem != dumped->problems.end())
        throw Error(problem->first + ": " + problem->second);
}

void HostWatch::await_events() {
    constexpr int stop_check_ms = 200;
    if (pollfd ring{hooks_->fd(), POLLIN, 0}; ::poll(&ring, 1, stop_check_ms) <= 0)
        return;
    // A hook wakes us only when the ring is empty, and that is most of its cost. So the events of a set-up gather
    // first.
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    take_events();
}

void HostWatch::take_events() {
    const std::scoped_lock lock(events_mutex_);
    const std::vector<qp_event> events = hooks_ ? hooks_->take_events() : std::vector<qp_event>();
    std::set<QpKey> ports;
    for (const qp_event &event : events)
        if (event.kind == QP_LAST_LOOK)
            ports.emplace(event.device, event.port);
    count_packets(ports);
    for (const qp_event &event : events) {
        if (std::optional<HookNews> news = hook_reader_.read(event)) {
            poller_.note(news->event);
            post(std::move(*news));
        }
    }
}

std::vector<HostNews> HostWatch::take_news() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(news_, {});
}

std::vector<BlindSpot> HostWatch::blind_spots(bool is_final) {
    std::map<std::pair<std::string, std::string>, std::vector<std::string>> missing; // by module and problem
    for (const QpHook &hook : hooks())
        if (hook.is_needed && !hook.problem.empty())
            missing[{hook.module, hook.problem}].push_back(hook.function);
    std::vector<BlindSpot> spots;
    spots.reserve(missing.size());
    for (const auto &[cause, functions] : missing)
        spots.push_back({BlindSpotKind::missing_hook, cause.first,
                         fmt::format("There is no hook on {}: {}. So {}.", fmt::join(functions, ", "), cause.second,
                                     cost_of_missing(cause.first))});
    const std::scoped_lock lock(mutex_);
    for (const auto &[device, problem] : problems_)
        spots.push_back(
            {BlindSpotKind::source_failed, device,
             fmt::format("The kernel's list of its QPs is incomplete, so some may be missing: {}.", problem)});
    if (hides_namespaces_)
        spots.push_back({BlindSpotKind::other_namespace, "",
                         "RDMA devices in other network namespaces cannot be asked, so their ports, their QPs' PSNs "
                         "and any QP older than the hooks are not seen."});
    const std::uint64_t losses = unposted_ + (hooks_ ? hooks_->dropped_events() : 0);
    if (losses != losses_told_)
        spots.push_back({BlindSpotKind::source_drops, "QP hooks",
                         "Events came faster than they were read, so short-lived QPs may be missing."});
    losses_told_ = is_final ? losses : losses_told_;
    return spots;
}

std::shared_ptr<const Paths> HostWatch::paths() const {
    const std::scoped_lock lock(mutex_);
    return paths_;
}

HostEvidence HostWatch::evidence() const {
    const std::scoped_lock lock(mutex_);
    return log_.evidence();
}

std::vector<Port> HostWatch::open_interval() const {
    const std::scoped_lock lock(mutex_);
    return log_.open_interval();
}

std::vector<Port> HostWatch::end_interval() {
    const std::scoped_lock lock(mutex_);
    return log_.end_interval();
}

} // namespace rocetop
