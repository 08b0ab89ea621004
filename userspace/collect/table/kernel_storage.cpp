#include "collect/table/kernel_storage.hpp"

#include "base/time.hpp"
#include "collect/table/kernel_maps.hpp"

#include <cstring>

namespace rocetop {
namespace {

constexpr std::chrono::hours longest_idle_tally{1};

} // namespace

// A request that ends an hour's silence just as its tally is deleted is not counted.
void KernelStorage::read_tallies(Look look, const std::function<void(const TallyChange &)> &visitor) {
    for (const auto &[key, tally] : entries_of<flow_key, storage_tally>(maps_.tallies)) {
        auto before = value_at<storage_tally>(maps_.reported, key);
        if (before.requests > tally.requests) // a daemon was killed between the two deletions below
            before = {};
        const bool has_changed = std::memcmp(&tally, &before, sizeof(tally)) != 0;
        // One that cannot be noted as taken would count twice, so it waits for the next time.
        if (has_changed && (look == Look::peek || bpf_map_update_elem(maps_.reported, &key, &tally, BPF_ANY) == 0))
            visitor({key, tally, before});
        if (!has_changed && look == Look::take && monotonic_now() - Nanos(tally.last_seen) > longest_idle_tally) {
            bpf_map_delete_elem(maps_.tallies, &key);
            bpf_map_delete_elem(maps_.reported, &key);
        }
    }
}

std::vector<std::pair<request_key, open_request>> KernelStorage::read_shared_requests() const {
    return entries_of<request_key, open_request>(maps_.requests);
}

void KernelStorage::read_queues(const QueueVisitor &visitor) const {
    visit_entries<std::uint32_t, storage_queue>(maps_.queues, visitor);
}

storage_queue KernelStorage::read_queue(std::uint32_t slot) const {
    return value_at<storage_queue>(maps_.queues, slot);
}

} // namespace rocetop
