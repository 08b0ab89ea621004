#include "export/clickhouse/shipment.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <fmt/core.h>

#include <utility>

namespace rocetop {
namespace {

constexpr unsigned rows_per_insert = 20'000;

// In TabSeparated. Times are whole seconds, which is all that DateTime has.
void append_field(std::string &out, const StoredCell &cell, bool is_time) {
    const Value value = is_time && !cell.is_null() ? number(cell.integer() / 1'000'000) : cell.value();
    if (is_null(value))
        out += "\\N";
    else if (const auto *words = std::get_if<std::string_view>(&value))
        append_escaped(out, *words);
    else
        append_plain(out, value);
}

} // namespace

struct Shipment::Batch {
    std::string host;
    std::int64_t run = 0;
    std::int64_t first = 0;
    std::int64_t last = 0;
    std::uint64_t rows = 0;
    bool is_last = true;
    std::string statement;

    Origin origin() const { return {host, run}; }
};

// One host name and one day of UTC are one shard and one partition, so the server stores all of a batch or none.
Shipment::Batch Shipment::next_batch(const HistoryReader &history, const std::set<std::string> &accepted,
                                     unsigned most) const {
    Prepared row(
        history.connection(),
        fmt::format("SELECT entry, host, run, time / 86400000000, * FROM {} WHERE entry > {} ORDER BY entry LIMIT {}",
                    table_, settled_, most));
    enum Place { entry, host, run, day, first_column };
    std::vector<std::pair<int, bool>> columns;
    std::string names;
    for (int column = first_column; column < row.width(); column++) {
        if (accepted.contains(std::string(row.name(column)))) {
            columns.emplace_back(column, row.holds_times(column));
            names += fmt::format("{}`{}`", names.empty() ? "" : ", ", row.name(column));
        }
    }

    Batch batch;
    batch.statement = fmt::format("INSERT INTO `{}`.{} ({}) FORMAT TabSeparated\n", database_, table_, names);
    for (std::int64_t first_day = 0; row.step(); batch.rows++) {
        if (batch.rows == 0) {
            batch.host = row[host].text();
            batch.run = row[run].integer();
            batch.first = row[entry].integer();
            first_day = row[day].integer();
        } else if (row[host].text() != batch.host || row[run].integer() != batch.run ||
                   row[day].integer() != first_day) {
            batch.is_last = false;
            break;
        }
        batch.last = row[entry].integer();
        for (const auto &[column, is_time] : columns) {
            append_field(batch.statement, row[column], is_time);
            batch.statement += '\t';
        }
        batch.statement.back() = '\n';
    }
    return batch;
}

bool Shipment::pass_over_known(const HistoryReader &history, ClickHouseClient &client, const Batch &batch) {
    std::string host;
    append_escaped(host, batch.host);
    const std::string answer = client.run(
        fmt::format("SELECT max(entry) FROM `{}`.{} WHERE host = '{}' AND run = {} AND entry >= {} FORMAT TabSeparated",
                    database_, table_, host, batch.run, settled_));
    const auto highest = answer.empty() ? 0 : parse_number(trimmed(answer.substr(0, answer.find('\n'))));
    if (!highest)
        throw Error("what answers at clickhouse-url is not ClickHouse");
    const auto last_there = static_cast<std::int64_t>(*highest);
    const bool is_in_doubt = std::exchange(is_in_doubt_, false);
    known_origin_ = batch.origin();
    if (last_there < batch.first) {
        settled_ = std::max(settled_, last_there);
        return false;
    }
    // In a history that was copied or restored, the run may end sooner than it did for the server.
    const std::int64_t beyond = history.connection().integer(
        fmt::format("SELECT coalesce((SELECT min(entry) FROM {0} WHERE entry > {1} AND (run != {2} OR entry > {3})),"
                    "(SELECT min(max(entry), {3}) + 1 FROM {0}))",
                    table_, settled_, batch.run, last_there));
    const std::int64_t through = std::max(beyond - 1, batch.first);
    if (is_in_doubt)
        written_ += through - batch.first + 1; // it was the answer that got lost
    settled_ = through;
    return true;
}

bool Shipment::advance(const HistoryReader &history, ClickHouseClient &client, const std::set<std::string> &accepted) {
    const Batch oldest = next_batch(history, accepted, 1);
    if (oldest.rows == 0)
        return false;
    if (known_origin_ != oldest.origin() && pass_over_known(history, client, oldest))
        return true;

    const Batch batch = next_batch(history, accepted, rows_per_insert);
    if (batch.origin() != known_origin_)
        return true; // the history was trimmed meanwhile
    known_origin_.reset();
    is_in_doubt_ = true;
    client.run(batch.statement);
    is_in_doubt_ = false;
    known_origin_ = batch.origin();
    dropped_ += batch.last - (settled_ != 0 ? settled_ : batch.first - 1) - batch.rows;
    written_ += batch.rows;
    settled_ = batch.last;
    return !batch.is_last || batch.rows == rows_per_insert;
}

void Shipment::rewind() {
    settled_ = 0;
    first_new_ = 1;
    known_origin_.reset();
}

// What the history trims before it is sent is dropped. Of entries from before this began, only the server can tell.
void Shipment::count(const HistoryReader &history) {
    Prepared bounds(history.connection(),
                    fmt::format("SELECT (SELECT min(entry) FROM {0} WHERE entry > {1}), seq FROM sqlite_sequence "
                                "WHERE name = '{0}'",
                                table_, settled_));
    const bool was_ever_used = bounds.step();
    const std::int64_t next = was_ever_used ? bounds[1].integer() + 1 : 1;
    const std::int64_t oldest = was_ever_used && !bounds[0].is_null() ? bounds[0].integer() : next;
    first_new_ = first_new_.value_or(next);
    pending_ = next - oldest;
    if (const std::int64_t expected = settled_ != 0 ? settled_ + 1 : *first_new_; oldest > expected) {
        dropped_ += oldest - expected;
        settled_ = oldest - 1;
    }
}

} // namespace rocetop
