#pragma once

#include "export/host_records.hpp"
#include "export/spool.hpp"

#include <atomic>
#include <string>
#include <thread>

namespace rocetop {

// A thread that writes a spool's records as JSON Lines. After a failure it opens the file again, until that works.
class JsonLinesSink {
public:
    JsonLinesSink(std::string path, Spool &spool, std::uint64_t stream, HostRecords *host = nullptr);
    JsonLinesSink(const JsonLinesSink &) = delete;
    JsonLinesSink &operator=(const JsonLinesSink &) = delete;
    ~JsonLinesSink();

    const std::string &path() const { return path_; }
    // Empty while all is well.
    std::string failure() const;

private:
    void run();
    void write_until_stopped();
    void set_failure(const std::string &failure);

    std::string path_;
    Spool &spool_;
    std::uint64_t stream_;
    HostRecords *host_;
    mutable std::mutex mutex_;
    std::string failure_;
    std::atomic<bool> stop_ = false;
    std::thread thread_;
};

} // namespace rocetop
