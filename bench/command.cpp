#include "command.hpp"

#include "base/error.hpp"
#include "base/time.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace rocetop::bench {
namespace {

std::string last_line(const std::filesystem::path &path) {
    std::ifstream file(path);
    std::string last;
    for (std::string line; std::getline(file, line);)
        last = line;
    return last;
}

// Gives the wait status. What it prints is left in the scratch directory.
int execute(Words command) {
    std::vector<char *> arguments;
    for (std::string &word : command)
        arguments.push_back(word.data());
    arguments.push_back(nullptr);

    const std::filesystem::path output = scratch() / "stdout";
    const std::filesystem::path errors = scratch() / "stderr";
    posix_spawn_file_actions_t files;
    ::posix_spawn_file_actions_init(&files);
    ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    ::posix_spawn_file_actions_addopen(&files, STDERR_FILENO, errors.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t child = 0;
    const int failure = ::posix_spawnp(&child, arguments[0], &files, nullptr, arguments.data(), environ);
    ::posix_spawn_file_actions_destroy(&files);
    if (failure != 0)
        throw SystemError("cannot start " + command[0], failure, "see docs/performance.md for what to install");

    int status = 0;
    check(::waitpid(child, &status, 0), "cannot wait for " + command[0]);
    return status;
}

} // namespace

std::filesystem::path scratch() {
    const char *directory = std::getenv("ROCETOP_BENCH_SCRATCH");
    if (directory == nullptr)
        throw Error("this part needs namespaces of its own; start it with bench/run");
    return directory;
}

Words rocectl(const Words &arguments) {
    Words command = {ROCECTL_PATH};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return command;
}

// A child's peak memory starts from its parent's, so GNU time, which is small, stands between.
Usage run(const Words &command) {
    const std::filesystem::path peak = scratch() / "peak";
    Words timed = {"time",          "--format=%M", "--output=" + peak.string(), "timeout", "--foreground", "--verbose",
                   "--signal=KILL", "120"};
    timed.insert(timed.end(), command.begin(), command.end());

    std::filesystem::remove(scratch() / "stdout"); // freeing the last command's output is not this one's work
    const Nanos start = monotonic_now();
    const int status = execute(timed);
    const Nanos spent = monotonic_now() - start;
    if (status != 0)
        throw Error(fmt::format("`{}` failed: {}", fmt::join(command, " "), last_line(scratch() / "stderr")));
    return {in_seconds(spent), std::stod(last_line(peak)) * 1024};
}

std::uint64_t query(const Words &command, const std::string &name) {
    run(command);
    return nlohmann::json::parse(std::ifstream(scratch() / "stdout")).at(name);
}

} // namespace rocetop::bench
