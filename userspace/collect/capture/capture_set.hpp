#pragma once

#include "collect/capture/frame_source.hpp"

#include <deque>
#include <functional>

namespace rocetop {

// The files of one name, read as one in the order of their frames' times.
class CaptureSet {
public:
    // Called every few thousand frames.
    using OnProgress = std::function<void(const Capture &)>;

    explicit CaptureSet(std::span<const std::string> paths);

    // Whether its frames may be from several points of a path: it has several interfaces, or a few files.
    bool has_points() const { return has_interfaces_ || (captures_.size() > 1 && captures_.size() <= few_files); }
    // Empty if the points are files.
    std::string point_name(std::uint32_t point) const;
    // The time between the two copies, if it begins with every frame twice, as a merge of two captures does.
    std::optional<Nanos> doubling_delay() const;

    // A frame's point is its interface, or else its file. Its bytes last until `feed` returns.
    using Feed = std::function<void(const CapturedFrame &)>;
    void read(const Feed &feed, const OnProgress &on_progress);

    const std::deque<Capture> &captures() const { return captures_; }

private:
    // More are the parts of one capture, as tcpdump -C makes them.
    static constexpr std::size_t few_files = 8;

    struct Waiting {
        CapturedFrame frame;
        std::uint32_t capture;
    };

    void read_some(const Feed &feed);
    void take_next(std::uint32_t capture);

    std::deque<Capture> captures_;
    bool has_interfaces_ = false;
    std::vector<Waiting> waiting_; // a heap, with the next frame of each capture that has one
    FrameBatch first_;             // read ahead, for doubling_delay()
};

} // namespace rocetop
