#include "analyse/findings/finding_log.hpp"
#include "analyse/findings/job_watch.hpp"
#include "source/burst_meter.hpp"
#include "support/job_simulator.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <deque>
#include <set>

namespace rocetop::test {
namespace {

using namespace std::chrono_literals;

constexpr std::array pattern_names = {"ring", "tree", "all-to-all"};
constexpr std::array cause_names = {"healthy", "late", "path", "stopped"};

struct Judged {
    std::vector<Finding> findings;
    std::vector<Job> jobs;
    std::vector<BlindSpot> blind_spots;
};

// `change` may alter each window first.
Judged judge(const JobScenario &scenario, const std::function<void(Window &)> &change = {}) {
    JobWatch watch;
    FindingLog log;
    Judged judged;
    simulate(scenario, [&](const Window &window) {
        Window changed;
        if (change)
            change(changed = window);
        log.add(watch.close(change ? changed : window));
        for (const BlindSpot &spot : watch.blind_spots())
            add_blind_spot(judged.blind_spots, spot);
    });
    judged.findings = log.take();
    judged.jobs = watch.jobs();
    return judged;
}

bool is_right(const JobScenario &s, const Finding &finding) {
    const nlohmann::json figures = nlohmann::json::parse(finding.figures);
    if (figures.at("cause") != cause_names.at(static_cast<std::size_t>(s.fault)))
        return false;
    return s.fault == JobFault::path ? figures.at("sender_ip") == s.host(s.culprit).text() &&
                                           figures.at("receiver_ip") == s.host(s.receiver()).text()
                                     : figures.at("host") == s.host(s.culprit).text();
}

// ROCETOP_SIMULATED_JOBS=1000 makes it the full run, with jobs of up to 512 hosts.
TEST(Jobs, TheCulpritAloneIsNamedAndHealthyJobsRaiseNothing) {
    const char *asked = std::getenv("ROCETOP_SIMULATED_JOBS");
    const std::uint64_t count = asked != nullptr ? std::stoul(asked) : 120;
    struct Score {
        unsigned jobs = 0;
        unsigned right = 0;
        unsigned wrong = 0; // named someone else
    };
    std::array<std::array<Score, 3>, 4> scores{};
    for (std::uint64_t seed = 0; seed < count; seed++) {
        const JobScenario s = JobScenario::random(seed, asked != nullptr ? 512 : 32);
        const std::vector<Finding> findings = judge(s).findings;
        const bool is_wrong =
            !std::ranges::all_of(findings, [&](const Finding &finding) { return is_right(s, finding); });
        const bool is_missed = s.fault != JobFault::none && findings.empty();
        Score &score = scores.at(static_cast<std::size_t>(s.fault)).at(static_cast<std::size_t>(s.pattern));
        score = {score.jobs + 1, score.right + (is_wrong || is_missed ? 0 : 1), score.wrong + (is_wrong ? 1 : 0)};
        if (is_wrong || is_missed)
            fmt::print("seed {}: {} {} of {} hosts, culprit {}, compute {:.2f} s, exchange {:.2f}, delay {:.2f}, "
                       "jitter {:.3f}: {}\n",
                       seed, cause_names.at(static_cast<std::size_t>(s.fault)),
                       pattern_names.at(static_cast<std::size_t>(s.pattern)), s.hosts, s.host(s.culprit).text(),
                       s.compute, s.exchange, s.delay, s.jitter, is_missed ? "missed" : findings.front().figures);
    }
    std::array<Score, 2> sums; // of healthy jobs, then of the others
    for (std::size_t cause = 0; cause < scores.size(); cause++) {
        for (std::size_t pattern = 0; pattern < pattern_names.size(); pattern++) {
            const Score &score = scores.at(cause).at(pattern);
            fmt::print("{} {}: {} of {} right, {} wrong\n", cause_names.at(cause), pattern_names.at(pattern),
                       score.right, score.jobs, score.wrong);
            Score &sum = sums.at(cause != 0 ? 1 : 0);
            sum = {sum.jobs + score.jobs, sum.right + score.right, sum.wrong + score.wrong};
        }
    }
    EXPECT_LT(100 * sums[0].wrong, sums[0].jobs);
    EXPECT_GE(100 * sums[1].right, 95 * sums[1].jobs);
    EXPECT_LT(100 * sums[1].wrong, sums[1].jobs);
}

TEST(Jobs, FromPolledPsnsNoBystanderIsNamedAndAMissIsABlindSpot) {
    const char *asked = std::getenv("ROCETOP_SIMULATED_JOBS");
    const std::uint64_t count = asked != nullptr ? std::stoul(asked) : 240;
    unsigned faults = 0;
    unsigned named = 0;
    for (std::uint64_t seed = 0; seed < count; seed++) {
        JobScenario s = JobScenario::random(seed, 16);
        if (s.fault == JobFault::path)
            continue;
        // Steps of 1.5 to 4.5 s, which hold as little traffic as before.
        s.delay *= (s.compute + 1.5) / s.compute;
        s.compute += 1.5;
        s.poll_period = 0.25;
        const Judged judged = judge(s);
        for (const Finding &finding : judged.findings)
            EXPECT_TRUE(is_right(s, finding)) << "seed " << seed << ": " << finding.figures;
        if (s.fault == JobFault::none || (s.fault == JobFault::late && s.delay < 2 * s.poll_period))
            continue;
        faults++;
        named += judged.findings.empty() ? 0 : 1;
        const auto says_why = [](const BlindSpot &spot) { return !spot.reason.starts_with("Its round trips"); };
        EXPECT_TRUE(!judged.findings.empty() || std::ranges::any_of(judged.blind_spots, says_why)) << "seed " << seed;
    }
    fmt::print("{} of {} named\n", named, faults);
    EXPECT_GE(4 * named, 3 * faults);
}

TEST(Jobs, TwoOnOneFabricEachHaveTheirHostsAndSteps) {
    const Judged judged = judge({.hosts = 12, .steps = 300, .has_neighbour = true});
    ASSERT_EQ(judged.jobs.size(), 2U);
    const auto job =
        std::ranges::find_if(judged.jobs, [](const Job &each) { return each.addresses.starts_with("198.19."); });
    ASSERT_NE(job, judged.jobs.end());
    EXPECT_EQ(job->hosts, 12U);
    EXPECT_EQ(job->steps, 300U);
    EXPECT_NEAR(job->step_us.value(), 111'000, 3'000);
}

TEST(Jobs, AHostThatIsLateByMoreThanItsWorkIsNamedToo) {
    for (const Pattern pattern : {Pattern::ring, Pattern::tree, Pattern::all_to_all}) {
        for (const double delay : {0.1, 0.3}) {
            const JobScenario s = {
                .pattern = pattern, .hosts = 15, .fault = JobFault::late, .culprit = 11, .delay = delay};
            const Judged judged = judge(s);
            ASSERT_EQ(judged.findings.size(), 1U) << static_cast<int>(pattern) << ' ' << delay;
            EXPECT_TRUE(is_right(s, judged.findings[0]));
            EXPECT_NEAR(nlohmann::json::parse(judged.findings[0].figures).at("delay_us"), delay * 1e6, 12'000);
            EXPECT_EQ(judged.jobs.size(), 1U);
        }
    }
}

TEST(Jobs, ASlowPathInASmallRingMakesNoHostLate) {
    for (const double poll_period : {0.0, 0.02}) {
        for (int tenths = 2; tenths < 16; tenths++) {
            const JobScenario s = {.hosts = 4,
                                   .compute = 1.2,
                                   .fault = JobFault::path,
                                   .delay = tenths / 10.0,
                                   .poll_period = poll_period};
            const auto add_round_trips = [&](Window &window) {
                for (PairBursts &pair : window.bursts) {
                    pair.rtt_us = pair.hosts[0] == s.host(s.culprit) ? s.delay / 6 * 1e6 : 10;
                    pair.rtt_samples = 30;
                }
            };
            const Judged judged = judge(s, add_round_trips);
            ASSERT_EQ(judged.findings.size(), 1U) << tenths;
            EXPECT_TRUE(is_right(s, judged.findings[0]));
        }
    }
}

TEST(Jobs, StepsThatAreLongerThanAWindowAreFollowed) {
    for (const double compute : {4.0, 25.0}) {
        const JobScenario s = {.hosts = 32,
                               .steps = 10,
                               .compute = compute,
                               .exchange = 0.4,
                               .asks_first = true,
                               .fault = JobFault::late,
                               .culprit = 15,
                               .delay = compute / 2};
        const Judged judged = judge(s);
        ASSERT_EQ(judged.findings.size(), 1U) << compute;
        EXPECT_TRUE(is_right(s, judged.findings[0]));
    }
}

TEST(Jobs, OneHostsOwnViewNamesNobodyAndSaysSo) {
    const JobScenario s = {.pattern = Pattern::tree, .hosts = 15, .fault = JobFault::late, .culprit = 7, .delay = 0.04};
    // Host 1 sees its child 3 begin late, which only waits for host 7.
    const Judged judged = judge(s, [&](Window &window) {
        std::erase_if(window.bursts,
                      [&](const PairBursts &pair) { return std::ranges::count(pair.hosts, s.host(1)) == 0; });
    });
    EXPECT_TRUE(judged.findings.empty());
    ASSERT_EQ(judged.blind_spots.size(), 1U);
    EXPECT_TRUE(judged.blind_spots[0].reason.starts_with("Only one host's traffic"));
}

TEST(Jobs, OneWhoseSessionsCloseHasEndedAndNotStopped) {
    const JobScenario s = {.fault = JobFault::stopped};
    EXPECT_EQ(judge(s).findings.size(), 1U);
    const auto close_all = [](Window &window) {
        for (PairBursts &pair : window.bursts)
            pair.has_closed = true;
    };
    EXPECT_TRUE(judge(s, close_all).findings.empty());
}

TEST(Jobs, AStopInTheMiddleOfATreeIsABlindSpot) {
    const Judged judged = judge({.pattern = Pattern::tree, .steps = 10}, [](Window &window) {
        for (PairBursts &pair : window.bursts)
            pair.bursts.back().psns /= 2;
    });
    EXPECT_TRUE(judged.findings.empty());
    ASSERT_EQ(judged.blind_spots.size(), 1U);
    EXPECT_TRUE(judged.blind_spots[0].reason.starts_with("It fell silent"));
}

TEST(Jobs, HeartbeatsAreNoJob) {
    const JobScenario s;
    BurstMeter meter;
    Window window;
    window.ended = window.began + 20s;
    for (WallTime second = window.began; second < window.ended; second += 1s)
        for (const std::size_t client : {0, 1, 2, 3}) {
            const WallTime time = second + (client == 3 ? 300ms : 0ms);
            for (const std::size_t server : {4, 5})
                meter.add({{s.host(client), s.host(server)}, 1, 0, 1, time, time});
        }
    meter.end(window);
    JobWatch watch;
    EXPECT_TRUE(watch.close(window).empty());
    EXPECT_TRUE(watch.jobs().empty());
}

TEST(Bursts, ComeBackFromTheirTextAndDamageLosesOnlyItsPair) {
    const JobScenario s;
    const WallTime origin(1000s);
    const std::vector<PairBursts> pairs = {{{s.host(0), s.host(1)},
                                            {{origin - 1ms, origin + 2ms, 7, 99}, {origin + 1s, origin + 1s, 1, 5}},
                                            250ms,
                                            "a b;c",
                                            12.5,
                                            3,
                                            4096,
                                            true,
                                            true},
                                           {{s.host(1), Prefix::parse("2001:db8::1").address}}};
    const std::string text = bursts_as_text(pairs, origin);
    EXPECT_EQ(text, "198.18.0.1 198.18.0.2 a_b_c 250000 12500 3 4096 1 1 -1000 3000 7 99 1000000 0 1 5;198.18.0.2 "
                    "2001:db8::1  0 0 0 0 0 0;");
    EXPECT_EQ(bursts_as_text(bursts_from_text("x y;;198.18.0.1 198.18.0.2 j 1;" + text, origin), origin), text);
}

TEST(Jobs, PodsWithAnIndexHaveOneNameOnlyIfTheyWorkTogether) {
    const auto names_of = [](const std::vector<std::pair<int, int>> &links) {
        const auto host = [](int number) { return Prefix::parse(fmt::format("192.0.2.{}", number)).address; };
        std::deque<PairBursts> pairs;
        std::vector<const PairBursts *> all;
        for (const auto &[from, to] : links) {
            PairBursts &pair = pairs.emplace_back(PairBursts{{host(from), host(to)}});
            pair.job = fmt::format("ml/train-{}", from);
            for (int step = 0; step < 20; step++)
                pair.bursts.push_back({WallTime(1000s + step * 1s), WallTime(1000s + step * 1s + 100ms), 1000});
            all.push_back(&pair);
        }
        std::set<std::string> names;
        for (const JobTraffic &job : find_jobs(all))
            names.insert(job.name);
        return names;
    };
    EXPECT_EQ(names_of({{1, 2}, {2, 3}, {3, 1}}), std::set<std::string>{"ml/train"});
    EXPECT_EQ(names_of({{1, 2}, {3, 4}}), (std::set<std::string>{"ml/train-1", "ml/train-3"}));
}

} // namespace
} // namespace rocetop::test
