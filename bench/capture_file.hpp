#pragma once

#include "audit.hpp"
#include "command.hpp"

namespace rocetop::bench {

// A stream as `tcpdump -s 96` would have recorded it, in the scratch directory until this is destroyed.
class CaptureFile {
public:
    CaptureFile(const Traffic &traffic, std::uint64_t frames);
    CaptureFile(const CaptureFile &) = delete;
    CaptureFile &operator=(const CaptureFile &) = delete;
    ~CaptureFile();

    const std::string &path() const { return path_; }
    const Tally &sent() const { return sent_; }

    // The command that is timed.
    Words list_sessions() const { return rocectl({"--read", path_, "cache"}); }
    // Through the code that rocectl reads it with.
    Audit audit() const;

private:
    std::string path_;
    Tally sent_;
};

} // namespace rocetop::bench
