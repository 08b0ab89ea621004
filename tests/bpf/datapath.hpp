// The datapath under test: the shipped BPF object through BPF_PROG_TEST_RUN, or the native build.
#pragma once

#include "collect/table/tracker.hpp"
#include "model/counters.hpp"
#include "support/connection.hpp"

#include <gtest/gtest.h>

namespace rocetop::test {

using namespace std::chrono_literals;

constexpr std::uint32_t table_capacity = 1024;

enum class Hook : std::uint8_t { xdp, tc, native };

// Sessions call the interfaces eth0, eth1 and eth2.
struct Point {
    unsigned interface = 0;
    bool egress = false;
};

// How the kernel is to run a program.
struct Run {
    std::uint32_t linear = 0; // if not 0, the bytes in the frame's first buffer
    int repeats = 1;
};

class Datapath {
public:
    // An empty table. Null if this process may not load BPF programs.
    static std::unique_ptr<Datapath> make(Hook hook);
    virtual ~Datapath() = default;

    virtual FlowTable &table() = 0;
    virtual InterfaceName name_interface(std::uint32_t ifindex) const = 0;
    virtual std::uint32_t ifindex_of(unsigned interface) const = 0;
    // Fails the test if the program changes the frame or keeps it from going on. False if the kernel cannot make
    // such a frame.
    virtual bool feed(const Bytes &frame, Point point, Run run = {}) = 0;
    // Only native time can be moved. The kernel's runs by itself.
    virtual void pass(Nanos time) = 0;
};

class DatapathTest : public testing::TestWithParam<Hook> {
protected:
    void SetUp() override;
    void TearDown() override;

    void feed(const Bytes &frame, Point point = {});
    void feed(const Packet &packet, Point point = {}) { feed(packet.frame(), point); }
    void feed(const std::vector<Packet> &packets, Point point = {});
    // A write from the client, and its ACK, for each of `count` PSNs.
    void exchange(const Connection &connection, std::uint32_t psn, std::uint32_t count = 1);
    void pass(Nanos time) { datapath_->pass(time); }
    void set_mode(Mode mode);

    // In the order of their making.
    std::vector<Session> sessions();
    // These throw unless exactly one fits.
    Session session();
    Session session_to(std::uint32_t dst_qp);
    flow_counters s2d() { return session().s2d.counters; }
    flow_counters d2s() { return session().d2s.value().counters; }
    // The client QP of the session whose server has this QP, if both directions are in it.
    std::optional<std::uint32_t> peer_of(std::uint32_t server_qp);

    Statistics statistics() { return tracker_->overview().statistics; }
    std::uint64_t not_counted_as(not_counted_reason reason) { return statistics().not_counted.packets[reason]; }

    std::unique_ptr<Datapath> datapath_;
    Journal journal_;
    std::optional<Tracker> tracker_;

    const Connection connection_;
    const Sender &client = connection_.client;
    const Sender &server = connection_.server;
};

std::string hook_name(const testing::TestParamInfo<Hook> &info);

#define ON_EVERY_HOOK(suite)                                                                                           \
    INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values(Hook::xdp, Hook::tc, Hook::native), hook_name)
#define IN_THE_KERNEL(suite) INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values(Hook::xdp, Hook::tc), hook_name)
// For cases that move the clock, or need a large table.
#define NATIVELY(suite) INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values(Hook::native), hook_name)

} // namespace rocetop::test
