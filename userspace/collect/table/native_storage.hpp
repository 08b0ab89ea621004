#pragma once

#include "collect/table/native_map.hpp"
#include "collect/table/storage_maps.hpp"

namespace rocetop {

// Nothing counts while it is read, so a tally that is taken is simply deleted.
class NativeStorage final : public StorageMaps {
public:
    void lend_to(native_maps &maps) {
        maps.storage_counts = &counts_;
        maps.storage_queues = &queues_;
        maps.open_requests = &requests_;
        maps.storage_tallies = &tallies_;
    }

    void read_tallies(Look look, const std::function<void(const TallyChange &)> &visitor) override {
        for (const auto &[key, tally] : tallies_.entries())
            visitor({key, tally, {}});
        if (look == Look::take)
            tallies_.clear();
    }
    storage_queue read_queue(std::uint32_t slot) const override { return queues_.at_or_blank(slot); }

private:
    storage_counts &counts() override { return counts_; }
    std::vector<std::pair<request_key, open_request>> read_shared_requests() const override {
        return requests_.entries();
    }
    void read_queues(const QueueVisitor &visitor) const override { queues_.visit(visitor); }

    storage_counts counts_{};
    NativeMap<__u32, storage_queue> queues_{STORAGE_QUEUES, WhenFull::refuse};
    NativeMap<request_key, open_request> requests_{STORAGE_REQUESTS, WhenFull::refuse};
    NativeMap<flow_key, storage_tally> tallies_{STORAGE_TALLIES, WhenFull::refuse};
};

} // namespace rocetop
