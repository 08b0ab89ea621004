#include "export/history/file.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "source/control/protocol.hpp"
#include "source/history/periods.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace rocetop {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t usual_log_bytes = 8 << 20;
constexpr std::int64_t least_log_limit = 64 << 20;
// Enough to move a full log into the file, and then to begin deleting.
constexpr std::int64_t reserve_bytes = 2 * usual_log_bytes;
constexpr std::size_t most_columns = 256;

fs::path beside(const fs::path &file, std::string_view suffix) {
    return file.string().append(suffix);
}

// The directory decides who may read, so that SQLite's own files need no group of their own.
void make_history_directory(const std::filesystem::path &directory) {
    make_directories(directory.parent_path());
    if (::mkdir(directory.c_str(), 0700) == 0)
        ::chmod(directory.c_str(), 0750);
    else if (errno != EEXIST)
        throw SystemError("cannot make " + directory.string());
}

Fd lock_history(const std::filesystem::path &directory) {
    make_history_directory(directory);
    Fd lock = lock_directory(directory);
    if (!lock)
        throw Error(fmt::format("another roced keeps its history in {}; give each its own ROCETOP_STATE_DIR",
                                directory.string()));
    return lock;
}

// Finishes what leave_stuck_reader() began. Each step can be repeated after a kill.
fs::path settled_file(const fs::path &directory) {
    fs::path file = history_file(directory);
    fs::remove(beside(file, "-draft"));
    if (fs::exists(beside(file, "-next"))) {
        fs::remove(beside(file, "-wal"));
        fs::remove(beside(file, "-shm"));
        fs::rename(beside(file, "-next"), file);
    }
    return file;
}

} // namespace

void share_history_directory(const std::filesystem::path &directory) {
    make_history_directory(directory);
    if (const group *readers = ::getgrnam(reader_group))
        check(::chown(directory.c_str(), static_cast<uid_t>(-1), readers->gr_gid),
              fmt::format("cannot give group {} access to {}", reader_group, directory.string()));
}

HistoryFile::HistoryFile(const fs::path &directory, std::uint64_t most_bytes)
    : most_bytes_(static_cast<std::int64_t>(most_bytes)), lock_(lock_history(directory)),
      connection_(settled_file(directory), Connection::Purpose::write) {
    // Deleting rows takes room too, which a full disk has only now.
    const bool was_lowered = fs::file_size(connection_.file()) > most_bytes;
    if (was_lowered)
        fs::remove(beside(connection_.file(), "-reserve"));
    const bool exists = check_history_format(connection_);
    fs::permissions(connection_.file(), fs::perms::others_read | fs::perms::group_read,
                    fs::perm_options::add); // whatever the umask
    if (!exists)
        connection_.execute("PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL");
    // With a write-ahead log no reader holds the writer up, and one that may not write can read after a kill.
    // Each commit is moved on into the file, so that a copy of the file alone does not lack the latest rows.
    connection_.execute(
        fmt::format("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;"
                    "PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 1; PRAGMA journal_size_limit = {};"
                    "{} BEGIN IMMEDIATE",
                    usual_log_bytes, was_lowered ? "PRAGMA wal_checkpoint(RESTART);" : ""));
    if (!exists)
        connection_.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", history_application_id,
                                        history_version));
    connection_.execute("CREATE TABLE IF NOT EXISTS streams (stream INTEGER PRIMARY KEY, sequence INTEGER NOT NULL)");
    tables_.for_each([this](const auto &table) { ensure_table(connection_, table.name, infos_of(table.columns)); });
    make_period_table(connection_);
    connection_.execute("COMMIT");
    page_size_ = connection_.integer("PRAGMA page_size");
    for (std::size_t i = 0; i < most_columns; i++)
        batch_.columns.push_back({.name = fmt::format("c{}", i), .index = i});
    connection_.expect(sqlite3_create_module(connection_.handle(), "rocetop_batch", &table_module(), &binding_));
    connection_.execute("CREATE VIRTUAL TABLE temp.batch USING rocetop_batch");
}

void HistoryFile::insert_batch(std::string_view table, std::span<const ColumnInfo> columns,
                               std::span<const std::optional<Value>> constants) {
    utsname system{};
    ::uname(&system);
    std::vector<Value> parameters = {text(system.nodename), run_};
    std::string names = "host, run";
    std::string selection = "?, ?";
    for (std::size_t i = 0; i < columns.size(); i++) {
        const std::optional<Value> &constant = constants[i];
        if (constant && is_null(*constant))
            continue;
        names.append(", \"").append(flat_name(columns[i])).append("\"");
        if (!constant) {
            selection += ", " + batch_.columns.at(i).name;
        } else if (*constant == number(0U)) {
            selection += ", 0";
        } else {
            selection += ", ?";
            parameters.push_back(*constant);
        }
    }
    // OR ROLLBACK spares SQLite a journal for undoing this statement alone.
    Prepared statement(
        connection_, fmt::format("INSERT OR ROLLBACK INTO {} ({}) SELECT {} FROM temp.batch", table, names, selection));
    for (std::size_t i = 0; i < parameters.size(); i++)
        statement.bind(static_cast<int>(i + 1), parameters[i]);
    statement.step();
}

// Counts of packets are added up for a few minutes only, so that those of a span stay close.
void HistoryFile::add(const BlindSpot &spot, Nanos longest_gap) {
    constexpr std::chrono::minutes longest_count{10};
    Prepared(
        connection_,
        fmt::format("UPDATE {} SET time = max(time, ?1), packets = packets + ?6 WHERE time >= ?2 AND kind = ?3 AND "
                    "subject IS ?4 AND reason = ?5 AND began <= ?1 AND "
                    "iif(?6 IS NULL, packets IS NULL, packets IS NOT NULL AND began >= ?7 AND time = ?8)",
                    blind_spot_table))
        .bind(1, spot.ended)
        .bind(2, spot.began - longest_gap)
        .bind(3, name_of(spot.kind))
        .bind(4, text(spot.subject))
        .bind(5, text(spot.reason))
        .bind(6, number(spot.packets))
        .bind(7, spot.ended - longest_count)
        .bind(8, spot.began)
        .step();
    if (!changed_a_row())
        insert(tables_.blind_spots, {&spot, 1});
}

void HistoryFile::note_deletion(std::string_view table, WallTime began, WallTime ended) {
    add({BlindSpotKind::not_recorded, std::string(table), "Its rows were deleted to keep within history-size.", began,
         ended},
        std::chrono::days(1));
}

void HistoryFile::transaction(const std::function<void()> &work) {
    if (connection_.has_moved())
        throw Error(connection_.file().string() + " was moved or removed; a new history begins");
    leave_stuck_reader();
    connection_.execute("BEGIN IMMEDIATE");
    work();
    connection_.execute("COMMIT");
}

// The log cannot be emptied while a reader is in the middle of a query, which may be for ever. That reader is left with
// the old files, and the next HistoryFile goes on in a copy.
void HistoryFile::leave_stuck_reader() const {
    const fs::path &file = connection_.file();
    std::error_code absent;
    const auto size = static_cast<std::int64_t>(fs::file_size(beside(file, "-wal"), absent));
    if (absent || size <= std::max(most_bytes_ / 4, least_log_limit) ||
        connection_.integer("PRAGMA wal_checkpoint(TRUNCATE)") == 0)
        return;
    Prepared(connection_, "VACUUM INTO ?").bind(1, text(beside(file, "-draft").native())).step();
    fs::rename(beside(file, "-draft"), beside(file, "-next"));
    throw Error(fmt::format("a reader has kept {} open in one query for too long; the history goes on in a new file",
                            file.string()));
}

std::int64_t HistoryFile::used_bytes() const {
    return file_bytes() - connection_.integer("PRAGMA freelist_count") * page_size_;
}

// Only a history that a lower limit could shrink needs one.
void HistoryFile::keep_reserve() const {
    const fs::path reserve = beside(connection_.file(), "-reserve");
    if (file_bytes() <= std::int64_t{least_history_mebibytes} << 20 || fs::exists(reserve) ||
        fs::space(connection_.file()).available < 2 * reserve_bytes)
        return;
    const Fd file(::open(reserve.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (::posix_fallocate(file.get(), 0, reserve_bytes) != 0)
        fs::remove(reserve);
}

bool HistoryFile::give_back_room() {
    constexpr std::int64_t pages_at_a_time = 128;
    const std::int64_t excess = (file_bytes() - most_bytes_ + page_size_ - 1) / page_size_;
    if (excess <= 0)
        keep_reserve();
    if (excess <= 0 || used_bytes() == file_bytes())
        return false;
    transaction(
        [&] { connection_.execute(fmt::format("PRAGMA incremental_vacuum({})", std::min(excess, pages_at_a_time))); });
    return true;
}

} // namespace rocetop
