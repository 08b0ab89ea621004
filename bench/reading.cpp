// rocectl --read, beside other programs that read captures.
#include "capture_file.hpp"
#include "parts.hpp"

#include <fmt/core.h>
#include <sched.h>

namespace rocetop::bench {

void read_capture(const Setup &setup, Report &report) {
    constexpr std::uint64_t frames = 5'000'000;
    const CaptureFile capture({.sessions = 1024}, frames);
    const CaptureFile tenth({.sessions = 1024}, frames / 10);
    const std::string &path = capture.path();
    const std::filesystem::path flows = scratch() / "flows";
    std::filesystem::create_directory(flows);

    struct Rival {
        Words command;
        Target target;
        Samples seconds = {};
    };
    // With no collector named, softflowd exports nothing, which is in its favour.
    std::vector<Rival> rivals = {{{"tcpdump", "-r", path, "-w", "/dev/null", "tcp"}, {1.1, 1}},
                                 {{"softflowd", "-d", "-r", path}, {1}},
                                 {{"nfpcapd", "-r", path, "-w", flows}, {1}}};

    const auto on_one_core = [](Words command) {
        command.insert(command.begin(), {"taskset", "--cpu-list", std::to_string(::sched_getcpu())});
        return run(command).seconds;
    };

    Samples seconds;
    Samples pinned;
    Samples tcpdump_pinned;
    Samples peaks;
    Samples peaks_of_tenth;
    for (int i = 0; i < setup.runs; i++) {
        const Usage usage = run(capture.list_sessions());
        seconds.push_back(usage.seconds);
        peaks.push_back(usage.peak_bytes);
        for (Rival &rival : rivals)
            rival.seconds.push_back(run(rival.command).seconds);
        pinned.push_back(on_one_core(capture.list_sessions()));
        tcpdump_pinned.push_back(on_one_core(rivals[0].command));
        peaks_of_tenth.push_back(run(tenth.list_sessions()).peak_bytes);
    }
    capture.audit().expect_analysed(capture.sent());
    expect_equal("packets that rocectl read",
                 query(rocectl({"--read", path, "statistics", "--format", "json"}), "received_packets"), frames);

    for (const Rival &rival : rivals)
        report.add({"`rocectl --read`, 5 million packets", ratios(seconds, rival.seconds), "× " + rival.command[0],
                    rival.target, fmt::format("{:.3f} s against {:.3f}", median(seconds), median(rival.seconds))});
    report.add({"`rocectl --read`, on one core", ratios(pinned, tcpdump_pinned), "× tcpdump", {1.4, 1.1}});
    report.add({"`rocectl --read`, ten times the packets", ratios(peaks, peaks_of_tenth), "× memory", flat,
                fmt::format("{:.1f} MiB against {:.1f}", median(peaks) / mebibyte, median(peaks_of_tenth) / mebibyte)});
}

} // namespace rocetop::bench
