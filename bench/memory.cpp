// What a real roced takes of the machine's memory. This hardly varies, so each figure is measured once.
#include "base/error.hpp"
#include "contenders.hpp"
#include "daemon.hpp"
#include "parts.hpp"

#include <fmt/core.h>

#include <thread>

namespace rocetop::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t messages_per_session = 4;

// A daemon with as many sessions as its table holds. It reports sooner and ages later than by default.
class FullDaemon {
public:
    explicit FullDaemon(std::uint32_t max_flows)
        : daemon_({{"max-flows", std::to_string(max_flows)}, {"report-interval", "5"}, {"inactive-timeout", "500"}}),
          stream_({.sessions = max_flows / 2}) {}

    // Once all of it has been reported.
    Footprint after(std::uint32_t messages_each) {
        feeder_.feed(daemon_.program(), stream_,
                     messages_each * stream_.traffic().opening_frames() - stream_.sent().packets);
        wait_for_reports();
        const Footprint footprint = daemon_.footprint();
        daemon_.audit().expect_analysed(stream_.sent());
        return footprint;
    }

private:
    // Only changed sessions are reported, so the count stands still for a whole interval once every change is out.
    void wait_for_reports() const {
        const Nanos deadline = monotonic_now() + 2min;
        for (std::uint64_t before = 0; monotonic_now() < deadline; std::this_thread::sleep_for(6s)) {
            const std::uint64_t reported = daemon_.statistics().reported;
            if (reported >= stream_.traffic().sessions && reported == std::exchange(before, reported))
                return;
        }
        throw Error("roced did not report every session");
    }

    Feeder feeder_;
    Daemon daemon_;
    Stream stream_;
};

std::string breakdown(const Footprint &footprint) {
    return fmt::format("MiB: kernel {:.1f}, user {:.1f}, files {:.1f}", footprint.kernel / mebibyte,
                       footprint.user / mebibyte, footprint.files / mebibyte);
}

Row per_session(const std::string &table, std::uint32_t max_flows, const Footprint &footprint) {
    const double sessions = max_flows / 2.0;
    return {"`roced`, " + table + " full",
            {footprint.total() / sessions / 1024},
            "KiB a session",
            {3, 2},
            breakdown(footprint)};
}

Row growth(const std::string &what, const Footprint &after, const Footprint &before, const Target &target) {
    return {"`roced`, " + what,
            {after.total() / before.total()},
            "× memory",
            target,
            fmt::format("{:.1f} MiB against {:.1f}", after.total() / mebibyte, before.total() / mebibyte)};
}

} // namespace

void default_memory(const Setup &, Report &report) {
    const Footprint idle = Daemon({}).footprint();
    report.add({"`roced`, idle with defaults", {idle.total() / mebibyte}, "MiB", {160, 64}, breakdown(idle)});

    FullDaemon daemon(default_max_flows());
    const Footprint full = daemon.after(messages_per_session);
    report.add(per_session("default table", default_max_flows(), full));
    report.add(growth("ten times the packets", daemon.after(10 * messages_per_session), full, flat));
}

void largest_table(const Setup &, Report &report) {
    constexpr std::uint32_t max_flows = 2'000'000;
    const Footprint tenth = FullDaemon(max_flows / 10).after(messages_per_session);
    const Footprint whole = FullDaemon(max_flows).after(messages_per_session);
    report.add(per_session("`max-flows` 2,000,000", max_flows, whole));
    report.add(growth("ten times the sessions", whole, tenth, tenfold_memory));
}

} // namespace rocetop::bench
