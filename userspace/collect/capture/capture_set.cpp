#include "collect/capture/capture_set.hpp"

#include "base/quantile.hpp"

#include <linux/if_ether.h>

#include <unordered_map>

namespace rocetop {
namespace {

constexpr auto comes_later = [](const auto &a, const auto &b) {
    return std::tie(a.frame.time, a.capture) > std::tie(b.frame.time, b.capture);
};

} // namespace

CaptureSet::CaptureSet(std::span<const std::string> paths) {
    for (const std::string &path : paths) {
        has_interfaces_ |= captures_.emplace_back(path).interfaces() > 1;
        take_next(static_cast<std::uint32_t>(captures_.size() - 1));
    }
    read_some([this](const CapturedFrame &captured) { first_.add(captured.time, captured.frame, captured.point); });
}

void CaptureSet::take_next(std::uint32_t capture) {
    if (CapturedFrame frame; captures_[capture].next(frame)) {
        waiting_.push_back({frame, capture});
        std::ranges::push_heap(waiting_, comes_later);
    }
}

void CaptureSet::read_some(const Feed &feed) {
    constexpr std::size_t enough_bytes = 768 << 10;
    for (std::size_t bytes = 0; !waiting_.empty() && bytes < enough_bytes;) {
        std::ranges::pop_heap(waiting_, comes_later);
        auto &[frame, number] = waiting_.back();
        Capture &capture = captures_[number];
        const Nanos others_turn = waiting_.size() > 1 ? waiting_.front().frame.time : Nanos::max();
        bool has_more = true;
        do {
            frame.point = has_interfaces_ ? frame.point : number;
            feed(frame);
            bytes += sizeof(frame) + frame.frame.size;
            has_more = capture.next(frame);
        } while (has_more && frame.time < others_turn && bytes < enough_bytes);
        if (has_more)
            std::ranges::push_heap(waiting_, comes_later);
        else
            waiting_.pop_back();
    }
}

std::string CaptureSet::point_name(std::uint32_t point) const {
    if (!has_interfaces_)
        return "";
    const Capture &first = captures_.front();
    const std::string name = first.interface_name(point);
    bool is_unique = !name.empty();
    for (std::uint32_t other = 0, count = static_cast<std::uint32_t>(first.interfaces()); other < count; other++)
        is_unique &= other == point || first.interface_name(other) != name;
    return is_unique ? name : std::to_string(point);
}

// Only an IPv4 ID tells a copy from an early resend that was answered too.
std::optional<Nanos> CaptureSet::doubling_delay() const {
    constexpr std::size_t least_frames = 32;
    constexpr std::size_t most_frames = 4096;
    constexpr std::chrono::milliseconds longest_delay{1};
    constexpr std::size_t header_size = 20;
    std::unordered_map<std::size_t, Nanos> single;
    std::vector<Nanos> delays;
    std::size_t frames = 0;
    for (std::size_t i = 0; i < first_.size() && frames < most_frames; i++) {
        const native_frame frame = first_.frame(i);
        const std::size_t tag = frame.ethertype == ETH_P_8021Q ? 4 : 0;
        if ((tag == 0 && frame.ethertype != ETH_P_IP) || frame.size <= tag + header_size || frame.data[tag] >> 4 != 4)
            continue;
        const std::string_view packet(reinterpret_cast<const char *>(frame.data) + tag, frame.size - tag);
        const std::string_view id = packet.substr(4, 2);
        if (id[0] == 0 && id[1] == 0)
            continue;
        frames++;
        // A router changes the TTL and the checksum, which lie between the ID and the addresses.
        const std::size_t hash =
            std::hash<std::string_view>()(id) ^ std::hash<std::string_view>()(packet.substr(12, 40));
        if (const auto [earlier, is_new] = single.try_emplace(hash, first_.time_of(i)); !is_new) {
            delays.push_back(std::chrono::abs(first_.time_of(i) - earlier->second));
            single.erase(earlier);
        }
    }
    const Nanos delay = quantile(delays, 0.95);
    const bool is_doubled = frames >= least_frames && 20 * delays.size() >= 9 * frames && delay <= longest_delay;
    return is_doubled ? std::optional(delay) : std::nullopt;
}

void CaptureSet::read(const Feed &feed, const OnProgress &on_progress) {
    for (std::size_t i = 0; i < first_.size(); i++)
        feed({first_.time_of(i), first_.frame(i), first_.point_of(i)});
    first_ = {};
    while (!waiting_.empty()) {
        const Capture &capture = captures_[waiting_.front().capture];
        read_some(feed);
        if (on_progress)
            on_progress(capture);
    }
}

} // namespace rocetop
