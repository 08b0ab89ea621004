#include "source/fleet/sums.hpp"

#include "model/field.hpp"
#include "model/session_columns.hpp"
#include "source/history/format.hpp"

#include <fmt/format.h>

namespace rocetop {
namespace {

// Flows pair and part, so that is what a record's sums are kept by.
constexpr auto session_key = std::to_array<std::string_view>({"stream", "id", "s2d_flow_id", "d2s_flow_id"});

std::string sum_of_buckets(const std::string &column) {
    const auto part = [&](int which) {
        return fmt::format("arrayMap(x -> toUInt64OrZero(splitByChar(':', x)[{}]), splitByChar(' ', ifNull({}, '')))",
                           which, column);
    };
    return fmt::format("arrayStringConcat(arrayMap(bucket, samples -> concat(toString(bucket), ':', "
                       "toString(samples)), {0}.1, {0}.2), ' ')",
                       fmt::format("sumMap({}, {})", part(1), part(2)));
}

// Counters add up, and of any other field the latest counts. argMax() passes over NULL, which suits an owner that a
// last record no longer knows.
std::string sum_of_records(const ColumnInfo &info, const std::string &column) {
    const std::string name = flat_name(info);
    const bool is_of_direction = name.starts_with("s2d_") || name.starts_with("d2s_");
    if (std::ranges::count(session_key, name) != 0)
        return column;
    if (name.ends_with("_rtt_buckets"))
        return sum_of_buckets(column);
    if (name.ends_with("_stalled_since"))
        return fmt::format("nullIf(argMax(ifNull({}, 0), entry), 0)", column);
    if (!is_of_direction || info.kind != Kind::amount)
        return fmt::format("argMax({}, entry)", column);
    if (name.ends_with("_min"))
        return fmt::format("min({})", column);
    if (name.ends_with("_max") || name.ends_with("_max_wait_us"))
        return fmt::format("max({})", column);
    if (name.ends_with("_mean") || name.ends_with("_p50") || name.ends_with("_p99"))
        return fmt::format("sum({0} * {1}_rtt_us_samples) / sum({1}_rtt_us_samples)", column, name.substr(0, 3));
    if (name.ends_with("_psns")) // a sum that lacks a part is not known
        return fmt::format("if(count({0}) = count(), sum({0}), NULL)", column);
    return fmt::format("sum({})", column);
}

std::string sum_of_findings(const ColumnInfo &info, const std::string &column) {
    if (info.name == "began")
        return fmt::format("min({})", column);
    if (info.name == "ended" || info.name == "time")
        return fmt::format("max({})", column);
    // As text, so that a NULL of the worst row is not passed over for another row's value.
    return fmt::format("argMax(ifNull(toString({}), ''), (indexOf(['notice', 'warning', 'critical'], severity), "
                       "ifNull(weight, 0), entry))",
                       column);
}

constexpr auto storage_key =
    std::to_array<std::string_view>({"protocol", "client_ip", "server_ip", "vlan", "vni", "operation"});

std::string sum_of_storage(const ColumnInfo &info, const std::string &column) {
    if (std::ranges::count(storage_key, info.name) != 0)
        return column;
    if (info.name.ends_with("_buckets"))
        return sum_of_buckets(column);
    if (info.name == "last_status")
        return fmt::format("argMax({}, entry)", column);
    const bool is_highest = info.name == "time" || info.name == "overdue" || info.name == "longest_wait_us";
    return fmt::format("{}({})", is_highest ? "max" : info.name == "began" ? "min" : "sum", column);
}

std::string address_condition(const Prefix &prefix) {
    constexpr unsigned ipv4_start = 96;
    std::string pattern = prefix.address.text();
    if (prefix.length < 128) {
        // Whole numbers of an IPv4 address are a start of its text.
        const unsigned numbers =
            prefix.address.is_ipv4() && prefix.length > ipv4_start ? (prefix.length - ipv4_start) / 8 : 0;
        if (numbers == 0)
            return "";
        std::size_t end = 0;
        for (unsigned i = 0; i < numbers; i++)
            end = pattern.find('.', end) + 1;
        pattern = pattern.substr(0, end) + '%';
    }
    return fmt::format("(src_ip LIKE '{0}' OR dst_ip LIKE '{0}')", pattern);
}

} // namespace

void read_session_sums(FleetTables &tables, std::string condition,
                       const std::function<void(std::string_view, Record &)> &on_record) {
    // With FINAL the server reads every column of a row before it tests any, but it can pass over whole hosts.
    if (!condition.empty()) {
        std::set<std::string> hosts;
        tables.select(fmt::format("SELECT DISTINCT host {} AND {}", tables.rows_of(session_table), condition),
                      [&](FleetTables::Fields fields) { hosts.insert(clickhouse_string(fields[0].value_or(""))); });
        if (hosts.empty())
            return;
        const std::string on_hosts = narrowed_to("host", hosts);
        condition = " AND " + condition + (on_hosts.empty() ? "" : " AND " + on_hosts);
    }
    tables.select<Record>(session_table, stored_record_columns(), sum_of_records,
                          fmt::format("{}{} GROUP BY host, {} ORDER BY host, stream, max(sequence)",
                                      tables.rows_of(session_table, true), condition, fmt::join(session_key, ", ")),
                          blank_stored_record(), [&](std::string_view host, Record &record) {
                              complete_stored_record(record);
                              on_record(host, record);
                          });
}

void read_finding_sums(FleetTables &tables, const std::function<void(std::string_view, Finding &)> &on_finding) {
    if (!tables.has(finding_table))
        return;
    std::string fault = "kind, subject, stream, session_id, direction";
    for (const char *figure : {"direction", "service_port", "call", "cause"})
        fault += fmt::format(", visitParamExtractRaw(if(isNull(session_id), ifNull(figures, ''), ''), '{}')", figure);
    // The server has no columns for these two, so they go by the names of two that a finding has no other use for.
    Columns<Finding> columns = stored_finding_columns();
    columns.push_back(field({"run", ""}, &Finding::first_time));
    columns.push_back(field({"entry", ""}, &Finding::intervals));
    const auto aggregate = [](const ColumnInfo &info, const std::string &column) {
        return info.name == "run"     ? "toUInt64(min(time)) * 1000000"
               : info.name == "entry" ? "uniqExact(time)"
                                      : sum_of_findings(info, column);
    };
    tables.select<Finding>(
        finding_table, columns, aggregate,
        fmt::format("{} AND kind != 'straggler' GROUP BY host, {} ORDER BY min(time), host, min(entry)",
                    tables.rows_of(finding_table), fault),
        {}, [&](std::string_view host, Finding &finding) {
            complete_stored_finding(finding);
            on_finding(host, finding);
        });
}

void read_storage_sums(FleetTables &tables, const std::function<void(std::string_view, StorageRecord &)> &on_record) {
    tables.select<StorageRecord>(
        storage_table, stored_storage_columns(), sum_of_storage,
        fmt::format("{} GROUP BY host, {}", tables.rows_of(storage_table, true), fmt::join(storage_key, ", ")), {},
        on_record);
}

// A flow's first records do not have the QP that it is later paired with.
std::string session_condition(const Selection &selection) {
    std::vector<std::string> parts = {address_condition(selection.source), address_condition(selection.destination)};
    if (selection.qp)
        parts.push_back(
            fmt::format("(isNull(src_qp) OR ifNull(src_qp, 0) = {0} OR ifNull(dst_qp, 0) = {0})", *selection.qp));
    std::erase(parts, "");
    return fmt::to_string(fmt::join(parts, " AND "));
}

} // namespace rocetop
