// Whether CPUs that handle separate sessions get in each other's way.
#include "base/error.hpp"
#include "contenders.hpp"
#include "parts.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <future>
#include <latch>

namespace rocetop::bench {
namespace {

constexpr std::uint32_t sessions_per_cpu = 1024;

std::array<int, 2> choose_cpus() {
    cpu_set_t allowed;
    check(::sched_getaffinity(0, sizeof(allowed), &allowed), "cannot list the CPUs");
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            cpus.push_back(cpu);
    if (cpus.size() < 2)
        throw Error("this part needs two CPUs");
    return {cpus[0], cpus[1]};
}

struct Contender {
    Program program;
    std::array<Stream, 2> streams = {Stream({.sessions = sessions_per_cpu}),
                                     Stream({.sessions = sessions_per_cpu, .first_session = sessions_per_cpu})};

    Tally sent() const { return streams[0].sent() + streams[1].sent(); }
};

// Two feeders, each bound to a CPU. Both calls give the nanoseconds that a packet takes on its CPU.
class Pair {
public:
    double in_turn(Contender &contender) {
        std::array<Stint, 2> stints;
        for (std::size_t side = 0; side < stints.size(); side++) {
            std::latch alone(1);
            load(contender, side);
            stints[side] = start(side, alone).get();
        }
        return per_packet(stints);
    }

    double at_once(Contender &contender) {
        std::latch together(2);
        load(contender, 0);
        load(contender, 1);
        std::array<std::future<Stint>, 2> running = {start(0, together), start(1, together)};
        const std::array<Stint, 2> stints = {running[0].get(), running[1].get()};
        const Nanos span = std::max(stints[0].end, stints[1].end) - std::min(stints[0].begin, stints[1].begin);
        busy_.push_back(in_seconds(stints[0].cpu + stints[1].cpu) / in_seconds(2 * span));
        return per_packet(stints);
    }

    // The share of at_once() that the CPUs spent on it. If it is low, they hardly met.
    double busy() const { return median(busy_); }

private:
    struct Stint {
        Nanos begin;
        Nanos cpu;
        Nanos end;
    };

    static double per_packet(const std::array<Stint, 2> &stints) {
        return static_cast<double>((stints[0].cpu + stints[1].cpu).count()) / (2 * BATCH_FRAMES);
    }

    void load(Contender &contender, std::size_t side) {
        feeders_[side].load(contender.program, contender.streams[side], BATCH_FRAMES);
    }

    std::future<Stint> start(std::size_t side, std::latch &ready) {
        return std::async(std::launch::async, [this, side, &ready] {
            const int bound = bind_to_cpu(cpus_[side]);
            ready.arrive_and_wait();
            check(bound, "cannot bind to a CPU");
            return Stint{monotonic_now(), feeders_[side].run(), monotonic_now()};
        });
    }

    std::array<int, 2> cpus_ = choose_cpus();
    std::array<Feeder, 2> feeders_;
    Samples busy_;
};

} // namespace

void two_cpus(const Setup &setup, Report &report) {
    Pair pair;
    Reference reference;
    Product product;
    Contender empty{reference.empty(Hook::xdp)};
    std::array<Contender, 2> contenders = {{{reference.baseline()}, {product.program(Hook::xdp)}}};
    for (Contender &contender : contenders)
        pair.in_turn(contender);

    std::array<Samples, 2> speedups;
    for (int run = 0; run < setup.runs; run++) {
        std::array<Samples, 2> batches;
        for (int batch = 0; batch < batches_per_run; batch++) {
            const double overhead_in_turn = pair.in_turn(empty);
            const double overhead_at_once = pair.at_once(empty);
            for (std::size_t i = 0; i < contenders.size(); i++) {
                const double in_turn = pair.in_turn(contenders[i]) - overhead_in_turn;
                batches[i].push_back(2 * in_turn / (pair.at_once(contenders[i]) - overhead_at_once));
            }
        }
        for (std::size_t i = 0; i < contenders.size(); i++)
            speedups[i].push_back(median(batches[i]));
    }

    expect_equal("packets that the baseline counted", reference.baseline_packets(), contenders[0].sent().packets);
    product.audit().expect_analysed(contenders[1].sent());
    report.add({"Two CPUs on separate sessions",
                ratios(speedups[1], speedups[0]),
                "× baseline's scaling",
                {.limit = 0.9, .higher_is_better = true},
                fmt::format("{:.2f} times one CPU against {:.2f}; CPUs {:.0f}% busy with it", median(speedups[1]),
                            median(speedups[0]), 100 * pair.busy())});
}

} // namespace rocetop::bench
