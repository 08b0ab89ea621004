#pragma once

#include "links/link_table.hpp"
#include "live/feed.hpp"
#include "source/replay.hpp"

namespace rocetop {

// A capture, played a step at a time. Sessions that have aged stay in it.
class CaptureFeed final : public Feed {
public:
    CaptureFeed(const std::string &path, Mode mode, std::vector<EncryptedPeers> encrypted = {});

    Type type() const override { return Type::capture; }
    std::string name() const override { return capture_.name(); }
    void advance(Nanos time) override;
    Surroundings look(const Query &query, const SurveySink &sink) override;
    LinkList links() override;

private:
    Capture capture_;
    std::vector<EncryptedPeers> encrypted_;
    std::deque<Session> ended_;
    LinkTable ended_links_;
    Replay replay_;
    CapturedFrame next_; // read, and not yet played
    bool has_next_ = false;
    Nanos began_{};
    Nanos played_to_{};
};

} // namespace rocetop
