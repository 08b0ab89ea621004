// The datapath's cost for each packet, as a multiple of the baseline's.
#include "base/error.hpp"
#include "contenders.hpp"
#include "parts.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <deque>
#include <future>

namespace rocetop::bench {
namespace {

// What tc and IPv6 may cost beyond XDP with IPv4.
constexpr double allowed_surcharge = 0.25;
constexpr double aimed_surcharge = 0.1;

struct Variant {
    const char *name;
    Hook hook;
    bool ipv6;
};

constexpr std::array<Variant, 4> variants = {{{"XDP, IPv4", Hook::xdp, false},
                                              {"tc, IPv4", Hook::tc, false},
                                              {"XDP, IPv6", Hook::xdp, true},
                                              {"tc, IPv6", Hook::tc, true}}};

enum class Table : std::uint8_t {
    settled, // it knows every session before the clock starts
    empty,   // only the stream's opening is timed
    full,    // of other sessions; the baseline's has room
};

struct Scenario {
    std::string name;
    Traffic traffic;
    Target target = {}; // for XDP with IPv4
    Table table = Table::settled;
};

// Nanoseconds a packet, run by run: the baseline, each variant, then each peer.
using Costs = std::vector<Samples>;

// Every contender, loaded once, each with its own copy of the stream.
class Race {
public:
    Race(const Scenario &scenario, const Setup &setup);

    void run(Costs &costs);
    void audit();

private:
    struct Lane {
        Program program;
        Stream stream;
    };

    void add_lane(Program program, const Traffic &traffic);
    double time_batch(Lane &lane);

    const Scenario &scenario_;
    Feeder feeder_;
    Reference reference_;
    std::array<Product, variants.size()> products_;
    std::deque<Peer> peers_;
    std::vector<Lane> lanes_; // in the order of Costs
    Tally filling_;
};

Race::Race(const Scenario &scenario, const Setup &setup) : scenario_(scenario) {
    // The baseline is a unit of cost, so it counts RoCE whatever the others are given.
    Traffic traffic = scenario.traffic;
    traffic.transport = Transport::roce;
    add_lane(reference_.baseline(), traffic);

    traffic = scenario.traffic;
    for (std::size_t i = 0; i < variants.size(); i++) {
        const Program program = products_[i].program(variants[i].hook);
        traffic.ipv6 = variants[i].ipv6;
        if (scenario.table == Table::full) {
            Stream others({.sessions = usual_flows / 2, .first_session = traffic.sessions});
            feeder_.feed(program, others, others.traffic().opening_frames());
            filling_ = others.sent();
        }
        add_lane(program, traffic);
    }
    for (const std::string &description : setup.peers)
        add_lane(peers_.emplace_back(description).program(), scenario.traffic);
}

void Race::add_lane(Program program, const Traffic &traffic) {
    Lane &lane = lanes_.emplace_back(Lane{program, Stream(traffic)});
    if (scenario_.table != Table::empty)
        feeder_.feed(program, lane.stream, traffic.opening_frames() + BATCH_FRAMES);
}

double Race::time_batch(Lane &lane) {
    const std::uint64_t frames =
        scenario_.table == Table::empty ? scenario_.traffic.opening_frames() : std::uint64_t{BATCH_FRAMES};
    return static_cast<double>(feeder_.feed(lane.program, lane.stream, frames).count()) / static_cast<double>(frames);
}

void Race::run(Costs &costs) {
    Lane empty_xdp{reference_.empty(Hook::xdp), Stream({})};
    Lane empty_tc{reference_.empty(Hook::tc), Stream({})};
    Costs batches(lanes_.size());
    for (int batch = 0; batch < (scenario_.table == Table::empty ? 1 : batches_per_run); batch++) {
        const double xdp_overhead = time_batch(empty_xdp);
        const double tc_overhead = time_batch(empty_tc);
        for (std::size_t i = 0; i < lanes_.size(); i++)
            batches[i].push_back(time_batch(lanes_[i]) -
                                 (lanes_[i].program.hook == Hook::xdp ? xdp_overhead : tc_overhead));
    }
    costs.resize(lanes_.size());
    for (std::size_t i = 0; i < lanes_.size(); i++)
        costs[i].push_back(median(batches[i]));
}

void Race::audit() {
    expect_equal("packets that the baseline counted", reference_.baseline_packets(), lanes_[0].stream.sent().packets);
    for (std::size_t i = 0; i < variants.size(); i++) {
        const Tally sent = lanes_[1 + i].stream.sent();
        if (scenario_.table == Table::full)
            products_[i].audit().expect_analysed(filling_, sent.packets);
        else
            products_[i].audit().expect_analysed(sent);
        expect_equal("storage requests that were timed", products_[i].audit().storage_requests,
                     scenario_.traffic.is_nvme ? sent.exchanges : 0);
    }
}

Costs costs_of(const Scenario &scenario, const Setup &setup) {
    const int runs_per_race = scenario.table == Table::empty ? 1 : setup.runs;
    Costs costs;
    for (int done = 0; done < setup.runs; done += runs_per_race) {
        Race race(scenario, setup);
        for (int run = 0; run < runs_per_race; run++)
            race.run(costs);
        race.audit();
    }
    return costs;
}

// As with a receive queue, a flow's packets stay on one CPU.
Costs costs_on_one_cpu(const Scenario &scenario, const Setup &setup) {
    const auto work = [&] {
        check(bind_to_cpu(::sched_getcpu()), "cannot bind to a CPU");
        return costs_of(scenario, setup);
    };
    return std::async(std::launch::async, work).get();
}

void measure(const Scenario &scenario, const Setup &setup, Report &report) {
    const Costs costs = costs_on_one_cpu(scenario, setup);
    const Samples &baseline = costs[0];
    const auto add = [&](const std::string &contender, const Samples &cost, const Target &target) {
        report.add({scenario.name + ": " + contender, ratios(cost, baseline), "× baseline", target,
                    fmt::format("{:.1f} ns against {:.1f}", median(cost), median(baseline))});
    };

    Target others = scenario.target;
    if (others.limit && scenario.traffic.transport == Transport::roce) {
        const double plain = median(ratios(costs[1], baseline));
        others = {plain + allowed_surcharge, plain + aimed_surcharge};
    }
    for (std::size_t i = 0; i < variants.size(); i++)
        add(variants[i].name, costs[1 + i], i == 0 ? scenario.target : others);
    for (std::size_t i = 0; i < setup.peers.size(); i++)
        add("peer " + Peer(setup.peers[i]).name(), costs[1 + variants.size() + i], {});
}

} // namespace

void one_session(const Setup &setup, Report &report) {
    measure({"1 session", {.sessions = 1}, {0.6, 0.4}}, setup, report);
}

void some_sessions(const Setup &setup, Report &report) {
    measure({"1,024 sessions", {.sessions = 1024}, {0.6, 0.4}}, setup, report);
}

void many_sessions(const Setup &setup, Report &report) {
    measure({"65,536 sessions", {.sessions = 65536}, {0.9, 0.7}}, setup, report);
}

void small_messages(const Setup &setup, Report &report) {
    measure({"One-packet messages", {.packets_per_message = 1}, {1, 0.7}}, setup, report);
}

void storage_reads(const Setup &setup, Report &report) {
    measure({"NVMe reads of 4 KiB, MTU 1,024", {.packets_per_message = 7, .is_nvme = true}, {1.5}}, setup, report);
    measure({"NVMe reads of 4 KiB, MTU 4,096", {.packets_per_message = 4, .is_nvme = true}, {1.5}}, setup, report);
}

void other_traffic(const Setup &setup, Report &report) {
    const Target target = {0.15, 0.1};
    measure({"TCP", {.transport = Transport::tcp}, target}, setup, report);
    measure({"Other UDP", {.transport = Transport::other_udp}, target}, setup, report);
}

void new_flows(const Setup &setup, Report &report) {
    measure({"Every packet a new flow", {.sessions = 65536, .packets_per_message = 1}, {2, 1}, Table::empty}, setup,
            report);
}

void full_table(const Setup &setup, Report &report) {
    measure({"Refused by a full table", {}, {1, 0.5}, Table::full}, setup, report);
}

} // namespace rocetop::bench
