#include "present/sql/query.hpp"

#include "base/error.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

namespace rocetop {
namespace {

// For SQLite's own work, and again for the result. A join of two large tables could otherwise take all memory.
constexpr std::size_t most_memory = std::size_t{1} << 30;

[[noreturn]] void refuse_as_too_large() {
    throw UsageError(
        fmt::format("the query needs more than the limit of {} MiB; select fewer rows or columns", most_memory >> 20));
}

using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

// Whatever could write or open a file, ATTACH and VACUUM INTO among them, needs an action that is not here.
int allow_reading(void *result, int action, const char *name, const char *, const char *, const char *) {
    if (action == SQLITE_READ)
        static_cast<SqlResult *>(result)->tables_read.emplace(name);
    const auto is = [name](const char *pragma) { return sqlite3_stricmp(name, pragma) == 0; };
    const bool reads = action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_FUNCTION ||
                       action == SQLITE_RECURSIVE ||
                       (action == SQLITE_PRAGMA && (is("table_info") || is("table_xinfo") || is("table_list")));
    // SQLite asks this of itself when it sets up a table-valued function. It never lets a statement do it.
    const bool declares = action == SQLITE_UPDATE && is("sqlite_master");
    return reads || declares ? SQLITE_OK : SQLITE_DENY;
}

SqlCell cell_of(sqlite3_stmt *statement, int column) {
    const int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return {};
    if (type == SQLITE_INTEGER)
        return {SqlCell::Type::number, std::to_string(sqlite3_column_int64(statement, column))};
    const bool is_finite = type == SQLITE_FLOAT && std::isfinite(sqlite3_column_double(statement, column));
    const auto *characters = reinterpret_cast<const char *>(sqlite3_column_text(statement, column));
    return {is_finite ? SqlCell::Type::number : SqlCell::Type::text,
            std::string(characters != nullptr ? characters : "", sqlite3_column_bytes(statement, column))};
}

Column<SqlRow> result_column(const std::string &name, std::size_t index, const std::vector<SqlRow> &rows) {
    const bool numeric =
        std::ranges::any_of(rows, [&](const SqlRow &row) { return row[index].type == SqlCell::Type::number; });
    return {{name, name, numeric ? Kind::amount : Kind::label, true}, [index](const SqlRow &row) -> Value {
                const SqlCell &cell = row[index];
                if (cell.type == SqlCell::Type::number)
                    return Numeral{cell.characters};
                return cell.type == SqlCell::Type::text ? Value(std::string_view(cell.characters)) : Value();
            }};
}

struct Stopwatch {
    std::chrono::seconds limit;
    Nanos used = {};
    Nanos last_look = monotonic_now();
};

// A long time between two looks went on fetching a table, as from a large capture, and is not the query's own.
int is_out_of_time(void *state) {
    constexpr Nanos longest_step = std::chrono::seconds(1);
    Stopwatch &stopwatch = *static_cast<Stopwatch *>(state);
    const Nanos now = monotonic_now();
    stopwatch.used += std::min(now - std::exchange(stopwatch.last_look, now), longest_step);
    return stopwatch.used > stopwatch.limit ? 1 : 0;
}

class Database {
public:
    Database(std::span<const SqlTable> tables, const std::string &setup, std::chrono::seconds time_limit,
             SqlResult &result)
        : stopwatch_{time_limit} {
        sqlite3_hard_heap_limit64(most_memory);
        sqlite3 *opened = nullptr;
        const int status = sqlite3_open_v2(":memory:", &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI, nullptr);
        handle_.reset(opened);
        expect(status);
        std::set<std::string> schemas = {"main"};
        for (const SqlTable &table : tables) {
            if (schemas.insert(table.schema).second)
                execute("ATTACH ':memory:' AS " + table.schema);
            const std::string module = "rocetop_" + table.name;
            expect(sqlite3_create_module(opened, module.c_str(), &table_module(),
                                         &bindings_.emplace_back(TableBinding{table})));
            execute(fmt::format("CREATE VIRTUAL TABLE {}.{} USING {}", table.schema, table.name, module));
        }
        sqlite3_busy_timeout(opened, 2000);
        execute("PRAGMA temp_store = MEMORY"); // so that the limit on memory holds for sorting too
        execute(setup);
        constexpr int steps_between_looks = 1000;
        sqlite3_progress_handler(opened, steps_between_looks, is_out_of_time, &stopwatch_);
        expect(sqlite3_set_authorizer(opened, allow_reading, &result));
    }

    // Null if nothing but blanks and comments is left.
    Statement prepare(const char *&rest) {
        sqlite3_stmt *statement = nullptr;
        expect(sqlite3_prepare_v2(handle_.get(), rest, -1, &statement, &rest));
        return {statement, sqlite3_finalize};
    }

    void expect(int status, int wanted = SQLITE_OK) const {
        if (status == wanted)
            return;
        for (const TableBinding &binding : bindings_)
            if (binding.failure)
                std::rethrow_exception(binding.failure);
        if (status == SQLITE_NOMEM)
            refuse_as_too_large();
        if (status == SQLITE_INTERRUPT)
            throw UsageError(
                fmt::format("the query took longer than the limit of {} s; narrow it, or raise --time-limit",
                            stopwatch_.limit.count()));
        const std::string_view cause = sqlite3_errmsg(handle_.get());
        const char *hint = cause.starts_with("no such table")    ? "; PRAGMA table_list names them"
                           : cause.starts_with("no such column") ? "; PRAGMA table_info(TABLE) names them"
                           : status == SQLITE_AUTH               ? "; the database is read-only"
                                                                 : "";
        throw UsageError(fmt::format("the query failed: {}{}", cause, hint));
    }

private:
    void execute(const std::string &sql) {
        expect(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
    }

    Stopwatch stopwatch_;
    std::deque<TableBinding> bindings_;
    std::unique_ptr<sqlite3, decltype(&sqlite3_close)> handle_{nullptr, sqlite3_close};
};

} // namespace

SqlResult run_query(std::span<const SqlTable> tables, const std::string &query, const std::string &setup,
                    std::chrono::seconds time_limit) {
    SqlResult result;
    Database database(tables, setup, time_limit, result);
    const char *rest = query.c_str();
    const Statement statement = database.prepare(rest);
    if (!statement || database.prepare(rest))
        throw UsageError("give exactly one SQL statement, such as SELECT * FROM links");

    const int width = sqlite3_column_count(statement.get());
    std::size_t size = 0;
    int status = SQLITE_OK;
    while ((status = sqlite3_step(statement.get())) == SQLITE_ROW) {
        SqlRow &row = result.rows.emplace_back();
        row.reserve(width);
        for (int column = 0; column < width; column++)
            size += sizeof(SqlCell) + row.emplace_back(cell_of(statement.get(), column)).characters.size();
        size += 3 * sizeof(SqlRow); // a vector that grows takes three times its size
        if (size > most_memory)
            refuse_as_too_large();
    }
    database.expect(status, SQLITE_DONE);

    // A JSON object cannot hold one name twice, as a join may. This is how SQLite names them in a subquery.
    std::set<std::string> names;
    for (int column = 0; column < width; column++) {
        const std::string given = sqlite3_column_name(statement.get(), column);
        std::string name = given;
        for (int repeat = 1; !names.insert(name).second; repeat++)
            name = fmt::format("{}:{}", given, repeat);
        result.columns.push_back(result_column(name, column, result.rows));
    }
    return result;
}

} // namespace rocetop
