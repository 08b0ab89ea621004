// Making, pinning and reading BPF maps.
#pragma once

#include "base/error.hpp"
#include "base/fd.hpp"

#include <bpf/bpf.h>

#include <cerrno>
#include <filesystem>
#include <vector>

struct bpf_map;

namespace rocetop {

struct MapShape {
    __u32 type = 0;
    __u32 key_size = 0;
    __u32 value_size = 0;
    __u32 entries = 0;
    __u32 flags = 0;

    // One that can be mapped into memory.
    static MapShape of_array(std::size_t value_size, std::size_t entries = 1);
    static MapShape of(const bpf_map *declared);
    static MapShape of(int map);
    bool operator==(const MapShape &) const = default;
};

bpf_map_info info_of(int map);
Fd make_map(const char *name, const MapShape &shape);
// An invalid Fd if there is none.
Fd open_pinned(const std::filesystem::path &path);
// The same if it has another shape.
Fd open_pinned(const std::filesystem::path &path, const MapShape &shape);
void pin_map(int map, const std::filesystem::path &path);

// Programs may change the map meanwhile. The kernel copies whole buckets, so an entry that is there throughout is given
// exactly once.
template <typename Key, typename Value>
void visit_entries(int map, const auto &visitor) {
    constexpr __u32 batch_size = 128;
    std::vector<Key> keys(batch_size);
    std::vector<Value> values(batch_size);
    __u32 bucket = 0;
    for (int result = 0; result != -ENOENT;) {
        __u32 count = batch_size;
        result = bpf_map_lookup_batch(map, &bucket, &bucket, keys.data(), values.data(), &count, nullptr);
        if (result != 0 && result != -ENOENT)
            throw SystemError("cannot read a BPF map", -result);
        for (__u32 i = 0; i < count; i++)
            visitor(keys[i], values[i]);
    }
}

template <typename Key, typename Value>
std::vector<std::pair<Key, Value>> entries_of(int map) {
    std::vector<std::pair<Key, Value>> entries;
    visit_entries<Key, Value>(map, [&](const Key &key, const Value &value) { entries.emplace_back(key, value); });
    return entries;
}

// All zeros if there is none.
template <typename Value>
Value value_at(int map, const auto &key) {
    Value found{};
    bpf_map_lookup_elem(map, &key, &found);
    return found;
}

} // namespace rocetop
