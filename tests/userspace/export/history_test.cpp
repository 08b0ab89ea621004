// What the history keeps when it is short of room, and when it lets go.
#include "present/sql/query.hpp"
#include "source/history/reader.hpp"
#include "support/files.hpp"
#include "support/history_load.hpp"

#include <gmock/gmock.h>

namespace rocetop::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;
using testing::Contains;
using testing::Field;
using testing::IsEmpty;

// Far below what users may choose, so that little traffic fills it.
constexpr HistoryLimits small = {days(7), 3 << 20};
constexpr HistoryLimits roomy = {days(7), 1 << 30};

class History : public testing::Test {
protected:
    struct Answer {
        std::vector<Session> sessions;
        std::uint64_t packets = 0;
        Summary summary;
    };

    HistoryLoad &open(HistoryLimits limits) {
        const WallTime now = load_ ? load_->now() : start_;
        load_.reset();
        return load_.emplace(directory_.path(), limits, now);
    }

    std::filesystem::path file() const { return history_file(directory_.path()); }

    Answer ask(TimeSpan span = {}, std::optional<std::uint32_t> qp = {}) const {
        Answer answer;
        const auto keep = [&](const Session &session) {
            answer.sessions.push_back(session);
            answer.packets += session.s2d.counters.packets + session.d2s.value().counters.packets;
        };
        answer.summary =
            HistorySource(HistoryReader::Copy{file()}, span)
                .ask({.on_session = keep, .selection = Selection{.qp = qp}, .links = !qp, .findings = true});
        return answer;
    }

    std::string sql(const std::string &query) const {
        return run_query({}, query, HistorySource(HistoryReader::Copy{file()}, {}).views()).rows.at(0).at(0).characters;
    }

    void expect_exact_totals(std::uint64_t packets) const {
        const Answer all = ask();
        EXPECT_EQ(all.packets, packets);
        EXPECT_EQ(all.summary.overview.statistics.received_packets, packets);
        EXPECT_EQ(sql("SELECT sum(s2d_packets + d2s_packets) FROM session_records"), std::to_string(packets));
        EXPECT_LE(std::stoull(sql("SELECT (SELECT sum(pgsize) FROM dbstat('stored'))")), small.bytes);
    }

    const WallTime start_ = std::chrono::floor<days>(std::chrono::system_clock::now() - days(400));
    TemporaryDirectory directory_;
    std::optional<HistoryLoad> load_;
};

TEST_F(History, KeepsEverySessionAndFindingOfAWeekAtACoarserStep) {
    HistoryLoad &load = open(small);
    for (int window = 0; window < 7 * 24 * 2 - 1; window++)
        load.report(30min, {{.count = 30}, {.first = 30, .count = 10, .is_lossy = true}});
    expect_exact_totals(load.packets());

    const Answer all = ask();
    ASSERT_EQ(all.sessions.size(), 40);
    EXPECT_EQ(all.sessions[0].s2d.timing.samples, 335 * 800);
    EXPECT_EQ(all.summary.links.links.size(), 40);
    ASSERT_EQ(all.summary.findings.size(), 10);
    EXPECT_EQ(all.summary.findings[0].intervals, 335);
    EXPECT_EQ(all.summary.findings[0].began, start_);
    EXPECT_THAT(all.summary.blind_spots, IsEmpty());
    EXPECT_THAT(all.summary.reach,
                testing::ContainsRegex("^every interval since .*, every session, .* failures since"));

    const Answer latest = ask({load.now() - 1min});
    EXPECT_EQ(latest.sessions.at(0).s2d.timing.samples, 800);
    const Answer old = ask({start_ + 25h, start_ + 26h}, HistoryLoad::client_qp(7));
    EXPECT_EQ(old.sessions.size(), 1);
    EXPECT_THAT(old.summary.blind_spots, Contains(Field(&BlindSpot::kind, BlindSpotKind::rolled_up)));
}

TEST_F(History, GivesTheSameFromRollUpsAsFromRows) {
    HistoryLoad &load = open(roomy);
    for (int window = 0; window < 100; window++)
        load.report(10s, {{.count = 20, .is_lossy = true}});
    const auto figures = [&] {
        std::vector<std::tuple<std::uint64_t, CounterWords, std::uint64_t, double, double, double>> all;
        for (const Session &s : ask().sessions)
            all.emplace_back(s.id, std::bit_cast<CounterWords>(static_cast<const flow_counters &>(s.s2d.counters)),
                             s.s2d.timing.samples, s.s2d.timing.p50, s.s2d.timing.p99, s.s2d.psn_rate.value());
        std::ranges::sort(all);
        return all;
    };
    const auto rolled = figures();
    EXPECT_EQ(sql("SELECT count(*) FROM stored.session_rollups"), "60");
    EXPECT_EQ(ask({start_ + 95s, start_ + 405s}).sessions.at(0).s2d.timing.samples, 31 * 800);
    Connection(file(), Connection::Purpose::write).execute("DELETE FROM rollup_periods");
    EXPECT_EQ(figures(), rolled);
}

TEST_F(History, UnderChurnKeepsTotalsAndTheSessionsInTrouble) {
    HistoryLoad &load = open(small);
    load.report(10s, {{.count = 1}});
    load.report(10s, {{.count = 1, .is_lossy = true}});
    for (std::uint32_t first = 1; first < 12'000; first += 1000)
        load.report(10s, {{.first = first, .count = 1000, .hosts = 4, .has_ended = true}});
    expect_exact_totals(load.packets());

    EXPECT_EQ(ask({}, HistoryLoad::client_qp(0)).sessions.at(0).s2d.counters.packets, 20'000);
    EXPECT_THAT(ask({}, HistoryLoad::client_qp(1)).sessions, IsEmpty());
    EXPECT_EQ(ask({}, HistoryLoad::client_qp(12'000)).sessions.size(), 1);
    const Answer all = ask();
    EXPECT_THAT(all.summary.blind_spots, Contains(Field(&BlindSpot::reason, testing::HasSubstr("had no trouble"))));
    std::uint64_t opened = 0;
    for (const Link &link : all.summary.links.links)
        opened += link.ends[0].opened;
    EXPECT_EQ(opened, 12'001);
    EXPECT_EQ(sql("SELECT count(DISTINCT src_pid) FROM session_records WHERE src_qp IS NULL"), "4");
}

TEST_F(History, AFloodOfLossDoesNotPushAFailureOut) {
    HistoryLoad &load = open(small);
    load.report(10s, {{.count = 1, .has_failed = true, .has_ended = true}});
    for (int window = 0; window < 2; window++)
        load.report(10s, {{.first = 1, .count = 4000, .hosts = 64, .is_lossy = true}});
    expect_exact_totals(load.packets());

    const Answer failed = ask({}, HistoryLoad::client_qp(0));
    EXPECT_EQ(failed.sessions.size(), 1);
    EXPECT_EQ(failed.summary.findings.at(0).kind, "remote-error");
    EXPECT_THAT(failed.summary.findings, Contains(Field(&Finding::evidence, testing::HasSubstr("worst of several"))));
    EXPECT_THAT(failed.summary.blind_spots, Contains(Field(&BlindSpot::subject, "finding_records")));
}

TEST_F(History, ExpiresRowsOneByOneAndPeriodsWhole) {
    HistoryLoad &load = open({1h, roomy.bytes});
    for (int window = 0; window < 200; window++)
        load.report(1min, {{.count = 20}});
    EXPECT_EQ(ask().sessions.at(0).s2d.timing.samples, 61 * 800);

    HistoryLoad &tight = open({1h, small.bytes});
    for (int window = 0; window < 100; window++)
        tight.report(1min, {{.count = 100}});
    EXPECT_THAT(ask().sessions.at(0).s2d.timing.samples / 800, testing::AllOf(testing::Ge(61), testing::Le(70)));
}

TEST_F(History, OutlastsAStepOfTheClockByItsAge) {
    open(roomy).report(10s, {{.count = 1}});
    for (const bool while_running : {true, false}) {
        load_->step_clock(days(90));
        (while_running ? *load_ : open(roomy)).report(days(2), {});
        EXPECT_EQ(ask().sessions.size(), 1);
    }
    for (int day = 0; day < 6; day++)
        load_->report(days(1), {});
    EXPECT_THAT(ask().sessions, IsEmpty());
}

TEST_F(History, IsWholeInACopyWithoutItsLog) {
    open(roomy).report(10s, {{.count = 3}});
    load_->report(10s, {{.first = 3, .count = 1}});
    const std::filesystem::path copy = directory_.path() / "copy.db";
    std::filesystem::copy_file(file(), copy);
    std::size_t sessions = 0;
    HistorySource(HistoryReader::Copy{copy}, {}).ask({.on_session = [&](const Session &) { sessions++; }});
    EXPECT_EQ(sessions, 4);
}

TEST_F(History, GoesOnInACopyWhenAReaderNeverLetsGo) {
    open(small).report(10s, {{.count = 10}});
    const HistoryReader stuck(directory_.path());
    stuck.connection().execute("BEGIN; SELECT count(*) FROM session_records");
    Connection(file(), Connection::Purpose::write)
        .execute("CREATE TABLE filler AS SELECT zeroblob(70000000); DROP TABLE filler");
    const std::uint64_t packets = load_->packets();
    EXPECT_THAT([&] { load_->report(10s, {}); }, testing::ThrowsMessage<Error>(testing::HasSubstr("too long")));

    open(small).report(10s, {{.count = 10}});
    expect_exact_totals(packets + load_->packets());
    EXPECT_EQ(stuck.connection().integer("SELECT count(*) FROM session_records"), 10);
}

} // namespace
} // namespace rocetop::test
