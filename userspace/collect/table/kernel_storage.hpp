#pragma once

#include "collect/table/storage_maps.hpp"

namespace rocetop {

// The programs count on while it is read, so tallies stay, and what was taken of each is kept in a map of its own.
class KernelStorage final : public StorageMaps {
public:
    // All of them belong to the KernelTable.
    struct Maps {
        int queues;
        int requests;
        int tallies;
        int reported;
        storage_counts *counts;
    };

    explicit KernelStorage(const Maps &maps) : maps_(maps) {}

    void read_tallies(Look look, const std::function<void(const TallyChange &)> &visitor) override;
    storage_queue read_queue(std::uint32_t slot) const override;

private:
    storage_counts &counts() override { return *maps_.counts; }
    std::vector<std::pair<request_key, open_request>> read_shared_requests() const override;
    void read_queues(const QueueVisitor &visitor) const override;

    Maps maps_;
};

} // namespace rocetop
