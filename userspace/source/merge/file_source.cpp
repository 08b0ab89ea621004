#include "source/merge/file_source.hpp"

#include "base/text.hpp"
#include "source/capture_observer.hpp"
#include "source/history/reader.hpp"
#include "source/playback.hpp"

#include <fmt/format.h>

#include <list>
#include <map>

namespace rocetop {
namespace {

constexpr std::size_t most_points = 256;

// They stand between the names in a list.
std::string without_commas(std::string name) {
    std::ranges::replace(name, ',', '_');
    return name;
}

// dumpcap and editcap call the parts of a capture NAME_00001_20260122090815, with the number first or last.
std::string without_part_number(const std::string &name) {
    std::string shape = name;
    std::ranges::replace_if(
        shape, [](char letter) { return letter >= '0' && letter <= '9'; }, '0');
    for (const std::string_view suffix : {"_00000_00000000000000", "_00000000000000_00000"})
        if (shape.size() > suffix.size() && shape.ends_with(suffix))
            return name.substr(0, name.size() - suffix.size());
    return name;
}

// Only known extensions are taken off, so that 192.0.2.1.pcap keeps its address. A rotated capture's has a number.
std::string name_of_file(const std::string &path) {
    std::filesystem::path name = std::filesystem::path(path).filename();
    const auto is_extension = [](std::string_view word) {
        const std::string_view letters = word.substr(0, word.find_last_not_of("0123456789") + 1);
        return std::ranges::count(std::array{".pcap", ".pcapng", ".cap", ".dump", ".dmp", ".erf", ".gz", ".xz", ".zst",
                                             ".db", ".sqlite"},
                                  letters) != 0;
    };
    while (is_extension(lower_case(name.extension().string())))
        name = name.stem();
    return without_commas(without_part_number(name.string()));
}

std::string host_of(const std::string &history) {
    const HistoryReader reader(HistoryReader::Copy{history});
    for (const std::string_view table : {window_table, session_table})
        if (reader.connection().has_table(table))
            if (Prepared row(reader.connection(),
                             fmt::format("SELECT host FROM {} ORDER BY entry DESC LIMIT 1", table));
                row.step())
                return std::string(row[0].text());
    return "";
}

// A window that the user has chosen stays.
AccountingSettings settings_for(const CaptureSet &captures, AccountingSettings settings) {
    auto &window = settings.policy.duplicate_window;
    if (const auto delay =
            window == Policy().duplicate_window && !captures.has_points() ? captures.doubling_delay() : std::nullopt)
        window = std::max(window, std::chrono::ceil<std::chrono::microseconds>(*delay * 5 / 4));
    return settings;
}

// The frames of one point, and what they are analysed by.
struct CapturePoint {
    CapturePoint(std::string name, const Query &asked, const AccountingSettings &settings, const TimeSpan &span,
                 bool logs_packets)
        : observation(std::make_unique<Observation>(std::move(name), asked)),
          log(logs_packets ? std::make_unique<PacketLog>() : nullptr),
          observer(observation->query, settings, span,
                   logs_packets ? std::bind_front(&PacketLog::add, log.get()) : Replay::OnPacket()) {}

    void finish() {
        Summary &summary = observation->summary = observer.finish();
        if (!log)
            return;
        log->finish(summary.began, observation->ended());
        if (log->is_full())
            summary.blind_spots.push_back(
                {BlindSpotKind::not_analysed, "segments",
                 fmt::format(
                     "Only the first {} packets are matched with those of other observers. Choose a span with --since.",
                     PacketLog::capacity),
                 log->ended(), observation->ended()});
        observation->packets = std::move(log);
    }

    std::unique_ptr<Observation> observation;
    std::unique_ptr<PacketLog> log;
    CaptureObserver observer;
};

bool share_packets(const std::map<std::uint32_t, CapturePoint> &points) {
    for (auto one = points.begin(); one != points.end(); ++one)
        for (auto other = points.begin(); other != one; ++other)
            if (one->second.observation->packets->overlaps(*other->second.observation->packets))
                return true;
    return false;
}

} // namespace

NamedFile NamedFile::parse(const std::string &argument) {
    const std::size_t equals = argument.find('=');
    std::error_code absent;
    if (equals == std::string::npos || argument.find('/') < equals || std::filesystem::exists(argument, absent))
        return {name_of_file(argument), argument};
    NamedFile file = {argument.substr(0, equals), argument.substr(equals + 1), true};
    if (file.name.empty() || file.path.empty() || file.name.find(',') != std::string::npos)
        throw UsageError(fmt::format("'{}' is no file, nor NAME=FILE with a name that has no comma", argument));
    return file;
}

FileSource::FileSource(const std::vector<std::string> &arguments, AccountingSettings settings, TimeSpan span,
                       CaptureSet::OnProgress on_progress)
    : settings_(std::move(settings)), span_(span), on_progress_(std::move(on_progress)) {
    std::set<std::string> paths;
    for (const std::string &argument : arguments) {
        NamedFile file = NamedFile::parse(argument);
        if (!paths.insert(file.name + '\n' + file.path).second)
            continue;
        const bool is_history = is_history_file(file.path);
        // Every host calls its history the same.
        if (is_history && !file.is_named && file.name == "history")
            file.name = host_of(file.path);
        auto group = std::ranges::find(groups_, file.name, &Group::name);
        if (group == groups_.end())
            group = groups_.insert(group, {file.name, is_history});
        if (group->is_history != is_history)
            throw UsageError(fmt::format(
                "a capture and a history are both named {}; give one another name with --read NAME=FILE", file.name));
        group->paths.push_back(file.path);
    }
    if (std::ranges::count(arguments, "-",
                           [](const std::string &argument) { return NamedFile::parse(argument).path; }) > 1)
        throw UsageError("standard input can be read only once");
}

std::string FileSource::name() const {
    const Group &first = groups_.at(0);
    return groups_.size() > 1       ? fmt::format("{} observers", groups_.size())
           : first.paths.size() > 1 ? first.name
                                    : first.paths[0];
}

// Its sessions are handed over as they end, so that memory stays flat.
Summary FileSource::read_alone(CaptureSet &captures, const Query &query) const {
    CaptureObserver observer(query, settings_for(captures, settings_), span_);
    captures.read(
        [&](const FrameBatch &batch) {
            for (std::size_t i = 0; i < batch.size(); i++)
                observer.feed({batch.time_of(i), batch.frame(i)});
        },
        on_progress_);
    Summary summary = observer.finish();
    for (const Capture &capture : captures.captures())
        note_damage(summary, capture);
    return summary;
}

// The two ports of a tap or a bond each have a part of the packets, and are one observer. That shows only at the end,
// so the frames are analysed both together and by their points.
void FileSource::read_points(const std::string &name, CaptureSet &captures, const Query &query,
                             Observations &observations) const {
    const AccountingSettings settings = settings_for(captures, settings_);
    CapturePoint whole(name, query, settings, span_, groups_.size() > 1);
    whole.observation->query.jobs = query.jobs;
    std::map<std::uint32_t, CapturePoint> points;
    captures.read(
        [&](const FrameBatch &batch) {
            for (std::size_t i = 0; i < batch.size(); i++) {
                const CapturedFrame frame = {batch.time_of(i), batch.frame(i)};
                whole.observer.feed(frame);
                if (!captures.has_points())
                    continue;
                points.try_emplace(batch.point_of(i), name, query, settings, span_, true)
                    .first->second.observer.feed(frame);
                if (points.size() > most_points)
                    throw Error(
                        fmt::format("{} has packets of more than {} interfaces; take out those that matter with tshark",
                                    name, most_points));
            }
        },
        on_progress_);
    whole.finish();
    for (auto &[number, point] : points) {
        point.finish();
        if (const std::string own = captures.point_name(number); !own.empty())
            point.observation->name = without_commas(fmt::format("{}:{}", name, own));
    }

    const std::size_t first = observations.size();
    if (share_packets(points)) {
        // An interface with no RDMA is no observer of it.
        for (auto &[number, point] : points)
            if (!point.observation->views.empty() || !point.observation->summary.findings.empty())
                observations.push_back(std::move(*point.observation));
    } else {
        observations.push_back(std::move(*whole.observation));
    }
    for (const Capture &capture : captures.captures())
        note_damage(observations.at(first).summary, capture);
}

// Copies of one host's history overlap, and each is read from where the one before ends.
void FileSource::read_histories(const Group &group, const Query &query, Observations &observations) const {
    std::multimap<WallTime, std::string> by_end;
    const std::string host = host_of(group.paths[0]);
    for (const std::string &path : group.paths) {
        if (host_of(path) != host)
            throw UsageError(fmt::format(
                "{} and {} are of different hosts and have one name; give each its own with --read NAME=FILE",
                group.paths[0], path));
        const HistoryReader reader(HistoryReader::Copy{path});
        by_end.emplace(
            std::max(reader.time_of("max", window_table), reader.time_of("max", session_table)).value_or(WallTime()),
            path);
    }
    Observation &observation = observations.emplace_back(group.name, query);
    observation.query.selection = Selection();
    Summary &sum = observation.summary;
    TimeSpan span = span_;
    FindingLog findings;
    for (auto file = by_end.begin(); file != by_end.end(); ++file) {
        const WallTime next = file->first + std::chrono::microseconds(1);
        const bool is_last = std::next(file) == by_end.end() || next >= span_.until.value_or(WallTime::max());
        if (!is_last && next <= span.since)
            continue;
        Summary part = HistorySource(HistoryReader::Copy{file->second}, {span.since, is_last ? span_.until : next})
                           .ask(observation.query);
        findings.add(std::move(part.findings));
        part.blind_spots.insert(part.blind_spots.begin(), sum.blind_spots.begin(), sum.blind_spots.end());
        for (const StorageRecord &earlier : sum.storage)
            add_storage(part.storage, earlier);
        part.frames.insert(part.frames.begin(), sum.frames.begin(), sum.frames.end());
        part.began = sum.is_recording() ? sum.began : part.began;
        sum = std::move(part);
        span.since = next;
        if (is_last)
            break;
    }
    sum.findings = findings.take();
}

Summary FileSource::ask(const Query &query) {
    // All are opened first, so that a bad one is told before a long one is read.
    std::list<CaptureSet> sets;
    for (const Group &group : groups_)
        if (!group.is_history)
            sets.emplace_back(group.paths);
    if (groups_.size() == 1 && !sets.empty() && !sets.front().has_points())
        return read_alone(sets.front(), query);

    Observations observations;
    for (const Group &group : groups_) {
        if (group.is_history) {
            read_histories(group, query, observations);
        } else {
            read_points(group.name, sets.front(), query, observations);
            sets.pop_front();
        }
    }
    join_timelines(observations, query);
    if (observations.size() == 1 && !groups_[0].is_history)
        return answer_alone(observations[0], query, settings_.encrypted_peers);
    return merge(observations, query, settings_.encrypted_peers);
}

std::unique_ptr<Source> play_or_show(const std::string &argument, const AccountingSettings &settings) {
    const std::string path = NamedFile::parse(argument).path;
    if (std::error_code absent; !std::filesystem::is_regular_file(path, absent))
        return play_capture(path, settings);
    const CaptureSet start({&path, 1});
    auto whole = std::make_unique<FileSource>(std::vector{argument}, settings);
    if (start.has_points() && whole->ask({}).observers > 1)
        return whole;
    return play_capture(path, settings_for(start, settings));
}

} // namespace rocetop
