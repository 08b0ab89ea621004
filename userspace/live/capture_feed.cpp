#include "live/capture_feed.hpp"

#include "links/host_books.hpp"

namespace rocetop {

CaptureFeed::CaptureFeed(const std::string &path, Mode mode, std::vector<EncryptedPeers> encrypted)
    : capture_(path), encrypted_(std::move(encrypted)),
      replay_({.mode = mode}, {.on_end = [this](const Session &session) {
                  ended_.push_back(session);
                  ended_links_.add(session);
              }}) {
    replay_.table().set_encrypted_peers(encrypted_);
    has_next_ = capture_.next(next_);
    began_ = played_to_ = next_.time;
}

void CaptureFeed::advance(Nanos time) {
    const Nanos until = played_to_ + time;
    for (; has_next_ && next_.time <= until; has_next_ = capture_.next(next_)) {
        replay_.feed(next_);
        played_to_ = std::max(played_to_, next_.time);
    }
    // The last step ends with the last frame, so that its rates are not thinned out.
    if (has_next_)
        played_to_ = until;
    replay_.advance_to(played_to_);
}

Surroundings CaptureFeed::look(const Query &query, const SurveySink &sink) {
    for (const Session &session : ended_) {
        if (query.samples)
            sink.on_sample(sample_of(session, scope()));
        if (query.focus == session.id)
            sink.on_detail({session});
    }
    survey_all(replay_.tracker(), query, scope(), sink);
    return {.overview = replay_.tracker().overview(),
            .began = WallTime(began_),
            .progress = capture_.progress(),
            .at_end = !has_next_,
            .warning = capture_.damage() ? capture_.damage()->message : ""};
}

LinkList CaptureFeed::links() {
    return with_live_sessions(ended_links_, replay_.tracker()).list(encrypted_);
}

} // namespace rocetop
