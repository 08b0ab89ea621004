#include "source/host_view.hpp"

#include "source/window_maker.hpp"

namespace rocetop {
namespace {

// Longer than the longest inactive-timeout.
constexpr std::chrono::minutes keep_queue_pairs{10};

} // namespace

void HostView::follow_queue_pairs(Tracker &tracker, const std::function<void(const Requests &)> &on_requests) {
    const Nanos complete_before = table_.complete_at();
    for (const HostNews &news : watch_.take_news()) {
        if (const auto *hook = std::get_if<HookNews>(&news); hook != nullptr && hook->event.kind == QP_SETUP_FAILED)
            troubles_.add_setup_failure(*hook);
        else
            std::visit([this](const auto &part) { table_.add(part); }, news);
        if (const auto *port = std::get_if<PortNews>(&news))
            troubles_.add(*port);
    }
    const Nanos now = monotonic_now();
    sessions_.set_view(paths_, now, tracker.wall_offset());
    const QpTable::Changes changes = table_.take_changes();
    for (const QpTable::Life &life : changes.connected)
        sessions_.add(life);
    for (const QpTable::Move &move : changes.moves)
        if (const std::optional<Requests> requests = sessions_.requests_of(move))
            on_requests(*requests);
    for (const QpTable::Life &life : changes.ended)
        troubles_.add_ended(life);
    table_.forget(now - keep_queue_pairs);
    if (table_.complete_at() != complete_before && !table_.empty())
        tracker.pair_new_flows(table_.complete_at(),
                               [this](const flow &record) { return better_peer_qp(record, table_, *paths_); });
}

bool HostView::find_troubles(Tracker &tracker) {
    found_ = troubles_.take(table_, monotonic_now(), tracker.wall_offset());
    return !found_.empty();
}

void HostView::complete(Window &window, bool is_final) {
    if (is_final) {
        window.failures = std::exchange(found_.failures, {});
        window.setup_failures = std::exchange(found_.setup_failures, {});
        window.growths = std::exchange(found_.growths, {});
    }
    std::vector<BlindSpot> spots = watch_.blind_spots(is_final);
    if (sessions_.has_listed())
        spots.push_back(host_only_sessions());
    if (sessions_.is_overflowing())
        spots.push_back({BlindSpotKind::table_full, "the host's sessions",
                         "There were more QPs than half of max-flows, so some are in no session. Set a filter, or "
                         "unset max-flows if it was lowered."});
    const Nanos settled = monotonic_now() - std::chrono::seconds(2);
    std::set<std::string_view> devices;
    for (const auto &[key, life] : table_.live())
        if (life->is_connected() && !life->is_announced && life->first_seen < settled)
            devices.insert(key.first);
    for (const std::string_view device : devices)
        spots.push_back({BlindSpotKind::unknown_peer, std::string(device),
                         "It has connected QPs that are in no session, since they are on InfiniBand or the address of "
                         "their peer is not known."});
    for (BlindSpot &spot : spots) {
        spot.began = window.began;
        spot.ended = window.ended;
        add_blind_spot(window.blind_spots, spot);
    }
}

} // namespace rocetop
