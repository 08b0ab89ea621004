#pragma once

#include "collect/host/hook_reader.hpp"
#include "collect/host/host_log.hpp"
#include "collect/host/interfaces.hpp"
#include "collect/host/port_reader.hpp"
#include "collect/host/qp_hooks.hpp"
#include "collect/host/qp_poller.hpp"
#include "model/blind_spot.hpp"

#include <thread>

namespace rocetop {

// Reads the host. Firmware answers for counters and queue pairs and may take seconds, so each kind of reading has a
// thread of its own, and no call here waits for one. Any thread may call.
class HostWatch {
public:
    using Complain = std::function<void(const std::string &)>;

    // Without `hooks` it makes its own, if the tree is the running kernel's.
    HostWatch(const Sysfs &sysfs, Complain complain, std::shared_ptr<QpHooks> hooks = {},
              std::function<Resources()> dump = {});

    // Never null.
    std::shared_ptr<const Paths> paths() const;
    // In the order of their times, as far as that matters.
    std::vector<HostNews> take_news();
    // Those of now, without their times. Events that were lost are told of until `is_final`.
    std::vector<BlindSpot> blind_spots(bool is_final);
    std::vector<QpHook> hooks() const { return hooks_ ? hooks_->hooks() : std::vector<QpHook>(); }
    HostEvidence evidence() const;
    const Sysfs &sysfs() const { return sysfs_; }
    std::vector<Port> open_interval() const;
    std::vector<Port> end_interval();

private:
    using Pause = Nanos (*)(Nanos took, Nanos took_before);

    std::jthread repeat(void (HostWatch::*step)(), Pause pause);
    void read_paths();
    void read_ports();
    void read_queue_pairs();
    void await_events();
    void take_events();
    void count_packets(const std::set<QpKey> &ports);
    void post(HostNews news);

    Sysfs sysfs_;
    Complain complain_;
    std::shared_ptr<QpHooks> hooks_;
    QpPoller poller_;
    PortReader port_reader_;

    std::mutex events_mutex_; // held while the ring is read, and taken before the other
    HookReader hook_reader_;

    mutable std::mutex mutex_;
    std::shared_ptr<const Paths> paths_ = std::make_shared<Paths>();
    HostLog log_;
    std::vector<HostNews> news_;
    std::uint64_t unposted_ = 0;
    std::uint64_t losses_told_ = 0;
    decltype(Resources::problems) problems_; // of the latest dump
    bool hides_namespaces_ = false;
    std::vector<std::jthread> threads_; // last, so that they stop first
};

} // namespace rocetop
