#include "base/error.hpp"
#include "collect/host/watch.hpp"
#include "support/files.hpp"

#include <gtest/gtest.h>
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#include "collect/host/process.hpp"
#include "support/host.hpp"
#include <future>

namespace rocetop::test {
namespace {

using namespace std::chrono_literals;

QueuePair rc(std::uint32_t number, std::uint32_t peer, std::uint32_t pid, QpState state = QpState::rts) {
    return {{DeviceName("dev0"), 1, number, peer, QpType::rc, state}, PlayedHost::process(pid)};
}

// With no hooks.
class QueuePairs : public testing::Test, public PlayedHost { // NOLINT(misc-multiple-inheritance)
protected:
    // Reads the table, ten seconds on unless told otherwise.
    void dump(const std::vector<QueuePair> &pairs, Nanos later = 10s) {
        now += later;
        resources.indexes["dev0"] = 1;
        resources.queue_pairs = pairs;
        std::optional<Resources> dumped;
        table.add(poller.poll(dumped));
        table.forget(now - 60s);
        log.note_resources(dumped.value());
        settle();
    }

    void count_exhausted_retries() {
        Port counted;
        counted.status = port;
        counted.seconds = 1;
        counted.figures[static_cast<std::size_t>(Metric::retries_exceeded)].change = 1;
        log.note_ports({counted});
    }

    std::uint32_t pid_of(std::optional<std::uint32_t> number, std::optional<std::uint32_t> peer, Nanos time,
                         const char *local = "192.0.2.1") const {
        const QpLife *life = table.find(*paths, {address(local), number, address("192.0.2.9"), peer, time});
        return life != nullptr ? life->owner->pid : 0;
    }

    Resources resources;
    std::map<std::uint32_t, QueuePair> answers; // to single queries
    bool refuses_queries = false;
    std::optional<ManagedConnections> connections = ManagedConnections(); // nothing, to refuse their dump
    unsigned connection_dumps = 0;
    QpPoller poller{{[this] { return resources; },
                     [this](std::uint32_t, const QpFacts &qp) {
                         if (refuses_queries)
                             throw SystemError("cannot list a queue pair", ETIMEDOUT);
                         return answers.contains(qp.number) ? std::optional(answers.at(qp.number)) : std::nullopt;
                     },
                     [this] { return now; },
                     [this](std::uint32_t) {
                         connection_dumps++;
                         return connections ? *connections : throw SystemError("cannot list connections", ETIMEDOUT);
                     }}};
    HostLog log;
};

TEST_F(QueuePairs, AreFoundOnlyOnTheirOwnDeviceWithTheirOwnPeer) {
    dump({rc(17, 40, 100)});
    EXPECT_EQ(pid_of(17, 40, now), 100U);
    EXPECT_EQ(pid_of(17, {}, now), 100U);
    EXPECT_EQ(pid_of(17, 41, now), 0U);
    EXPECT_EQ(pid_of(17, 40, now, "192.0.2.2"), 0U);
    EXPECT_EQ(pid_of(17, 40, now, "192.0.2.3"), 0U);
}

TEST_F(QueuePairs, APeersNumberIsEnoughUnlessTwoShareIt) {
    dump({rc(17, 40, 100), rc(18, 41, 101), rc(19, 41, 102)});
    EXPECT_EQ(pid_of({}, 40, now), 100U);
    EXPECT_EQ(pid_of({}, 41, now), 0U);
}

TEST_F(QueuePairs, AReusedNumberKeepsEachSessionsOwnProcess) {
    dump({rc(17, 40, 100)});
    const Nanos first = now;
    dump({});
    dump({rc(17, 40, 200)});
    EXPECT_EQ(pid_of(17, 40, first), 100U);
    EXPECT_EQ(pid_of(17, 40, now), 200U);
    dump({rc(17, 40, 200)}, 60s);
    EXPECT_EQ(pid_of(17, 40, first), 0U);
}

TEST_F(QueuePairs, AFailedDumpIsNotADeparture) {
    dump({rc(17, 40, 100)});
    resources.problems["dev0"] = "timeout";
    refuses_queries = true;
    dump({});
    EXPECT_EQ(table.live().size(), 1U);
    EXPECT_EQ(pid_of(17, 40, now + 5s), 100U);

    refuses_queries = false;
    dump({});
    EXPECT_TRUE(table.live().empty());
}

TEST_F(QueuePairs, AreReadOneByOneWhileAnotherBreaksTheDump) {
    dump({rc(17, 40, 100)});
    resources.problems["dev0"] = "cannot list queue pairs";
    answers[17] = rc(17, 40, 100, QpState::error);
    dump({}, 60s);
    EXPECT_EQ(troubles_after(1s).failures.size(), 1U);
}

TEST_F(QueuePairs, OneThatADumpSkippedHasNotGone) {
    dump({rc(17, 40, 100)});
    answers[17] = rc(17, 40, 100);
    dump({});
    EXPECT_EQ(table.live().size(), 1U);
}

TEST_F(QueuePairs, AreAskedForWithinTheBudgetAndBusyOnesMostOften) {
    std::map<std::uint32_t, unsigned> queries;
    std::uint32_t psn = 0;
    const auto ask = [&](std::uint32_t number) {
        queries[number]++;
        QueuePair pair = rc(number, number, 100);
        pair.send_psn = number < 1000 ? ++psn : 0;
        return pair;
    };
    const auto ask_all = [&] {
        Resources all;
        all.indexes["dev0"] = 1;
        for (std::uint32_t number = 0; number < 10000; number++)
            all.queue_pairs.push_back(ask(number));
        return all;
    };
    QpPoller dense({ask_all, [&](std::uint32_t, const QpFacts &qp) { return ask(qp.number); }, [this] { return now; }});
    for (const Nanos end = now + 100s; now < end; now += QpPoller::period) {
        std::optional<Resources> dumped;
        dense.poll(dumped);
    }
    unsigned total = 0;
    for (const auto &[number, count] : queries)
        total += count;
    EXPECT_LE(total, 100 * 2 * QpPoller::queries_per_s);
    EXPECT_EQ(queries[5000], 5U);
    EXPECT_GE(std::min(queries[0], queries[999]), 8 * queries[5000]);
}

TEST_F(QueuePairs, TheErrorStateIsReportedOnceUnlessItIsADisconnect) {
    QueuePair closing = rc(18, 41, 100, QpState::error);
    closing.managed = {{}, {}, true};
    dump({rc(17, 40, 100), rc(18, 41, 100)});
    dump({rc(17, 40, 100, QpState::error), closing});
    dump({rc(17, 40, 100, QpState::error), rc(18, 41, 100, QpState::error)});

    const std::vector<QpFailure> failures = troubles_after(1s).failures;
    ASSERT_EQ(failures.size(), 1U);
    EXPECT_EQ(
        std::tuple(failures[0].qp.number, failures[0].qp.peer_number, failures[0].qp.owner.pid, failures[0].basis),
        std::tuple(17U, 40U, 100U, QpFailure::Basis::error_state));
    EXPECT_TRUE(troubles_after(1s).empty());
}

TEST_F(QueuePairs, SingleQueriesTellADisconnectFromAFailureByOneDumpOfConnections) {
    dump({rc(17, 40, 100), rc(18, 41, 100)});
    answers = {{17, rc(17, 40, 100, QpState::error)}, {18, rc(18, 41, 100, QpState::error)}};
    connections.reset();
    dump({});
    EXPECT_TRUE(troubles_after(1s).empty()) << "with no word from the connection manager";

    connections = ManagedConnections{{18, {{}, {}, true}}};
    connection_dumps = 0;
    dump({});
    const std::vector<QpFailure> failures = troubles_after(1s).failures;
    ASSERT_EQ(failures.size(), 1U);
    EXPECT_EQ(std::tuple(failures[0].qp.number, connection_dumps), std::tuple(17U, 1U));
}

TEST_F(QueuePairs, TheErrorStateWithALostConnectionIsAFailureOnlyIfItLasts) {
    std::vector<QueuePair> pairs = {rc(17, 40, 100), rc(18, 41, 100)};
    for (QueuePair &pair : pairs)
        pair.managed = ManagedConnection();
    dump(pairs);
    dump({rc(17, 40, 100, QpState::error), rc(18, 41, 100, QpState::error)});
    dump({rc(17, 40, 100, QpState::error)});

    const std::vector<QpFailure> failures = troubles_after(1s).failures;
    ASSERT_EQ(failures.size(), 1U);
    EXPECT_EQ(failures[0].qp.number, 17U);
}

TEST_F(QueuePairs, TheErrorStateIsNoFailureOnIwarp) {
    port.is_iwarp = true;
    count(0);
    QueuePair pair = rc(17, 40, 100);
    pair.managed = {{address("192.0.2.1"), 40000}, {address("192.0.2.9"), 4420}};
    dump({pair});
    pair.state = QpState::error;
    dump({pair});
    EXPECT_TRUE(troubles_after(1s).empty());
}

TEST_F(QueuePairs, OneThatStoodStillAndWentAsRetriesRanOutHasFailed) {
    std::vector<QueuePair> pairs = {rc(17, 40, 100), rc(18, 41, 200), rc(19, 42, 300)};
    for (std::uint32_t second = 0; second < 10; second++) {
        pairs[0].send_psn = 5;
        pairs[1].send_psn = std::min(second, 3U);
        pairs[2].send_psn = second;
        count(100, 1s);
        dump(pairs, 0s);
    }
    count(0, 1s, 1);
    dump({pairs[2]}, 0s);
    const std::vector<QpFailure> failures = troubles_after(4s).failures;
    ASSERT_EQ(failures.size(), 1U);
    EXPECT_EQ(failures[0].qp.owner.pid, 200U);
    EXPECT_EQ(failures[0].basis, QpFailure::Basis::retries_exceeded);
}

TEST_F(QueuePairs, ChangesAreReportedOnceAndStayEvidenceForAnotherInterval) {
    count_exhausted_retries();
    count_exhausted_retries();
    EXPECT_EQ(log.end_interval().at(0)[Metric::retries_exceeded].change, 2U);
    EXPECT_TRUE(log.end_interval().empty());
    count_exhausted_retries();
    EXPECT_EQ(log.evidence().ports.at(0)[Metric::retries_exceeded].change, 3U);
    EXPECT_EQ(log.end_interval().at(0)[Metric::retries_exceeded].change, 1U);
}

TEST_F(QueuePairs, PeaksOutlastTheUse) {
    resources.use["dev0"] = {.connections = 8, .memory_bytes = 10};
    dump({});
    resources.use["dev0"] = {.connections = 2, .memory_bytes = 20};
    dump({});
    const DeviceLoad load = log.evidence().loads.at(0);
    EXPECT_EQ(std::tuple(load.now.connections, load.peak.connections, load.peak.memory_bytes), std::tuple(2U, 8U, 20U));
}

TEST(HostWatch, OnlyReadingsThatStaySlowComeLessOften) {
    EXPECT_EQ(pause_after_reading(10ms, 10ms), 990ms);
    EXPECT_EQ(pause_after_reading(10s, 10ms), 40ms);
    EXPECT_EQ(pause_after_reading(10ms, 10s), 990ms);
    EXPECT_EQ(pause_after_reading(2s, 2s), 8s);
}

TEST(HostWatch, ABrokenDumpIsABlindSpot) {
    const TemporaryDirectory tree;
    std::promise<void> complained;
    std::once_flag once;
    HostWatch watch(
        Sysfs(tree.path()), [&](const std::string &) { std::call_once(once, [&] { complained.set_value(); }); }, {},
        [] {
            Resources resources;
            resources.problems["dev0"] = "cannot list queue pairs";
            return resources;
        });
    complained.get_future().wait();
    const std::vector<BlindSpot> spots = watch.blind_spots(false);
    ASSERT_EQ(spots.size(), 1U);
    EXPECT_EQ(std::tuple(spots[0].kind, spots[0].subject), std::tuple(BlindSpotKind::source_failed, "dev0"));
}

TEST(HostWatch, AStuckDumpHoldsUpNeitherQueriesNorPorts) {
    const TemporaryDirectory tree;
    tree.write("class/infiniband/dev0/ports/1/hw_counters/tx_bytes", "5\n");
    std::promise<void> entered;
    std::promise<void> release;
    std::once_flag once;
    const HostWatch watch(
        Sysfs(tree.path()), [](const std::string &) {}, {},
        [&] {
            std::call_once(once, [&] {
                entered.set_value();
                release.get_future().wait();
            });
            return Resources();
        });
    entered.get_future().wait();
    while (watch.evidence().ports.empty())
        std::this_thread::sleep_for(10ms);
    EXPECT_EQ(watch.evidence().ports[0][Metric::tx_bytes].total, 5U);
    EXPECT_TRUE(watch.evidence().loads.empty());
    release.set_value();
}

TEST(Owner, IsTheProcessOfAThread) {
    const TemporaryDirectory proc;
    proc.write("12/status", "Name:\tworker\nTgid:\t10\n");
    proc.write("10/comm", "two\nlines\n");
    proc.write("10/cgroup", "4:memory:/job/7\n0::/\n");
    proc.write("20/cgroup", "0::/" + std::string(300, 'x') + "/pod\n");

    const Owner owner = process_of(12, proc.path());
    EXPECT_EQ(std::tuple(owner.pid, owner.name.text(), owner.cgroup.text()), std::tuple(10U, "two\nlines", "/job/7"));
    const Owner deep = process_of(20, proc.path());
    EXPECT_TRUE(deep.cgroup.text().starts_with("...x") && deep.cgroup.text().ends_with("x/pod"));
    EXPECT_EQ(process_of(99, proc.path()), (Owner{99, false, {}, {}}));
}

TEST(Owner, HasItsSlurmJobOrPodUnderEitherVersionOfCgroups) {
    const TemporaryDirectory node;
    node.write("pods/ml_trainer-0_1b4e28ba-2fa1-11d2-883f-0016d3cca427/main/0.log", "");
    const auto place = [&](const std::string &cgroups) {
        node.write("proc/10/cgroup", cgroups);
        const Owner owner = process_of(10, node.path() / "proc", node.path() / "pods");
        return std::string(owner.job.text())
            .append("|")
            .append(owner.pod_namespace.text())
            .append("|")
            .append(owner.pod.text());
    };
    EXPECT_EQ(place("0::/system.slice/slurmstepd.scope/job_4711/step_0/user/task_3\n"), "4711||");
    EXPECT_EQ(place("0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_batch/user/task_0\n"), "sEKNKTV3WPV500||");
    EXPECT_EQ(place("0::/system.slice/slurmstepd.scope/system\n"), "||");
    EXPECT_EQ(place("7:memory:/system.slice/slurmd.service\n4:freezer:/slurm_node7/uid_1000/job_12/step_batch\n0::/\n"),
              "12||");
    EXPECT_EQ(place("0::/kubepods.slice/kubepods-burstable.slice/"
                    "kubepods-burstable-pod1b4e28ba_2fa1_11d2_883f_0016d3cca427.slice/cri-containerd-ab.scope\n"),
              "|ml|trainer-0");
    EXPECT_EQ(place("9:memory:/kubepods/besteffort/pod1b4e28ba-2fa1-11d2-883f-0016d3cca427/ab\n"), "|ml|trainer-0");
    EXPECT_EQ(place("0::/../../pod1b4e28ba-2fa1-11d2-883f-0016d3cca427/ab\n"), "|ml|trainer-0");
    EXPECT_EQ(place("0::/kubepods/pod00000000-2fa1-11d2-883f-0016d3cca427/ab\n"),
              "||00000000-2fa1-11d2-883f-0016d3cca427");
    EXPECT_EQ(place("0::/user.slice/job_7/podman-1b4e28ba-2fa1-11d2-883f-0016d3cca427.scope\n"), "||");
}

// Soft-RoCE cannot bind counters, so this entry is laid out by hand, as the kernel's nldev.c does it.
TEST(CounterSet, HasCommonNamesAndItsQueuePairs) {
    std::vector<std::byte> buffer(1024);
    nlmsghdr *message = mnl_nlmsg_put_header(buffer.data());
    const auto nest = [&](std::uint16_t type, const std::function<void()> &fill) {
        nlattr *start = mnl_attr_nest_start(message, type);
        fill();
        mnl_attr_nest_end(message, start);
    };
    mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, 4);
    nest(RDMA_NLDEV_ATTR_RES_QP, [&] {
        for (const std::uint32_t number : {178U, 179U})
            nest(RDMA_NLDEV_ATTR_RES_QP_ENTRY, [&] { mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_RES_LQPN, number); });
    });
    nest(RDMA_NLDEV_ATTR_STAT_HWCOUNTERS, [&] {
        nest(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY, [&] {
            mnl_attr_put_strz(message, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, "local_ack_timeout_err");
            mnl_attr_put(message, RDMA_NLDEV_ATTR_PAD, 0, "");
            mnl_attr_put_u64(message, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, 31);
        });
    });

    const CounterSet set = parse_counter_set(Attributes(std::span(buffer).first(message->nlmsg_len), sizeof(*message)));
    EXPECT_EQ(set.id, 4U);
    EXPECT_EQ(set.queue_pairs, (std::vector<std::uint32_t>{178, 179}));
    EXPECT_EQ(set.totals[static_cast<std::size_t>(Metric::ack_timeouts)], 31U);
    EXPECT_EQ(set.totals[static_cast<std::size_t>(Metric::duplicates)], std::nullopt);
}

} // namespace
} // namespace rocetop::test
