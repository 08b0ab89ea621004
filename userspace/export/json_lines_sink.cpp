#include "export/json_lines_sink.hpp"

#include "export/report_file.hpp"
#include "view/json_writer.hpp"
#include "view/session_columns.hpp"

namespace rocetop {
namespace {

constexpr std::chrono::milliseconds stop_check{100};
constexpr std::chrono::milliseconds retry_pause{250};

} // namespace

JsonLinesSink::JsonLinesSink(std::string path, Spool &spool, std::uint64_t stream, HostRecords *host)
    : path_(std::move(path)), spool_(spool), stream_(stream), host_(host) {
    spool_.set_failing(false);
    thread_ = std::thread([this] { run(); });
}

JsonLinesSink::~JsonLinesSink() {
    stop_ = true;
    thread_.join();
}

void JsonLinesSink::run() {
    while (!stop_) {
        try {
            write_until_stopped();
        } catch (const std::exception &error) {
            set_failure(error.what());
            spool_.set_failing(true);
            std::this_thread::sleep_for(retry_pause);
        }
    }
}

void JsonLinesSink::write_until_stopped() {
    const Columns<Record> columns = record_columns();
    const JsonWriter writer(infos_of(columns));
    ReportFile file(path_);
    if (const auto last = file.resume(stream_))
        spool_.skip_through(*last);

    std::vector<Value> values;
    std::string lines;
    while (!stop_) {
        const std::vector<Record> records = spool_.peek(stop_check);
        lines.clear();
        for (const Record &record : records) {
            evaluate(columns, record, values);
            writer.append(lines, values);
            lines += '\n';
        }
        if (!file.append(lines, stop_))
            return;
        if (!records.empty())
            spool_.settle(records.front().sequence - 1, records.back().sequence);
        // Only after settle(): a file that ends in one of these holds no session record that resume() must skip.
        for (const std::string &line : host_ != nullptr ? host_->peek() : std::vector<std::string>()) {
            if (!file.append(line, stop_))
                return;
            host_->settle();
        }
        set_failure("");
    }
}

void JsonLinesSink::set_failure(const std::string &failure) {
    const std::lock_guard lock(mutex_);
    failure_ = failure;
}

std::string JsonLinesSink::failure() const {
    const std::lock_guard lock(mutex_);
    return failure_;
}

} // namespace rocetop
