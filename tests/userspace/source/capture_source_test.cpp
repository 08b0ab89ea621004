// Recorded traffic, from the file to the JSON that `cache` prints, against the expected results beside each file.
#include "source/merge/file_source.hpp"

#include "present/reports.hpp"
#include "support/connection.hpp"
#include "support/files.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <fstream>

namespace rocetop::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

std::vector<Session> sessions_of(Source &source, const Selection &selection = {}) {
    std::vector<Session> sessions;
    source.ask({[&](const Session &session) { sessions.push_back(session); }, selection});
    return sessions;
}

json key_of(const json &src_ip, const json &dst_ip, const json &dst_qp) {
    return json::array({src_ip, dst_ip, dst_qp});
}

// Each direction that has packets, with what its session says of it.
std::map<json, json> flows_of(const std::vector<Session> &sessions) {
    std::ostringstream out;
    print_cache(out, {Mode::bidir, true, sessions, {}}, Format::json, 0);
    const json cache = json::parse(out.str());
    std::map<json, json> flows;
    for (const json &session : cache.at("sessions")) {
        for (const bool client : {true, false}) {
            json flow = session.at(client ? "s2d" : "d2s");
            if (flow.is_null() || flow.at("packets") == 0)
                continue;
            const std::string near = client ? "src" : "dst";
            const std::string far = client ? "dst" : "src";
            flow.update({{"src_qp", session.at(near + "_qp")},
                         {"service", session.at("service")},
                         {"protocol", session.at("protocol")},
                         {"client", client}});
            const json key = key_of(session.at(near + "_ip"), session.at(far + "_ip"), session.at(far + "_qp"));
            EXPECT_TRUE(flows.emplace(key, flow).second) << key << " is listed twice";
        }
    }
    return flows;
}

void expect_rtt(const json &want, const json &got, bool must_pair) {
    ASSERT_EQ(got.is_null(), want.is_null()) << got;
    if (want.is_null())
        return;
    constexpr double rounding = 1;
    EXPECT_GE(got.at("samples"), must_pair ? want.at("samples")[0] : json(1));
    EXPECT_LE(got.at("samples"), want.at("samples")[1]);
    const std::vector<double> ordered = {
        want.at("min").get<double>() - rounding, got.at("min"), got.at("p50"), got.at("p99"), got.at("max"),
        want.at("max").get<double>() + rounding};
    EXPECT_TRUE(std::ranges::is_sorted(ordered)) << got << " against " << want;
    if (got.at("samples") != want.at("samples")[1])
        return;
    for (const char *name : {"min", "mean", "max"})
        EXPECT_NEAR(got.at(name), want.at(name), rounding) << name;
    EXPECT_GE(got.at("p50"), want.at("p50")[0].get<double>() * 0.9 - rounding);
    EXPECT_LE(got.at("p50"), want.at("p50")[1].get<double>() * 1.1 + rounding);
}

void expect_flow(const json &want, const json &got, bool lossless) {
    for (const char *name : {"packets", "bytes", "send_bytes", "write_bytes", "read_bytes", "messages", "naks",
                             "rnr_naks", "retransmitted_packets", "ce_packets", "cnps", "service", "protocol"})
        EXPECT_EQ(got.at(name), want.at(name)) << name;
    EXPECT_EQ(got.at("client"), want.value("client", got.at("client")));
    EXPECT_TRUE(!lossless || (got.at("psn_gaps") == 0 && got.at("late_packets") == 0));

    const bool must_pair = want.at("must_pair");
    if (!want.at("src_qp").is_null() && (must_pair || !got.at("src_qp").is_null())) {
        EXPECT_EQ(got.at("src_qp"), want.at("src_qp"));
    }
    if (!want.at("src_qp").is_null() && (must_pair || !got.at("rtt_us").is_null()))
        expect_rtt(want.value("rtt_us", json()), got.at("rtt_us"), must_pair);
}

void expect_results_of(const std::filesystem::path &directory) {
    const std::vector<std::filesystem::path> paths = captures_in(directory);
    ASSERT_FALSE(paths.empty());
    for (const std::filesystem::path &path : paths) {
        SCOPED_TRACE(path.filename());
        FileSource source({path.string()});
        const std::vector<Session> sessions = sessions_of(source);
        const std::map<json, json> flows = flows_of(sessions);
        const json expected = json::parse(std::ifstream(expectation_of(path)));
        const json &wanted = expected.at("flows");

        EXPECT_EQ(source.ask({}).overview.statistics.received_packets, expected.at("received_packets"));
        EXPECT_EQ(source.ask({}).overview.statistics.created(), sessions.size());
        EXPECT_EQ(flows.size(), wanted.size());
        const bool lossless = std::all_of(wanted.begin(), wanted.end(), [](const json &flow) {
            return flow.at("naks") == 0 && flow.at("retransmitted_packets") == 0;
        });
        for (const json &want : wanted) {
            const json key = key_of(want.at("src_ip"), want.at("dst_ip"), want.at("dst_qp"));
            SCOPED_TRACE(key.dump());
            expect_flow(want, flows.at(key), lossless);
        }
    }
}

TEST(Captures, OfSoftRoceGiveTheirExpectedResults) {
    expect_results_of(bundled_captures());
}

TEST(Captures, OfOtherPeopleGiveTheirExpectedResults) {
    const char *directory = std::getenv("ROCETOP_PUBLIC_CAPTURES");
    if (directory == nullptr)
        GTEST_SKIP() << "ROCETOP_PUBLIC_CAPTURES names no directory of captures";
    expect_results_of(directory);
}

TEST(CaptureSource, ListsAgedSessionsWithRatesOverTheirLifeAndSelects) {
    const Connection early(18, 24);
    const Connection late(19, 25, {.src = ip("192.0.2.9")});
    const TemporaryDirectory directory;
    FileSource source({directory
                           .write("two.pcap", pcap_file({{1000s, early.client.write(0, 1000).frame()},
                                                         {1002s, early.server.ack(0).frame()},
                                                         {1100s, late.client.write(0).frame()}}))
                           .string()});

    const std::vector<Session> all = sessions_of(source);
    ASSERT_EQ(all.size(), 2);
    EXPECT_EQ(all[0].state, SessionState::aged);
    EXPECT_EQ(all[0].created, WallTime(1000s));
    EXPECT_EQ(all[0].last_seen, WallTime(1002s));
    EXPECT_EQ(all[0].s2d.send_write_rate, 500);
    EXPECT_EQ(all[1].state, SessionState::active);
    EXPECT_EQ(all[1].s2d.send_write_rate, std::nullopt);

    Selection selection;
    selection.qp = 18;
    EXPECT_EQ(sessions_of(source, selection).size(), 1);
    selection.source = Prefix::parse("192.0.2.8/29");
    EXPECT_EQ(sessions_of(source, selection).size(), 0);
}

TEST(CaptureSource, OfOneDirectionIsNoAllClearHoweverShort) {
    const Connection connection(18, 24);
    const TemporaryDirectory directory;
    const auto spots_of = [&](const Packet &second) {
        const std::string file =
            pcap_file({{1000s, connection.client.write(0).frame()}, {1000s + 1ms, second.frame()}});
        return FileSource({directory.write("short.pcap", file).string()}).ask({.findings = true}).blind_spots;
    };
    EXPECT_TRUE(spots_of(connection.server.ack(0)).empty());
    const std::vector<BlindSpot> spots = spots_of(connection.client.write(1));
    ASSERT_EQ(spots.size(), 1);
    EXPECT_EQ(spots[0].subject, "unpaired flows");
}

} // namespace
} // namespace rocetop::test
