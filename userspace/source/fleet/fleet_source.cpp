#include "source/fleet/fleet_source.hpp"

#include "analyse/findings/finding_log.hpp"
#include "base/error.hpp"
#include "model/field.hpp"
#include "source/fleet/fleet_timeline.hpp"
#include "source/fleet/sums.hpp"
#include "source/history/format.hpp"
#include "source/merge/joined_findings.hpp"
#include "source/merge/observation.hpp"
#include "source/session_sums.hpp"

#include <fmt/format.h>

namespace rocetop {
namespace {

constexpr std::chrono::minutes default_span{10};
// A host that has reported within this time before the span is expected to go on.
constexpr std::chrono::days remembered{1};
// An idle daemon writes a row each minute.
constexpr std::chrono::seconds longest_idle_row{60};
// Of the text of bursts. They take about twice that in memory.
constexpr std::uint64_t most_burst_bytes = 256 << 20;

// One query's reading of the server.
class FleetReading {
public:
    FleetReading(const ClickHouseSettings &settings, std::span<const std::string> hosts, WallTime since, WallTime until,
                 const Query &query)
        : tables_(settings, hosts, since, until), shipping_interval_(settings.interval), since_(since), until_(until),
          query_(query) {
        for (const std::string &host : hosts)
            observation_of(host);
    }

    Summary read();

private:
    Observation &observation_of(std::string_view host);
    void note(std::vector<BlindSpot> &spots, BlindSpotKind kind, std::string reason, WallTime began,
              WallTime ended) const;
    void read_reporting_times();
    void note_unknown_hosts();
    void read_blind_spots();
    void read_bursts();
    void read_findings();
    void read_storage();
    std::optional<std::string> pairs_in_trouble();
    void read_sessions(const std::string &condition);

    FleetTables tables_;
    Nanos shipping_interval_;
    WallTime since_;
    WallTime until_;
    const Query &query_;
    Observations observations_;
    std::map<std::string, Observation *, std::less<>> by_host_;
    std::vector<BlindSpot> blind_spots_; // of no one host
};

Observation &FleetReading::observation_of(std::string_view host) {
    if (const auto known = by_host_.find(host); known != by_host_.end())
        return *known->second;
    Observation &observation = observations_.emplace_back(std::string(host), query_);
    observation.summary.began = since_;
    return *(by_host_[observation.name] = &observation);
}

void FleetReading::note(std::vector<BlindSpot> &spots, BlindSpotKind kind, std::string reason, WallTime began,
                        WallTime ended) const {
    began = std::clamp(began, since_, until_);
    spots.push_back({kind, "", std::move(reason), began, std::clamp(ended, began, until_)});
}

void FleetReading::read_reporting_times() {
    const std::string in_span = fmt::format("ended_us > {}", stored_time(since_));
    tables_.select(
        fmt::format("SELECT host, max(ended_us), minIf(began_us, {0}), sumIf(ended_us - began_us, {0}), "
                    "max(ended_us - began_us) {1} GROUP BY host ORDER BY host",
                    in_span, tables_.rows_of(observer_table, since_ - remembered, true)),
        [&](FleetTables::Fields fields) {
            const auto time_at = [&](std::size_t place) {
                return stored_moment(FleetTables::number_at(fields, place));
            };
            Summary &summary = observation_of(fields[0].value_or("")).summary;
            const WallTime last = summary.overview.statistics.time = time_at(1);
            // Its next row may take as long as its longest, and then waits to be shipped.
            if (until_ - last > shipping_interval_ + std::max<Nanos>(time_at(4).time_since_epoch(), longest_idle_row) +
                                    std::chrono::seconds(10))
                note(summary.blind_spots, BlindSpotKind::not_recorded,
                     "It has stopped reporting: it or its roced is down, or cannot reach ClickHouse.", last, until_);
            if (last <= since_)
                return;
            const WallTime first = time_at(2);
            if (first - since_ > std::chrono::seconds(1))
                note(summary.blind_spots, BlindSpotKind::not_recorded,
                     "It began to report only after the start of this time.", since_, first);
            if (last - first - time_at(3).time_since_epoch() > std::chrono::seconds(5))
                note(summary.blind_spots, BlindSpotKind::not_recorded, "It did not report for a part of this time.",
                     first, last);
        });
}

void FleetReading::note_unknown_hosts() {
    for (Observation &observation : observations_) {
        std::vector<BlindSpot> &spots = observation.summary.blind_spots;
        if (observation.ended() == WallTime())
            note(spots, BlindSpotKind::not_recorded,
                 observation.views.empty() && observation.summary.findings.empty()
                     ? "No host of this name has reported."
                     : "It does not say when it ran, or what it could not see; upgrade its roced.",
                 since_, until_);
    }
    if (observations_.empty())
        note(blind_spots_, BlindSpotKind::not_recorded, "No host has reported.", since_, until_);
}

void FleetReading::read_blind_spots() {
    tables_.select(fmt::format("SELECT host, min(began_us), max(ended_us), blind_spots {} AND isNotNull(blind_spots) "
                               "GROUP BY host, blind_spots ORDER BY host, min(began_us)",
                               tables_.rows_of(observer_table)),
                   [&](FleetTables::Fields fields) {
                       const ObserverRecord record = {
                           std::max(since_, stored_moment(FleetTables::number_at(fields, 1))),
                           stored_moment(FleetTables::number_at(fields, 2)), "",
                           std::string(FleetTables::field_at(fields, 3).value_or(""))};
                       for (const BlindSpot &spot : record.window().blind_spots)
                           add_blind_spot(observation_of(fields[0].value_or("")).summary.blind_spots, spot);
                   });
}

void FleetReading::read_bursts() {
    WallTime since = since_;
    std::uint64_t bytes = 0;
    tables_.select(fmt::format("SELECT intDiv(toUInt32(time), 60), sum(length(ifNull(bursts, ''))) {} GROUP BY "
                               "intDiv(toUInt32(time), 60) ORDER BY intDiv(toUInt32(time), 60) DESC",
                               tables_.rows_of(observer_table)),
                   [&](FleetTables::Fields fields) {
                       bytes += FleetTables::number_at(fields, 1);
                       if (bytes > most_burst_bytes && since == since_)
                           since = WallTime(std::chrono::minutes(FleetTables::number_at(fields, 0) + 1));
                   });
    if (since != since_)
        note(blind_spots_, BlindSpotKind::job_steps,
             "There are too many steps to read at once, so these are left out. Ask for a shorter time or fewer hosts.",
             since_, since);

    std::pair<std::string, WallTime> before;
    tables_.select<ObserverRecord>(
        observer_table, stored_observer_columns(),
        [](const ColumnInfo &info, const std::string &column) { return info.name == "blind_spots" ? "''" : column; },
        tables_.rows_of(observer_table, since) + " AND isNotNull(bursts) ORDER BY host, ended_us", {},
        [&](std::string_view host, ObserverRecord &record) {
            // A batch that was stored twice.
            if (std::exchange(before, {std::string(host), record.ended}) != std::pair(std::string(host), record.ended))
                observation_of(host).query.on_bursts(record.window());
        });
}

void FleetReading::read_findings() {
    std::map<Observation *, FindingLog> logs;
    read_finding_sums(
        tables_, [&](std::string_view host, Finding &finding) { logs[&observation_of(host)].add(std::move(finding)); });
    for (auto &[observation, log] : logs)
        observation->summary.findings = log.take();
}

void FleetReading::read_storage() {
    if (!tables_.has(storage_table))
        return note(blind_spots_, BlindSpotKind::storage_requests,
                    "The server has no table storage_records. Load rocetop's schema.sql again.", since_, until_);
    read_storage_sums(tables_, [&](std::string_view host, const StorageRecord &record) {
        add_storage(observation_of(host).summary.storage, record);
    });
}

// A condition for the sessions that findings need: those of hosts that have one, or have a QP that stands still.
std::optional<std::string> FleetReading::pairs_in_trouble() {
    std::set<std::string> pairs;
    const auto add = [&](std::string_view a, std::string_view b) {
        pairs.insert(clickhouse_string(fmt::format("{} {}", a, b)));
        pairs.insert(clickhouse_string(fmt::format("{} {}", b, a)));
    };
    for (const Observation &observation : observations_)
        for (const Finding &finding : observation.summary.findings)
            if (const std::optional<Address> sender = finding.sender_address(); sender && finding.subject.receiver)
                add(sender->text(), finding.subject.receiver->ip.text());

    if (!tables_.type_of(session_table, "s2d_sender_psn").empty())
        tables_.select(fmt::format("SELECT host, src_ip, dst_ip, toUInt64(min(moved)) * 1000000 FROM (SELECT host, "
                                   "src_ip, dst_ip, max(last_seen) AS moved {} AND "
                                   "(isNotNull(s2d_sender_psn) OR isNotNull(d2s_sender_psn)) GROUP BY host, id, "
                                   "src_ip, dst_ip HAVING countIf(state != 'active') = 0) "
                                   "GROUP BY host, src_ip, dst_ip",
                                   tables_.rows_of(session_table)),
                       [&](FleetTables::Fields fields) {
                           if (observation_of(fields[0].value_or("")).ended() -
                                   stored_moment(FleetTables::number_at(fields, 3)) >=
                               least_standstill)
                               add(fields[1].value_or(""), fields[2].value_or(""));
                       });
    if (pairs.empty())
        return std::nullopt;
    return narrowed_to("concat(src_ip, ' ', dst_ip)", pairs);
}

void FleetReading::read_sessions(const std::string &condition) {
    Observation *current = nullptr;
    SessionSums sums([&](Detail &detail) { current->query.on_detail(detail); });
    read_session_sums(tables_, condition, [&](std::string_view host, Record &record) {
        if (current == nullptr || current->name != host) {
            sums.finish();
            current = &observation_of(host);
        }
        sums.add(record);
    });
    sums.finish();
}

Summary FleetReading::read() {
    const bool has_observers = tables_.has(observer_table);
    if (has_observers) {
        read_reporting_times();
        read_blind_spots();
        if (query_.needs_bursts())
            read_bursts();
    }
    if (query_.findings)
        read_findings();
    if (query_.storage)
        read_storage();

    // Only a listing of sessions may leave some out, since the other answers are made of all.
    const bool is_listing = query_.on_session && query_.selection && !query_.on_sample && !query_.focus &&
                            !query_.links && !query_.segments && !query_.findings;
    const bool needs_all = query_.needs_sessions() || query_.segments || !(query_.needs_bursts() || query_.storage);
    if (needs_all)
        read_sessions(is_listing ? session_condition(*query_.selection) : "");
    else if (const std::optional<std::string> condition = query_.findings ? pairs_in_trouble() : std::nullopt)
        read_sessions(*condition);
    if (has_observers)
        note_unknown_hosts();
    else
        note(blind_spots_, BlindSpotKind::not_recorded,
             "The server has no table observer_records, so jobs, and hosts that have stopped reporting, cannot be "
             "told. Load rocetop's schema.sql again.",
             since_, until_);
    if (query_.findings && !tables_.has(finding_table))
        note(blind_spots_, BlindSpotKind::not_analysed,
             "The server has no table finding_records, so the hosts' own findings are not there.", since_, until_);

    if (query_.timeline != nullptr)
        read_timeline(tables_, since_, until_, *query_.timeline);

    Summary summary = merge(observations_, query_);
    summary.blind_spots.insert(summary.blind_spots.begin(), blind_spots_.begin(), blind_spots_.end());
    summary.began = since_;
    summary.overview.statistics.time = until_;
    summary.recording = "fleet";

    return summary;
}

} // namespace

FleetSource::FleetSource(ClickHouseSettings settings, std::vector<std::string> hosts, const TimeSpan &span)
    : settings_(std::move(settings)), hosts_(std::move(hosts)),
      until_(std::min<WallTime>(span.until.value_or(WallTime::max()), std::chrono::system_clock::now())),
      since_(std::min(span.since.value_or(until_ - default_span), until_)) {
    if (settings_.url.empty())
        throw UsageError(
            "the fleet is read from ClickHouse; name the server with rocectl config set clickhouse-url URL");
}

Summary FleetSource::ask(const Query &query) {
    if (query.selection && query.needs_agent_views())
        throw UsageError("the fleet has each sFlow estimate once, and not as each agent saw it; leave out --fleet");
    return FleetReading(settings_, hosts_, since_, until_, query).read();
}

} // namespace rocetop
