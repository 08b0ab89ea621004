#include "source/fleet/tables.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/field.hpp"
#include "source/history/format.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace rocetop {
namespace {

// Of TabSeparated.
void unescape(std::string_view field, std::string &text) {
    constexpr std::string_view letters = "bfrnt0";
    constexpr std::array meanings = {'\b', '\f', '\r', '\n', '\t', '\0'};
    text.assign(take_until(field, '\\'));
    while (!field.empty()) {
        const std::size_t letter = letters.find(field[0]);
        text += letter != std::string_view::npos ? meanings.at(letter) : field[0];
        field.remove_prefix(1);
        text += take_until(field, '\\');
    }
}

std::int64_t whole_seconds(WallTime time) {
    return std::clamp<std::int64_t>(std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count(), 86400,
                                    UINT32_MAX - 86400);
}

} // namespace

std::string clickhouse_string(std::string_view text) {
    std::string quoted = "'";
    append_escaped(quoted, text);
    return quoted + '\'';
}

std::string narrowed_to(std::string_view expression, const std::set<std::string> &values) {
    constexpr std::size_t most_bytes = 96 << 10;
    const std::string condition = fmt::format("{} IN ({})", expression, fmt::join(values, ", "));
    return condition.size() <= most_bytes ? condition : "";
}

FleetTables::FleetTables(const ClickHouseSettings &settings, std::span<const std::string> hosts, WallTime since,
                         WallTime until)
    : client_(settings, {}), database_(settings.database), since_(since), until_(until) {
    std::vector<std::string> names(hosts.size());
    std::ranges::transform(hosts, names.begin(), clickhouse_string);
    hosts_ = hosts.empty() ? "" : fmt::format(" AND host IN ({})", fmt::join(names, ", "));
    select("SELECT table, name, type FROM system.columns WHERE database = " + clickhouse_string(database_),
           [&](Fields fields) {
               types_[std::string(fields[0].value_or(""))][std::string(field_at(fields, 1).value_or(""))] =
                   field_at(fields, 2).value_or("");
           });
    if (!has(session_table))
        throw Error(fmt::format("{} has no table {}.{}; load rocetop's schema.sql there", settings.url, database_,
                                session_table));
}

std::string_view FleetTables::type_of(std::string_view table, const std::string &column) const {
    const auto columns = types_.find(table);
    if (columns == types_.end())
        return {};
    const auto type = columns->second.find(column);
    return type != columns->second.end() ? std::string_view(type->second) : "";
}

std::string FleetTables::rows_of(std::string_view table, WallTime since, bool is_final) const {
    return fmt::format("FROM `{}`.{}{} WHERE time >= toDateTime({}) AND time <= toDateTime({}){}", database_, table,
                       is_final ? " FINAL" : "", whole_seconds(since), whole_seconds(until_ - Nanos(1)), hosts_);
}

void FleetTables::select(const std::string &statement, const std::function<void(Fields)> &on_row) {
    std::vector<std::optional<std::string_view>> fields;
    std::vector<std::string> unescaped;
    client_.select(statement + " FORMAT TabSeparated", [&](std::string_view line) {
        fields.resize(std::ranges::count(line, '\t') + 1);
        unescaped.resize(fields.size());
        for (std::size_t i = 0; i < fields.size(); i++) {
            const std::string_view field = take_until(line, '\t');
            fields[i] = field;
            if (field == "\\N") {
                fields[i].reset();
            } else if (field.find('\\') != std::string_view::npos) {
                unescape(field, unescaped[i]);
                fields[i] = unescaped[i];
            }
        }
        on_row(fields);
    });
}

const std::optional<std::string_view> &FleetTables::field_at(Fields fields, std::size_t place) {
    if (place >= fields.size())
        throw Error("what answers at clickhouse-url is not ClickHouse");
    return fields[place];
}

std::uint64_t FleetTables::number_at(Fields fields, std::size_t place) {
    return stored_number(value_in(field_at(fields, place), false));
}

Value FleetTables::value_in(const std::optional<std::string_view> &field, bool is_text) {
    if (!field || is_text)
        return text(field.value_or(""));
    if (std::uint64_t whole = 0;
        !field->empty() && std::from_chars(field->begin(), field->end(), whole).ptr == field->end())
        return whole;
    const double fraction = std::strtod(std::string(*field).c_str(), nullptr);
    return std::isfinite(fraction) && !field->empty() ? Value(fraction) : Value();
}

} // namespace rocetop
