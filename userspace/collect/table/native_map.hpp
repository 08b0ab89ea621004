#pragma once

#include "native/datapath.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <list>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace rocetop {

enum class WhenFull : std::uint8_t { drop_least_recent, refuse };

// Stands for a BPF hash map in the native datapath.
template <typename Key, typename Value>
class NativeMap final : public native_map {
public:
    explicit NativeMap(std::size_t capacity, WhenFull when_full = WhenFull::drop_least_recent)
        : native_map{[](native_map *map, const void *key) { return static_cast<NativeMap *>(map)->find_entry(key); },
                     [](native_map *map, const void *key, const void *value, bool replace) {
                         return static_cast<NativeMap *>(map)->put_entry(key, value, replace);
                     },
                     [](native_map *map, const void *key) { return static_cast<NativeMap *>(map)->erase_entry(key); }},
          capacity_(capacity), when_full_(when_full) {}
    NativeMap(const NativeMap &) = delete;
    NativeMap &operator=(const NativeMap &) = delete;

    void *find_entry(const void *key) {
        const auto found = index_.find(bytes_of(key));
        if (found == index_.end())
            return nullptr;
        entries_.splice(entries_.begin(), entries_, found->second);
        return &found->second->second;
    }

    bool put_entry(const void *key, const void *value, bool replace) {
        if (void *present = find_entry(key)) {
            if (replace)
                std::memcpy(present, value, sizeof(Value));
            return replace;
        }
        if (entries_.size() == capacity_ && when_full_ == WhenFull::refuse)
            return false;
        if (entries_.size() == capacity_)
            erase_entry(&entries_.back().first);
        entries_.emplace_front(*static_cast<const Key *>(key), *static_cast<const Value *>(value));
        index_.emplace(bytes_of(&entries_.front().first), entries_.begin());
        return true;
    }

    bool erase_entry(const void *key) {
        const auto node = index_.extract(bytes_of(key));
        if (node)
            entries_.erase(node.mapped());
        return !node.empty();
    }

    void clear() {
        index_.clear();
        entries_.clear();
    }

    Value at_or_blank(const Key &key) const {
        const auto found = index_.find(bytes_of(&key));
        return found != index_.end() ? found->second->second : Value{};
    }

    template <typename Visitor>
    void visit(const Visitor &visitor) const {
        for (const auto &[key, value] : entries_)
            visitor(key, value);
    }
    std::vector<std::pair<Key, Value>> entries() const { return {entries_.begin(), entries_.end()}; }

private:
    using Entries = std::list<std::pair<Key, Value>>;

    static std::string_view bytes_of(const void *key) { return {static_cast<const char *>(key), sizeof(Key)}; }

    std::size_t capacity_;
    WhenFull when_full_;
    Entries entries_; // the most recently used first
    std::unordered_map<std::string_view, typename Entries::iterator> index_;
};

} // namespace rocetop
