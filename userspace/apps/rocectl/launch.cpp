#include "apps/rocectl/context.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "collect/hooks/pin_directory.hpp"
#include "source/control/client.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <thread>

namespace rocetop {
namespace {

using namespace std::chrono_literals;

// The verifier takes that long only under emulation.
constexpr auto longest_start = 120s;

// It gets a session of its own and none of our files, so that it outlives the terminal and holds no pipe open. Its
// standard output cannot be written, so that records are refused there and do not vanish.
pid_t spawn(const Places &places) {
    const std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("roced");
    std::vector<std::string> words = {program,     "--config-dir", places.config_dir, "--run-dir",     places.run_dir,
                                      "--pin-dir", places.pin_dir, "--state-dir",     places.state_dir};
    std::vector<char *> arguments;
    arguments.reserve(words.size() + 1);
    for (std::string &word : words)
        arguments.push_back(word.data());
    arguments.push_back(nullptr);

    const std::string failure = "cannot start " + program;
    check(::access(program.c_str(), X_OK), failure);
    const Fd nothing(check(::open("/dev/null", O_RDONLY), failure));
    const Fd log(check(::open(places.log().c_str(), O_WRONLY | O_CREAT | O_APPEND, 0640), failure));
    std::vector<int> files;
    for (const auto &file : std::filesystem::directory_iterator("/proc/self/fd"))
        files.push_back(std::stoi(file.path().filename()));

    // The posix_spawn() of glibc 2.28 cannot change the directory.
    const pid_t pid = check(::fork(), failure);
    if (pid != 0)
        return pid;
    ::setsid();
    ::dup2(log.get(), STDERR_FILENO);
    ::dup2(nothing.get(), STDIN_FILENO);
    ::dup2(STDIN_FILENO, STDOUT_FILENO);
    for (const int file : files)
        if (file > STDERR_FILENO)
            ::close(file);
    if (::chdir("/") == 0)
        ::execv(program.c_str(), arguments.data());
    ::_exit(EXIT_FAILURE);
}

std::string last_words(const Places &places) {
    if (std::filesystem::space(places.run_dir).available == 0)
        return "there is no space left in " + places.run_dir.string() + "; free some";
    constexpr std::string_view prefix = "roced: ";
    std::ifstream log(places.log());
    std::string last;
    for (std::string line; std::getline(log, line);)
        last = line;
    return last.starts_with(prefix) ? last.substr(prefix.size()) : "see " + places.log().string();
}

} // namespace

bool daemon_answers(const Places &places) {
    try {
        call_daemon(places.socket(), {{"command", "show-config"}});
        return true;
    } catch (const DaemonAbsent &) {
        return false;
    } catch (const DaemonLost &) {
        return false;
    }
}

bool ensure_daemon(const Places &places) {
    pid_t child = 0;
    const Nanos deadline = monotonic_now() + longest_start;
    for (; !daemon_answers(places); std::this_thread::sleep_for(10ms)) {
        if (monotonic_now() > deadline)
            throw Error("roced has not come up; see " + places.log().string());
        if (child != 0 && ::waitpid(child, nullptr, WNOHANG) == 0)
            continue;
        make_directories(places.run_dir, unlisted);
        // While another holds the lock, it is starting or on its way out, or is a rocectl that looks as this one does.
        if (!lock_directory(places.run_dir))
            child = 0;
        else if (child == 0 || last_words(places).starts_with(another_daemon))
            child = spawn(places);
        else
            throw Error("cannot start roced: " + last_words(places));
    }
    return child != 0;
}

void wait_for_exit(int pid) {
    const Fd process(static_cast<int>(::syscall(__NR_pidfd_open, pid, 0)));
    pollfd gone{process.get(), POLLIN, 0};
    if (process)
        ::poll(&gone, 1, 10s / 1ms);
}

} // namespace rocetop
