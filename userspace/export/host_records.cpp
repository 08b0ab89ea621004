#include "export/host_records.hpp"

#include "view/host_columns.hpp"
#include "view/json_writer.hpp"
#include "view/port_report.hpp"

namespace rocetop {
namespace {

template <typename Row>
std::string line_of(std::string_view type, WallTime time, Columns<Row> columns, const Row &row) {
    columns.insert(columns.begin(), {{{"type", ""}, [type](const Row &) { return text(type); }},
                                     {{"time", ""}, [time](const Row &) { return Value(time); }}});
    std::vector<Value> values;
    evaluate(columns, row, values);
    std::string line;
    JsonWriter(infos_of(columns)).append(line, values);
    return line + '\n';
}

} // namespace

void HostRecords::put(const Port &changes, WallTime time) {
    put(line_of("port", time, port_change_columns(), changes));
}

void HostRecords::put(const QpFailure &failure) {
    put(line_of("qp-error", failure.time, failure_columns(), failure));
}

void HostRecords::put(std::string line) {
    const std::lock_guard lock(mutex_);
    if (lines_.size() < capacity)
        lines_.push_back(std::move(line));
    else
        dropped_++;
}

void HostRecords::wait_until_empty(Nanos patience) {
    std::unique_lock lock(mutex_);
    settled_.wait_for(lock, patience, [&] { return lines_.empty(); });
}

std::uint64_t HostRecords::dropped() const {
    const std::lock_guard lock(mutex_);
    return dropped_;
}

std::vector<std::string> HostRecords::peek() const {
    const std::lock_guard lock(mutex_);
    return {lines_.begin(), lines_.end()};
}

void HostRecords::settle() {
    const std::lock_guard lock(mutex_);
    lines_.pop_front();
    settled_.notify_all();
}

} // namespace rocetop
