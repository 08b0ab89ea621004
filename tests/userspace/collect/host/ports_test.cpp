#include "collect/host/devices.hpp"
#include "collect/host/port_reader.hpp"
#include "support/files.hpp"

#include <gtest/gtest.h>

namespace rocetop::test {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;
using Totals = std::map<std::string_view, std::uint64_t>;

constexpr std::uint64_t top32 = 0xffffffff;

class Ports : public testing::Test {
protected:
    // As on a real host, the class directory holds only a link.
    void write(const Files &files, const std::string &device = "dev0") {
        for (const auto &[name, contents] : files)
            tree.write(fs::path("devices") / device / "ports/1" / name, contents);
        fs::create_directories(tree.path() / "class/infiniband");
        if (const fs::path link = tree.path() / "class/infiniband" / device; !fs::exists(link))
            fs::create_directory_symlink("../../devices/" + device, link);
    }

    void set(const NamedCounts &counts) {
        for (const auto &[name, value] : counts)
            write({{name, std::to_string(value) + '\n'}});
    }

    // Gives each file its place in the list, from 1.
    Totals totals_of(const std::vector<std::string> &hw_counters) {
        for (std::size_t index = 0; index < hw_counters.size(); index++)
            set({{"hw_counters/" + hw_counters[index], index + 1}});
        Totals known;
        const Port port = reader.read().at(0);
        for (std::size_t metric = 0; metric < metric_count; metric++)
            if (const auto total = port.figures[metric].total)
                known[metrics()[metric].name] = *total;
        return known;
    }

    Port after(const NamedCounts &first, const NamedCounts &second) {
        set(first);
        reader.read();
        set(second);
        return reader.read().at(0);
    }

    TemporaryDirectory tree;
    Sysfs sysfs{tree.path()};
    std::map<std::string, NamedCounts> ethtool;
    PortReader reader{sysfs, false, [this](const std::string &interface) { return ethtool[interface]; }};
};

TEST_F(Ports, APcieLinkIsSlowOnlyBelowWhatBothEndsCanDo) {
    write({{"state", "4: ACTIVE"}});
    const auto is_slow = [&](const char *speed, const char *lanes, const char *slot_speed) {
        for (const auto &[name, text] : Files{{"card/current_link_speed", speed},
                                              {"card/current_link_width", lanes},
                                              {"card/max_link_speed", "32.0 GT/s PCIe"},
                                              {"card/max_link_width", "16"},
                                              {"max_link_speed", slot_speed},
                                              {"max_link_width", "16"}})
            tree.write("devices/slot/" + name, text);
        return reader.read().at(0).status.has_slow_bus();
    };
    fs::create_directory_symlink("../slot/card", tree.path() / "devices/dev0/device");
    EXPECT_TRUE(is_slow("16.0 GT/s PCIe", "16", "32.0 GT/s PCIe"));
    EXPECT_TRUE(is_slow("32.0 GT/s PCIe", "8", "32.0 GT/s PCIe"));
    EXPECT_FALSE(is_slow("16.0 GT/s PCIe", "16", "16.0 GT/s PCIe"));
    EXPECT_FALSE(is_slow("Unknown", "0", "32.0 GT/s PCIe"));
}

TEST_F(Ports, OneOverABondHasTheBondsRate) {
    write({{"rate", "200 Gb/sec (2X NDR)"}, {"gid_attrs/ndevs/0", "bond0"}});
    tree.write("class/net/bond0/bonding/slaves", "eth0 eth1");
    tree.write("class/net/bond0/speed", "400000");
    EXPECT_EQ(reader.read().at(0).status.gigabits_per_s, 400);
}

TEST_F(Ports, Mlx5) {
    set({{"counters/port_xmit_data", 1000},
         {"counters/port_rcv_data", 1ULL << 40},
         {"counters/port_xmit_packets", 70}});
    EXPECT_EQ(totals_of({"packet_seq_err", "out_of_sequence", "duplicate_request", "local_ack_timeout_err",
                         "rnr_nak_retry_err", "out_of_buffer", "np_ecn_marked_roce_packets", "np_cnp_sent",
                         "rp_cnp_handled", "lifespan"}),
              (Totals{{"tx_bytes", 4000},
                      {"rx_bytes", 1ULL << 42},
                      {"tx_packets", 70},
                      {"sequence_naks_received", 1},
                      {"out_of_sequence", 2},
                      {"duplicates", 3},
                      {"ack_timeouts", 4},
                      {"rnr_naks_received", 5},
                      {"out_of_buffer", 6},
                      {"ce_packets", 7},
                      {"cnps_sent", 8},
                      {"cnps_received", 9}}));
}

TEST_F(Ports, Bnxt) {
    EXPECT_EQ(totals_of({"tx_bytes", "rx_bytes", "seq_err_naks_rcvd", "oos_drop_count", "dup_req", "to_retransmits",
                         "rnr_naks_rcvd", "rx_out_of_buffer", "rx_ecn_marked_pkts", "tx_cnp_pkts", "rx_cnp_pkts"}),
              (Totals{{"tx_bytes", 1},
                      {"rx_bytes", 2},
                      {"sequence_naks_received", 3},
                      {"out_of_sequence", 4},
                      {"duplicates", 5},
                      {"ack_timeouts", 6},
                      {"rnr_naks_received", 7},
                      {"out_of_buffer", 8},
                      {"ce_packets", 9},
                      {"cnps_sent", 10},
                      {"cnps_received", 11}}));
}

TEST_F(Ports, BnxtWithTheNamesOfMlx5KeepsItsOwnErrors) {
    EXPECT_EQ(totals_of({"np_cnp_pkts", "req_remote_access_errors", "req_remote_invalid_request", "remote_op_err",
                         "resp_remote_access_errors", "resp_local_length_error", "res_rx_invalid_rkey",
                         "res_rx_no_perm", "res_rx_range_err"}),
              (Totals{{"cnps_sent", 1}, {"remote_errors", 2 + 3 + 4}, {"responder_errors", 7 + 8 + 9}}));
}

TEST_F(Ports, IrdmaAddsItsAddressFamilies) {
    EXPECT_EQ(
        totals_of({"ip4OutOctets", "ip6OutOctets", "ip4InOctets", "ip6InOctets", "RxECNMrkd", "cnpSent", "cnpHandled"}),
        (Totals{{"tx_bytes", 3}, {"rx_bytes", 7}, {"ce_packets", 5}, {"cnps_sent", 6}, {"cnps_received", 7}}));
}

TEST_F(Ports, Efa) {
    EXPECT_EQ(totals_of({"tx_bytes", "rx_bytes", "tx_pkts", "rx_pkts"}),
              (Totals{{"tx_bytes", 1}, {"rx_bytes", 2}, {"tx_packets", 3}, {"rx_packets", 4}}));
}

TEST_F(Ports, RxeCountsNoBytes) {
    EXPECT_EQ(totals_of({"sent_pkts", "rcvd_seq_err", "out_of_seq_request", "rcvd_rnr_err", "send_rnr_err",
                         "retry_exceeded_err"}),
              (Totals{{"tx_packets", 1},
                      {"sequence_naks_received", 2},
                      {"out_of_sequence", 3},
                      {"rnr_naks_received", 4},
                      {"out_of_buffer", 5},
                      {"retries_exceeded", 6}}));
}

TEST_F(Ports, Mlx4PrefersItsExtendedCounters) {
    write({{"counters/port_xmit_data", "7\n"}, {"counters_ext/port_xmit_data_64", "250"}});
    const Port port = reader.read().at(0);
    EXPECT_EQ(port[Metric::tx_bytes].total, 1000U);
    EXPECT_EQ(port.source(Metric::tx_bytes), "counters_ext/port_xmit_data_64");
    EXPECT_EQ(port.rate(port[Metric::tx_bytes]), std::nullopt);
}

TEST_F(Ports, OddFilesAndDevicesHideNothing) {
    write({{"counters/port_xmit_data", "N/A (no PMA)\n"},
           {"counters/port_rcv_data/directory", ""},
           {"counters/port_xmit_packets", "5\n"},
           {"state", "4: ACTIVE\n"},
           {"rate", "2.5 Gb/sec (1X SDR)\n"}},
          "dev10");
    write({{"state", ""}}, "dev2");
    tree.write("class/infiniband/a_file", "");
    fs::create_directory_symlink("nowhere", tree.path() / "class/infiniband/dangling");

    const std::vector<Port> ports = reader.read();
    ASSERT_EQ(ports.size(), 2U);
    EXPECT_EQ(ports[0].status.device.text(), "dev2");
    EXPECT_EQ(ports[1].status.state.text(), "ACTIVE");
    EXPECT_EQ(ports[1].status.gigabits_per_s, 2.5);
    EXPECT_EQ(ports[1][Metric::tx_bytes].total, std::nullopt);
    EXPECT_EQ(ports[1][Metric::rx_bytes].total, std::nullopt);
    EXPECT_EQ(ports[1][Metric::tx_packets].total, 5U);
}

TEST_F(Ports, AFileThatFailedIsLeftAlone) {
    write({{"counters/port_xmit_data", "N/A (no PMA)\n"}});
    EXPECT_EQ(after({}, {{"counters/port_xmit_data", 1}})[Metric::tx_bytes].total, std::nullopt);
}

TEST_F(Ports, RatesAreOverTheMeasuredTime) {
    using namespace std::chrono_literals;
    const PortSample first{{}, 10s, {{"counters/port_xmit_data", 100}}};
    const Port port = interpret({{}, 12500ms, {{"counters/port_xmit_data", 350}}}, &first);
    EXPECT_EQ(port.rate(port[Metric::tx_bytes]), 400.0);
}

TEST_F(Ports, ASaturatedCounterHasNoTotalOrRate) {
    const Port port = after({{"counters/port_xmit_data", top32 - 5}, {"counters/link_downed", 1}},
                            {{"counters/port_xmit_data", top32}, {"counters/link_downed", 255}});
    for (const Metric metric : {Metric::tx_bytes, Metric::link_downed}) {
        EXPECT_TRUE(port[metric].saturated);
        EXPECT_EQ(port[metric].total, std::nullopt);
        EXPECT_EQ(port[metric].change, std::nullopt);
    }
}

TEST_F(Ports, AWrapIsBelievedOnlyIfThePortHadThePackets) {
    const Port port = after(
        {{"counters/port_xmit_packets", 0},
         {"counters/port_rcv_packets", 0},
         {"hw_counters/out_of_sequence", top32 - 2},
         {"hw_counters/packet_seq_err", 3'000'000'000}},
        {{"counters/port_rcv_packets", 100}, {"hw_counters/out_of_sequence", 4}, {"hw_counters/packet_seq_err", 0}});
    EXPECT_EQ(port[Metric::out_of_sequence].change, 7U);
    EXPECT_EQ(port[Metric::sequence_naks_received].change, std::nullopt);
}

TEST_F(Ports, AResetCostsOneRate) {
    EXPECT_EQ(after({{"counters/port_xmit_data", 900}}, {{"counters/port_xmit_data", 10}})[Metric::tx_bytes].change,
              std::nullopt);
    EXPECT_EQ(after({}, {{"counters/port_xmit_data", 15}})[Metric::tx_bytes].change, 20U);
}

TEST_F(Ports, ANewSourceIsNoSpike) {
    EXPECT_EQ(
        after({{"counters/port_xmit_data", 1}}, {{"counters_ext/port_xmit_data_64", 1ULL << 50}})[Metric::tx_bytes]
            .change,
        std::nullopt);
}

TEST_F(Ports, PausesOfEachVendorOnABond) {
    write({{"gid_attrs/ndevs/0", "bond0\n"}});
    for (const char *member : {"mlx", "bnxt", "ice"})
        tree.write(fs::path("class/net/bond0") / (std::string("lower_") + member), "");
    const auto count = [&](std::uint64_t n) {
        ethtool = {{"mlx", {{"rx_prio3_pause", n}, {"rx_prio3_pause_duration", 50 * n}, {"tx_global_pause", 7 * n}}},
                   {"bnxt", {{"rx_pfc_ena_frames_pri3", 2 * n}, {"pfc_pri3_rx_duration_us", 80 * n}}},
                   {"ice", {{"tx_priority_5_xoff.nic", 3 * n}}}};
        return reader.read().at(0);
    };
    count(1);
    const Port port = count(11);
    EXPECT_EQ(port.pauses_received[3].frames.change, 30U);
    EXPECT_EQ(port.pauses_received[3].microseconds.change, 800U);
    EXPECT_EQ(port.pauses_sent[5].frames.total, 33U);
    EXPECT_EQ(port.percent_paused(port.pauses_sent[5]), std::nullopt);
    EXPECT_EQ(port.pauses_sent[whole_link].frames.change, 70U);
    EXPECT_EQ(port.pauses_sent[3].frames.total, std::nullopt);
}

TEST_F(Ports, PsnsAreKnownToMoveOnAnMlx5SubfunctionToo) {
    const std::map<std::string, bool> drivers = {{"mlx5_core", true}, {"mlx5_core.sf", true}, {"bnxt_en", false}};
    for (const auto &[driver, moves] : drivers) {
        write({{"../../device/uevent", ""}, {"state", "4: ACTIVE\n"}}, driver);
        fs::create_directory_symlink("drivers/" + driver, sysfs.device_path(driver) / "device/driver");
        EXPECT_EQ(sysfs.ports(driver).at(0).psns_move, moves) << driver;
    }
}

TEST_F(Ports, DevicesShowTheirStateBondAndOtherTraffic) {
    write({{"state", "4: ACTIVE\n"}, {"gid_attrs/ndevs/0", "eth0\n"}}, "member");
    write({{"state", "1: DOWN\n"}, {"../../device/net/eth1/dev_port", "0\n"}}, "single");
    write({{"../../parent", "eth0\n"}, {"hw_counters/sent_pkts", "9\n"}}, "soft");
    tree.write("class/net/bond0/bonding/mode", "");
    tree.write("class/net/eth0/statistics/tx_bytes", "1234\n");
    fs::create_directory_symlink("../bond0", tree.path() / "class/net/eth0/master");

    const std::vector<Device> devices = DeviceReader(sysfs).read();
    ASSERT_EQ(devices.size(), 3U);
    EXPECT_EQ(devices[0].active, true);
    EXPECT_EQ(devices[0].team, "bond0");
    EXPECT_EQ(devices[0].other_traffic.tx_bytes, 1234U);
    EXPECT_EQ(devices[1].active, false);
    EXPECT_EQ(devices[1].interfaces, "eth1");
    EXPECT_EQ(devices[1].team, "");
    EXPECT_EQ(devices[2].interface_traffic.tx_bytes, 1234U);
    EXPECT_EQ(devices[2].other_traffic.tx_bytes, std::nullopt);
}

} // namespace
} // namespace rocetop::test
