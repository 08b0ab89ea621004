#include "analyse/findings/finding.hpp"
#include "model/session_columns.hpp"
#include "source/control/client.hpp"
#include "source/history/history_timeline.hpp"
#include "source/history/reader.hpp"
#include "source/summariser.hpp"
#include "source/window_maker.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <sqlite3.h>

#include <set>

namespace rocetop {
namespace {

// A window of the default report interval is in the history within this time of its start.
constexpr std::chrono::seconds usual_delay{15};
// Well beyond the longest report interval. A longer window is idle, or rolled up.
constexpr std::chrono::minutes longest_window{15};
constexpr const char *gap_reason =
    "The history does not hold this time: no daemon ran, the history was off, or it has been deleted as too old.";

// Empty if it is not failing, or no daemon says.
std::string failure_of_writer(const std::filesystem::path &socket) try {
    const nlohmann::json status = call_daemon(socket, {{"command", "status"}}, {}, std::chrono::seconds(2));
    for (const nlohmann::json &sink : status.at("sinks"))
        if (sink.at("name") == "history" && sink.at("error").is_string())
            return sink["error"];
    return "";
} catch (const Error &) {
    return "";
}

// A release that stored no windows did not say when it ran, or what it missed.
std::optional<BlindSpot> written_by_older_release(const HistoryReader &history) {
    BlindSpot spot{BlindSpotKind::older_release, "",
                   "An older release wrote this part of the history, and did not note what it could not see.",
                   WallTime::max()};
    for (const std::string_view table : {session_table, finding_table, port_table}) {
        spot.began = std::min(spot.began, history.time_of("min", table).value_or(spot.began));
        spot.ended = std::max(spot.ended, history.time_of("max", table).value_or(spot.ended));
    }
    spot.ended = std::min(spot.ended, history.first_window().value_or(spot.ended));
    return spot.began <= spot.ended ? std::optional(spot) : std::nullopt;
}

} // namespace

// All that the span has beside sessions and statistics.
Window HistorySource::read_events(const Query &query) const {
    Window events;
    history_.read(pause_table, stored_pause_columns(), span_, {},
                  [&](const PauseSlice &slice) { events.pauses.push_back(slice); });
    if (query.ports)
        history_.read(port_table, stored_port_columns(), span_, {},
                      [&](const Dated<Port> &changes) { add_port(events.ports, changes.row); });
    if (query.storage)
        history_.read(storage_table, stored_storage_columns(), span_, {},
                      [&](const StorageRecord &record) { add_storage(events.storage, record); });
    if (query.frames)
        history_.read(frame_table, kept_frame_columns(), span_, {}, [&](const KeptFrame &frame) {
            if (query.wants(frame))
                events.frames.push_back(frame);
        });
    history_.read(blind_spot_table, stored_blind_spot_columns(), span_, {},
                  [&](const BlindSpot &spot) { add_blind_spot(events.blind_spots, spot); });
    for (const auto &[table, is_read] :
         {std::pair(session_table, query.needs_sessions()), std::pair(finding_table, query.findings),
          std::pair(port_table, query.ports), std::pair(storage_table, query.storage)})
        if (is_read)
            std::ranges::copy(hidden_by_rollups(history_, table, span_), std::back_inserter(events.blind_spots));
    return events;
}

void HistorySource::read_bursts(Summariser &summariser, Window &events) const {
    history_.read(observer_table, stored_observer_columns(), span_, {}, [&](ObserverRecord &record) {
        record.blind_spots.clear();
        summariser.add_bursts(record.window());
    });
    const WallTime first =
        std::max(history_.first_window().value_or(WallTime::max()), span_.since.value_or(WallTime()));
    const WallTime kept_from = std::min(history_.time_of("min", observer_table, "began_us")
                                            .value_or(history_.time_of("max", window_table).value_or(WallTime())),
                                        span_.until.value_or(WallTime::max()));
    if (kept_from - usual_delay > first)
        events.blind_spots.push_back({BlindSpotKind::job_steps, "",
                                      "The steps of this time are not kept, so its jobs cannot be told.", first,
                                      kept_from});
}

void HistorySource::note_unwritten(Summary &summary, WallTime written_until) const {
    const WallTime now = std::chrono::system_clock::now();
    const WallTime from = std::max(written_until, span_.since.value_or(written_until));
    // A file that is read with no span is asked only about the time that it holds.
    const WallTime until = std::min(now, span_.until.value_or(span_.since || socket_ ? now : from));
    if (until <= written_until) {
        // The span may end in a gap, or before the first window. No window of its own then follows to show that.
        const WallTime read_until = summary.overview.statistics.time;
        if (span_.until && until - read_until > Summariser::shortest_gap)
            summary.blind_spots.push_back(
                {BlindSpotKind::not_recorded, "", gap_reason, read_until != WallTime() ? read_until : until, until});
        return;
    }
    if (const std::string failure = socket_ ? failure_of_writer(*socket_) : ""; !failure.empty())
        summary.blind_spots.push_back({BlindSpotKind::history_failing, "",
                                       "The latest windows are not in the history: " + failure + '.', from, until});
    else if (now - written_until > usual_delay || from > written_until)
        summary.blind_spots.push_back({BlindSpotKind::not_recorded, "",
                                       "The history ends before this time: no daemon ran, the history was off or its "
                                       "disk full, or the report interval has not ended yet.",
                                       from, std::max(from, until)});
}

// A condition on session records. A flow's early records do not name the QP that it is later paired with, so a QP's are
// found by way of its flows.
std::string HistorySource::flows_to_read(const Query &query) const {
    if (query.links || query.on_sample || query.focus || !query.selection || !query.selection->qp)
        return "true";
    Columns<Record> columns = stored_record_columns();
    std::erase_if(columns, [](const Column<Record> &column) { return !column.info.name.ends_with(".flow_id"); });
    std::set<std::uint64_t> flows;
    const auto note_flows = [&](const Record &record) {
        for (const std::size_t way : {to_server, to_client})
            if (const Direction *direction = record.session.direction(way); direction != nullptr && direction->flow_id)
                flows.insert(*direction->flow_id);
    };
    history_.read(session_table, columns, span_, {}, note_flows,
                  fmt::format("{} IN (src_qp, dst_qp)", *query.selection->qp));
    return fmt::format("(s2d_flow_id IN ({0}) OR d2s_flow_id IN ({0}))", fmt::join(flows, ","));
}

// In one transaction, since roced may move rows from one period to another meanwhile.
Summary HistorySource::ask(const Query &query) {
    const std::unique_ptr<sqlite3, int (*)(sqlite3 *)> transaction(history_.connection().handle(), [](sqlite3 *handle) {
        return sqlite3_exec(handle, "END", nullptr, nullptr, nullptr);
    });
    history_.connection().execute("BEGIN");
    return read(query);
}

Summary HistorySource::blind_spots_of(std::span<const std::string_view> tables) {
    Summary summary = ask({});
    for (const std::string_view table : tables) {
        std::vector<BlindSpot> spots = hidden_by_rollups(history_, table, span_);
        std::ranges::move(spots, std::back_inserter(summary.blind_spots));
    }
    return summary;
}

Summary HistorySource::read(const Query &query) const {
    if (query.selection && query.needs_agent_views())
        throw UsageError(
            "the history has each sFlow estimate once, and not as each agent saw it; leave out --since and --until");
    Summariser summariser(query, {{span_.since}, gap_reason, false});
    if (summariser.needs_records())
        history_.read(
            session_table, rolled_up_record_columns(), span_, blank_stored_record(),
            [&](Record &record) {
                complete_stored_record(record);
                summariser.add(record);
            },
            flows_to_read(query));
    if (query.findings)
        history_.read(finding_table, all_finding_columns(), span_, {}, [&](Finding &finding) {
            complete_stored_finding(finding);
            summariser.add(std::move(finding));
        });

    const WallTime until = span_.until.value_or(WallTime::max());
    Window events = read_events(query);
    if (query.jobs || query.on_bursts)
        read_bursts(summariser, events);
    WallTime written_until;
    if (const std::optional<BlindSpot> older = written_by_older_release(history_)) {
        written_until = older->ended;
        if (older->began < until && older->ended >= span_.since.value_or(older->ended)) {
            events.blind_spots.push_back(*older);
            summariser.cover(older->began, older->ended);
        }
    }
    written_until = std::max(written_until, history_.time_of("max", window_table).value_or(written_until));
    history_.read(window_table, stored_window_columns(), span_, {}, [&](const Window &window) {
        if (window.ended < until || window.ended - window.began > longest_window)
            summariser.close(window);
        else
            summariser.cover(std::min(window.began, until), until);
    });
    summariser.add_events(events);

    Summary summary = summariser.finish();
    note_unwritten(summary, written_until);
    Statistics &statistics = summary.overview.statistics;
    if (statistics.packets_in_sessions() == 0 &&
        std::ranges::count(summary.blind_spots, BlindSpotKind::older_release, &BlindSpot::kind) == 0)
        note_silence(summary.blind_spots, summary.began, statistics.time);
    for (Port &port : summary.host.ports) {
        port.count_from_zero();
        port.seconds =
            in_seconds(statistics.time - std::max(summary.began, history_.first_window().value_or(summary.began)));
    }
    const std::vector<Reach> levels = reach_of(history_);
    const auto goes_further = [&](const Reach &level) { return level.since < levels.front().since; };
    if (std::ranges::any_of(levels, goes_further) && span_.since.value_or(WallTime()) < levels.front().since)
        summary.reach = describe(levels);
    if (query.timeline != nullptr)
        read_timeline(history_, span_, summary, *query.timeline);
    summary.recording = "history";
    summary.is_local = socket_.has_value();
    return summary;
}

} // namespace rocetop
