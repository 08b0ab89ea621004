#include "export/report_file.hpp"

#include "base/error.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <poll.h>
#include <sys/stat.h>

#include <climits>

namespace rocetop {
namespace {

constexpr off_t longer_than_two_records = 16384;
constexpr std::string_view record_start = R"({"type":")";
constexpr int stop_check_ms = 100;

} // namespace

// Opened for reading too, a named pipe needs no reader yet, and keeps what it is given while its reader restarts.
ReportFile::ReportFile(const std::string &path)
    : name_(path == "-" ? "standard output" : path),
      file_(path == "-" ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                        : ::open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_NOCTTY | O_CLOEXEC, 0640)),
      is_ours_(path != "-") {
    if (!file_)
        throw SystemError("cannot open " + name_, errno,
                          errno == EACCES ? "roced overrides no permissions, so choose a directory that root owns"
                                          : "");
    if ((::fcntl(file_.get(), F_GETFL) & O_ACCMODE) == O_RDONLY)
        throw Error("a roced that rocectl started has no standard output; name a report-file, or run roced yourself");
    struct stat status {};
    is_regular_ = ::fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode);
}

std::optional<std::uint64_t> ReportFile::resume(std::uint64_t stream) {
    if (!is_regular_ || !is_ours_)
        return std::nullopt;
    const off_t size = check(::lseek(file_.get(), 0, SEEK_END), "cannot read " + name_);
    std::string tail(std::min(size, longer_than_two_records), '\0');
    check(::pread(file_.get(), tail.data(), tail.size(), size - std::ssize(tail)), "cannot read " + name_);

    const std::string torn = tail.substr(tail.rfind('\n') + 1);
    if (torn.starts_with(record_start) || record_start.starts_with(torn))
        check(torn.empty() ? 0 : ::ftruncate(file_.get(), size - std::ssize(torn)), "cannot repair " + name_);
    else
        check(::write(file_.get(), "\n", 1), "cannot write " + name_); // it is not ours to cut

    tail.resize(tail.size() - std::min(tail.size(), torn.size() + 1));
    const auto last = nlohmann::json::parse(tail.substr(tail.rfind('\n') + 1), nullptr, false);
    if (!last.contains("stream") || last["stream"] != stream || !last.contains("sequence") ||
        !last["sequence"].is_number_unsigned())
        return std::nullopt;
    return last["sequence"].get<std::uint64_t>();
}

// A pipe that polls writable takes PIPE_BUF bytes whole and without blocking, so it gets whole lines up to that.
void ReportFile::append(std::string_view lines, const std::stop_token &stop) {
    while (!lines.empty()) {
        pollfd writable{file_.get(), POLLOUT, 0};
        if (::poll(&writable, 1, stop_check_ms) <= 0) {
            if (stop.stop_requested())
                throw Error("gave up waiting for " + name_);
            continue;
        }
        const std::size_t size =
            is_regular_ ? lines.size() : std::min<std::size_t>(lines.rfind('\n', PIPE_BUF - 1), PIPE_BUF - 1) + 1;
        lines.remove_prefix(
            check(::write(file_.get(), lines.data(), std::min(size, lines.size())), "cannot write " + name_));
    }
}

} // namespace rocetop
