#pragma once

#include "source/fleet/client.hpp"
#include "source/history/reader.hpp"

#include <set>

namespace rocetop {

// Copies one table of the history to the table of that name in ClickHouse, in order.
//
// Nothing is noted locally. The server is asked how far it has got whenever that is in doubt, which no crash or lost
// answer can get wrong, and a new server is given all that the history still has.
class Shipment {
public:
    Shipment(std::string database, std::string_view table) : database_(std::move(database)), table_(table) {}

    std::string_view table() const { return table_; }
    // Sends or passes over one batch. False if that was the last. `accepted` are the columns of the server's table.
    bool advance(const HistoryReader &history, ClickHouseClient &client, const std::set<std::string> &accepted);
    // For a new history, whose entries count from 1 again.
    void rewind();

    std::uint64_t written() const { return written_; }
    std::uint64_t dropped() const { return dropped_; }
    std::uint64_t pending() const { return pending_; }
    // Brings the figures up to date. It needs no server.
    void count(const HistoryReader &history);

private:
    struct Batch;
    using Origin = std::pair<std::string, std::int64_t>; // a host's name, which may change within a run, and the run

    bool pass_over_known(const HistoryReader &history, ClickHouseClient &client, const Batch &batch);
    Batch next_batch(const HistoryReader &history, const std::set<std::string> &accepted, unsigned most) const;

    std::string database_;
    std::string_view table_;
    std::int64_t settled_ = 0;              // every entry up to this is there, or gone
    std::optional<Origin> known_origin_;    // of which the server has nothing after that
    std::optional<std::int64_t> first_new_; // the entries before it are from before this began
    bool is_in_doubt_ = false;              // whether the last batch arrived
    std::uint64_t pending_ = 0;
    std::uint64_t written_ = 0;
    std::uint64_t dropped_ = 0;
};

} // namespace rocetop
