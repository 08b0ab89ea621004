// What follows the options in the help of rocectl and of each command.
#pragma once

#include "apps/cli/command_line.hpp"
#include "base/text.hpp"

#include <fmt/format.h>

namespace rocetop {

constexpr const char *common_examples = R"(
  sudo rocectl doctor
  sudo rocectl attach eth0
  sudo rocectl attach eth1 --mirror
  sudo rocectl attach rdma:mlx5_0 --duration 10
  sudo rocectl cache --source 192.0.2.1
  sudo rocectl cache --sort naks --limit 10
  sudo rocectl diagnose --since 12h
  sudo rocectl cache --qp 41 --since '2026-01-22 02:00' --until '2026-01-22 03:00'
  sudo rocectl sql 'SELECT time, qp, command FROM qp_error_records' --since 7d
  rocectl --read trace.pcapng cache --format json)";

struct CommandHelp {
    std::string_view name;
    std::string_view shared_options; // those of the program's own that it heeds
    std::string_view examples;
};

constexpr std::string_view any_source = "--read --fleet --host --mode --duplicate-window --format";
constexpr auto command_help = std::to_array<CommandHelp>({
    {"attach", "--sysfs --format --yes",
     "sudo rocectl attach eth0\n  sudo rocectl attach eth1 --mirror\n  sudo rocectl attach rdma:mlx5_0 --duration 10"},
    {"detach", "", "sudo rocectl detach eth0\n  sudo rocectl detach --all"},
    {"shutdown", "", "sudo rocectl shutdown"},
    {"status", "--format", "sudo rocectl status --format json"},
    {"reset", "", "sudo rocectl reset"},
    {"cache", any_source,
     "sudo rocectl cache --source 192.0.2.1\n  sudo rocectl cache --sort naks --limit 10\n"
     "  sudo rocectl cache --qp 41 --since '2026-01-22 02:00' --until '2026-01-22 03:00'"},
    {"statistics", any_source, "sudo rocectl statistics --since 1h"},
    {"ecn", "--read --mode --duplicate-window --format", "sudo rocectl ecn"},
    {"diagnose", "--read --fleet --host --mode --duplicate-window --sysfs --format",
     "sudo rocectl diagnose --since 12h\n  rocectl --read trace.pcapng diagnose --fail-on warning\n"
     "  rocectl --read client.pcap --read server.pcap diagnose\n  sudo rocectl --fleet diagnose"},
    {"storage", any_source, "sudo rocectl storage\n  rocectl --read mirror.pcap storage"},
    {"report", "--read --fleet --host --mode --duplicate-window",
     "sudo rocectl report --since 12h -o night.html\n"
     "  rocectl --read trace.pcapng report --anonymize -o ticket.html"},
    {"packets", "--read --mode --duplicate-window",
     "sudo rocectl packets --qp 99 --since 12h -w incident.pcapng\n"
     "  rocectl --read trace.pcapng packets --anonymize -w ticket.pcapng"},
    {"jobs", any_source, "sudo rocectl --fleet jobs\n  rocectl --read mirror.pcap jobs"},
    {"doctor", "--sysfs --format", "sudo rocectl doctor eth0"},
    {"decode", "--read", "rocectl --read trace.pcapng decode --list"},
    {"links", any_source, "sudo rocectl links --all --since 2h"},
    {"devices", "--sysfs --format", "rocectl devices"},
    {"ports", "--read --sysfs --format", "rocectl ports --interval 5"},
    {"qps", "--format", "sudo rocectl qps --command python3"},
    {"survey", "--sysfs", "sudo rocectl survey"},
    {"sql", "--read --fleet --host --mode --duplicate-window --sysfs --format",
     "sudo rocectl sql 'SELECT time, qp, command FROM qp_error_records' --since 7d"},
    {"config", "--format --yes", "rocectl config show\n  sudo rocectl config set report-interval 30"},
    {"filter", "--format --yes",
     "sudo rocectl filter add storage --destination 192.0.2.0/24\n  sudo rocectl config set filter storage"},
});

inline std::vector<std::string> words_of(std::string_view line) {
    std::vector<std::string> words;
    while (!line.empty())
        words.emplace_back(take_until(line, ' '));
    return words;
}

// Where to find the most used options, for a command that lacks them.
inline std::string pointers_from(const CLI::App &command, const std::vector<std::string> &heeded) {
    std::string pointers;
    for (const auto &[owner, options] : {std::pair("attach", "--mirror --duration"),
                                         std::pair("cache", "--read --since --until --source --qp --sort --limit "
                                                            "--format")}) {
        std::vector<std::string> lacked = words_of(options);
        std::erase_if(lacked, [&](const std::string &name) {
            return command.get_option_no_throw(name) != nullptr || std::ranges::count(heeded, name) != 0;
        });
        if (!lacked.empty())
            pointers += fmt::format("\n  rocectl {}, for {}", owner, fmt::join(lacked, " "));
    }
    return pointers.empty() ? "" : "\n\nSee also:" + pointers;
}

inline void add_examples(CLI::App &app) {
    app.footer(std::string("Examples:") + common_examples);
    for (const auto &[name, shared_options, lines] : command_help) {
        const std::vector<std::string> heeded = words_of(shared_options);
        CLI::App &command = *app.get_subcommand(std::string(name));
        std::vector<CLI::App *> commands = commands_of(command);
        commands.push_back(&command);
        for (CLI::App *each : commands)
            each->footer(help_on_options(app, "Shared options", heeded) + "Examples:\n  " + std::string(lines) +
                         pointers_from(*each, heeded));
    }
}

} // namespace rocetop
