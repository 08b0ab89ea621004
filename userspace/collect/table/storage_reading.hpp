// From the datapath's storage maps to records.
#pragma once

#include "collect/table/describe.hpp"
#include "model/storage.hpp"

namespace rocetop {

struct StorageReading {
    std::vector<StorageRecord> records; // sorted; one's `time` is that of its last completion, and it has no `began`
    std::uint64_t no_room = 0;          // requests that were not counted
    std::uint64_t cut_off = 0;          // Sends that may be commands
    std::uint64_t unjudged = 0;         // overdue requests, whose completion may have passed unseen
};

// Adds what has been counted since the last reading that was taken, and the requests that are overdue now. Taking also
// deletes the requests that will not be completed.
void read_storage(FlowTable &table, const Viewpoint &view, Look look, StorageReading &reading);

} // namespace rocetop
