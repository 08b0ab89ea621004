#pragma once

#include <rocetop/storage.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace rocetop {

// What is taken is not given again.
enum class Look : std::uint8_t { peek, take };

struct TallyChange {
    const flow_key &key;
    const storage_tally &now;
    const storage_tally &before; // when it was last taken
};

// The datapath's maps of storage requests, in the kernel or in their native twin.
class StorageMaps {
public:
    virtual ~StorageMaps() = default;

    // Taking leaves the count of queues. While that is 0, the maps are empty.
    storage_counts read_counts(Look look) {
        const auto read = [](__u64 &count, Look how) {
            return how == Look::take ? std::atomic_ref(count).exchange(0) : std::atomic_ref(count).load();
        };
        storage_counts &live = counts();
        return {read(live.queues, Look::peek), read(live.no_room, look), read(live.cut_off, look)};
    }
    // Those that have changed.
    virtual void read_tallies(Look look, const std::function<void(const TallyChange &)> &visitor) = 0;
    std::vector<std::pair<request_key, open_request>> read_open_requests() const {
        auto open = read_shared_requests();
        read_queues([&](std::uint32_t /*slot*/, const storage_queue &queue) {
            for (std::uint32_t held = queue.held; held != 0; held &= held - 1) {
                const int place = std::countr_zero(held);
                const __u64 key = queue.keys[place];
                open.push_back(
                    {{queue.serial, static_cast<__u32>(key), static_cast<__u32>(key >> 32)}, queue.requests[place]});
            }
        });
        return open;
    }
    // All zeros if the flow in that slot has none.
    virtual storage_queue read_queue(std::uint32_t slot) const = 0;

protected:
    using QueueVisitor = std::function<void(std::uint32_t slot, const storage_queue &)>;

private:
    virtual storage_counts &counts() = 0;
    virtual std::vector<std::pair<request_key, open_request>> read_shared_requests() const = 0;
    virtual void read_queues(const QueueVisitor &visitor) const = 0;
};

} // namespace rocetop
