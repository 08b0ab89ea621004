#pragma once

#include "base/fd.hpp"
#include "history/tables.hpp"

namespace rocetop {

struct HistoryLimits {
    std::chrono::seconds age;
    std::uint64_t bytes;
};

// The writer of a history. There is one at a time. After it has thrown, destroy it: that undoes what was not committed.
class HistoryStore {
public:
    HistoryStore(const std::filesystem::path &directory, HistoryLimits limits);

    // The last record of `stream` that was ever committed, even if it has since been trimmed.
    std::optional<std::uint64_t> last_sequence(std::uint64_t stream) const;

    // All that `work` adds is kept, or none of it.
    void transaction(const std::function<void()> &work);
    void add(std::span<const Record> records);
    void add(const PortChanges &changes) { add(ports_, changes); }
    void add(const QpFailure &failure) { add(qp_errors_, failure); }
    void add(const FindingRecord &finding) { add(findings_, finding); }
    void add(const EcnReport &report) { add(ecn_, report); }

    // Deletes some of what is too old, and gives back some of the room that a lower limit no longer allows.
    void tidy(WallTime now);
    // Whether the last such call found nothing to do.
    bool is_tidy() const { return is_tidy_; }

private:
    template <typename Row>
    struct Appender {
        HistoryTable<Row> table;
        std::optional<Prepared> insert = {};
    };

    template <typename Row>
    void prepare(Appender<Row> &appender);
    template <typename Row>
    void add(Appender<Row> &appender, const Row &row) {
        int parameter = 2; // after host and run
        for (const Column<Row> &column : appender.table.columns)
            appender.insert->bind(++parameter, column.value(row));
        appender.insert->step();
    }

    std::uint64_t used_bytes() const;
    void make_room();
    void bound_log() const;

    HistoryLimits limits_;
    Fd lock_;
    Connection connection_;
    std::string host_;
    std::int64_t run_;
    std::uint64_t page_size_ = 0;
    bool is_tidy_ = false;
    Appender<Record> sessions_{session_records()};
    Appender<PortChanges> ports_{port_records()};
    Appender<QpFailure> qp_errors_{qp_error_records()};
    Appender<FindingRecord> findings_{finding_records()};
    Appender<EcnReport> ecn_{ecn_records()};
};

// Makes the directory, for root and the readers' group alone. It takes CAP_CHOWN.
void share_history_directory(const std::filesystem::path &directory);

} // namespace rocetop
