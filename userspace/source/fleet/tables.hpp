#pragma once

#include "model/column.hpp"
#include "source/fleet/client.hpp"

#include <map>
#include <set>
#include <span>

namespace rocetop {

// The tables that the daemons fill, within a span and a choice of hosts.
class FleetTables {
public:
    // The fields of a row, which last until the next. Text is unescaped, and NULL is null.
    using Fields = std::span<const std::optional<std::string_view>>;

    // Throws if the server cannot be reached, or has no sessions' table. With no hosts it takes all.
    FleetTables(const ClickHouseSettings &settings, std::span<const std::string> hosts, WallTime since, WallTime until);

    bool has(std::string_view table) const { return types_.contains(table); }
    // Empty if the table lacks that column, as an older one may.
    std::string_view type_of(std::string_view table, const std::string &column) const;

    // "FROM ... WHERE ...". With `is_final`, a batch that was stored twice counts once.
    std::string rows_of(std::string_view table, bool is_final = false) const {
        return rows_of(table, since_, is_final);
    }
    std::string rows_of(std::string_view table, WallTime since, bool is_final = false) const;

    void select(const std::string &statement, const std::function<void(Fields)> &on_row);

    // How a column is added up over the rows of a group. It gets the column, as a number if it is a time.
    using Aggregate = std::function<std::string(const ColumnInfo &info, const std::string &column)>;

    // SELECTs the host and each of the columns that the table has, and restores them into copies of `blank`.
    template <typename Row>
    void select(std::string_view table, Columns<Row> columns, const Aggregate &aggregate, const std::string &rest,
                const Row &blank, const std::function<void(std::string_view host, Row &)> &on_row) {
        std::erase_if(columns, [&](const Column<Row> &column) {
            return !column.restore || type_of(table, flat_name(column.info)).empty();
        });
        std::string list = "host";
        std::vector<bool> is_text;
        for (const Column<Row> &column : columns) {
            const std::string name = flat_name(column.info);
            const std::string_view type = type_of(table, name);
            is_text.push_back(type.find("String") != std::string_view::npos);
            list += ", " + aggregate(column.info, type.find("DateTime") != std::string_view::npos
                                                      ? "toUInt64(" + name + ") * 1000000"
                                                      : name);
        }
        select("SELECT " + list + ' ' + rest, [&](Fields fields) {
            Row row = blank;
            for (std::size_t i = 0; i < columns.size(); i++)
                if (const Value value = value_in(field_at(fields, i + 1), is_text[i]); !is_null(value))
                    columns[i].restore(row, value);
            on_row(field_at(fields, 0).value_or(""), row);
        });
    }

    // These throw if the row is too short, as the answer of another kind of server is.
    static const std::optional<std::string_view> &field_at(Fields fields, std::size_t place);
    static std::uint64_t number_at(Fields fields, std::size_t place);

private:
    static Value value_in(const std::optional<std::string_view> &field, bool is_text);

    ClickHouseClient client_;
    std::string database_;
    std::string hosts_; // a condition
    WallTime since_;
    WallTime until_;
    std::map<std::string, std::map<std::string, std::string>, std::less<>> types_;
};

// As a string of ClickHouse's SQL.
std::string clickhouse_string(std::string_view text);
// A condition that only saves the server work: that the expression is one of these, which are in SQL already. It is
// empty if there are so many that two such lists might pass the server's default max_query_size.
std::string narrowed_to(std::string_view expression, const std::set<std::string> &values);

} // namespace rocetop
