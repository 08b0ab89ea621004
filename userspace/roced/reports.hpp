#pragma once

#include "export/json_lines_sink.hpp"
#include "model/books.hpp"

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <memory>

namespace rocetop {

// The daemon's sinks, and the spool that feeds them.
class Reports {
public:
    Reports(const std::filesystem::path &books_dir, Journal &journal)
        : spool_file_(books_dir / "spool"), journal_(journal) {}

    // Opens the file anew even if its name is the same, as rotating it needs. Records that wait go to the new one.
    void direct_to(const std::string &report_file);

    // For the Tracker. Empty if there is no sink.
    std::function<void(const Record &)> hook();
    template <typename... Parts>
    void put_host_record(const Parts &...parts) {
        if (sink_)
            host_records_.put(parts...);
    }
    // Lets the sinks have all that the journal has.
    void publish();
    // Waits a little for the sinks, and gives the number of records that are still not out.
    std::uint64_t drain();

    // A list, as `rocectl status` shows it.
    nlohmann::json status() const;

private:
    std::filesystem::path spool_file_;
    Journal &journal_;
    HostRecords host_records_;
    std::unique_ptr<Spool> spool_;
    std::unique_ptr<JsonLinesSink> sink_;
};

} // namespace rocetop
