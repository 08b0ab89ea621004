// Ten times the sessions, above all between two hosts, where pairing has the most to choose from.
#include "capture_file.hpp"
#include "contenders.hpp"
#include "parts.hpp"

#include <fmt/core.h>

namespace rocetop::bench {
namespace {

constexpr std::array<std::uint32_t, 2> sizes = {10'000, 100'000};

struct Shape {
    std::string name;
    Traffic traffic;
};

std::vector<Shape> shapes() {
    std::vector<Shape> all = {{"many hosts", {}}};
    for (const bool requests_first : {false, true})
        for (const bool psns_from_zero : {false, true})
            for (const auto &[ports, name] : {std::pair(Ports::linux_rule, "Linux's ports"),
                                              {Ports::per_session, "a port each"},
                                              {Ports::fixed, "one port"}})
                all.push_back(
                    {fmt::format("two hosts, {}, {}, {}", requests_first ? "ACKs last" : "interleaved",
                                 psns_from_zero ? "PSNs from 0" : "random PSNs", name),
                     {.hosts = 1, .ports = ports, .psns_from_zero = psns_from_zero, .requests_first = requests_first}});
    return all;
}

Traffic sized(Traffic traffic, std::uint32_t sessions) {
    traffic.sessions = sessions;
    traffic.packets_per_message = 1;
    return traffic;
}

// The opening, and as much again.
std::uint64_t frames_of(const Traffic &traffic) {
    return 2 * traffic.opening_frames();
}

// When requests pile up, an ACK may fit several flows, and then nobody could pair it. So that is shown, not judged.
std::string judge(const Audit &audit, const Traffic &traffic, const Tally &sent) {
    if (!traffic.requests_first) {
        audit.expect_analysed(sent);
        return "all paired";
    }
    audit.expect_counted(sent);
    return fmt::format("{} paired rightly, {} wrongly", audit.pairs, audit.wrong_pairs);
}

Row compare(const std::string &what, const std::array<Samples, 2> &seconds, const std::string &pairing) {
    return {what, ratios(seconds[1], seconds[0]), "× time", tenfold_time,
            fmt::format("{:.0f} ms against {:.1f}; {}", median(seconds[1]) * 1000, median(seconds[0]) * 1000, pairing)};
}

} // namespace

void growth_in_kernel(const Setup &setup, Report &report) {
    Feeder feeder;
    Product product(2 * sizes.back());
    std::uint32_t first_host = 0; // the table remembers hosts and aged sessions, so each stream has new ones
    for (const Shape &shape : shapes()) {
        std::array<Samples, 2> seconds;
        std::string pairing;
        for (int run = 0; run < setup.runs; run++) {
            for (std::size_t size = 0; size < sizes.size(); size++) {
                Traffic traffic = sized(shape.traffic, sizes[size]);
                traffic.first_host = std::exchange(first_host, first_host + traffic.hosts);
                Stream stream(traffic);
                seconds[size].push_back(
                    in_seconds(feeder.feed(product.program(Hook::xdp), stream, frames_of(traffic))));
                pairing = judge(product.audit(), traffic, stream.sent());
                product.tracker().end_all(ReportReason::cleared);
                product.tracker().reset_statistics();
            }
        }
        report.add(compare("XDP, ten times the sessions: " + shape.name, seconds, pairing));
    }
}

void growth_in_captures(const Setup &setup, Report &report) {
    Row memory = {"`rocectl --read`, ten times the sessions: the worst of these", {0}, "× memory", tenfold_memory};
    for (const Shape &shape : shapes()) {
        const Traffic few = sized(shape.traffic, sizes[0]);
        const Traffic many = sized(shape.traffic, sizes[1]);
        const std::array<CaptureFile, 2> captures = {{{few, frames_of(few)}, {many, frames_of(many)}}};
        std::array<Samples, 2> seconds;
        std::array<Samples, 2> peaks;
        for (int i = 0; i < setup.runs; i++) {
            for (std::size_t size = 0; size < sizes.size(); size++) {
                const Usage usage = run(captures[size].list_sessions());
                seconds[size].push_back(usage.seconds);
                peaks[size].push_back(usage.peak_bytes);
            }
        }
        report.add(compare("`rocectl --read`, ten times the sessions: " + shape.name, seconds,
                           judge(captures[1].audit(), many, captures[1].sent())));
        if (const Samples growth = ratios(peaks[1], peaks[0]); median(growth) > median(memory.runs)) {
            memory.runs = growth;
            memory.detail =
                fmt::format("{:.0f} MiB against {:.1f}", median(peaks[1]) / mebibyte, median(peaks[0]) / mebibyte);
        }
    }
    report.add(memory);
}

} // namespace rocetop::bench
