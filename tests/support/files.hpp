// Files that tests read and make.
#pragma once

#include "base/time.hpp"
#include "support/packet.hpp"

#include <filesystem>

namespace rocetop::test {

// tests/captures: Soft-RoCE recordings, each NAME.pcap with its NAME.expected.json.
std::filesystem::path bundled_captures();

// The captures in a directory that have an expected result beside them, by name.
std::vector<std::filesystem::path> captures_in(const std::filesystem::path &directory);
std::filesystem::path expectation_of(std::filesystem::path capture);

// A new directory, removed with all that is in it.
class TemporaryDirectory {
public:
    TemporaryDirectory();
    TemporaryDirectory(const TemporaryDirectory &) = delete;
    TemporaryDirectory &operator=(const TemporaryDirectory &) = delete;
    ~TemporaryDirectory();

    const std::filesystem::path &path() const { return path_; }
    // Makes the file, and the directories above it.
    std::filesystem::path write(const std::filesystem::path &name, std::string_view contents) const;

private:
    std::filesystem::path path_;
};

struct TimedFrame {
    Nanos time; // since 1970
    Bytes bytes;
};

// The contents of a pcap file with nanosecond times. Link type 1 is Ethernet.
std::string pcap_file(const std::vector<TimedFrame> &frames, std::uint32_t link_type = 1);

} // namespace rocetop::test
