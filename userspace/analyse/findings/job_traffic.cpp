#include "analyse/findings/job_traffic.hpp"

#include "base/disjoint_sets.hpp"
#include "base/quantile.hpp"

#include <map>
#include <set>
#include <unordered_set>

namespace rocetop {
namespace {

constexpr std::size_t least_hosts = 3;
constexpr std::size_t least_periods = 3;
// By each host in each step. Heartbeats keep time too, and send less.
constexpr double least_psns_per_step = 8;

bool are_alike(Nanos a, Nanos b, Nanos resolution) {
    return std::chrono::abs(a - b) <= std::max(a, b) * 15 / 100 + resolution;
}

// Of the bursts from each long silence to the next.
struct Phase {
    WallTime began;
    double psns;
};

std::vector<Phase> phases_of(std::span<const Burst> bursts, Nanos long_silence) {
    std::vector<Phase> phases;
    for (std::size_t i = 1; i < bursts.size(); i++) {
        if (bursts[i].began - bursts[i - 1].ended >= long_silence)
            phases.push_back({bursts[i].began, 0});
        if (!phases.empty())
            phases.back().psns += bursts[i].psns;
    }
    return phases;
}

// Then two phases make one step.
bool alternate_in_size(std::span<const Phase> phases) {
    const auto differ = [&](std::size_t a, std::size_t b) {
        return std::max(phases[a].psns, phases[b].psns) > 1.1 * std::min(phases[a].psns, phases[b].psns);
    };
    std::size_t count = 0;
    for (std::size_t i = 2; i < phases.size(); i++)
        count += differ(i, i - 1) && !differ(i, i - 2) ? 1 : 0;
    return 2 * count > phases.size();
}

// Each step is compared with the one before, so that a job may turn slow and still be one.
std::optional<Nanos> steady_period(std::span<const Phase> phases, std::size_t phases_per_step, Nanos resolution) {
    std::vector<Nanos> periods;
    std::size_t steady = 0;
    for (std::size_t i = phases_per_step; i < phases.size(); i += phases_per_step) {
        const Nanos period = phases[i].began - phases[i - phases_per_step].began;
        steady += !periods.empty() && are_alike(period, periods.back(), 2 * resolution) ? 1 : 0;
        periods.push_back(period);
    }
    if (periods.size() < least_periods || 10 * steady < 7 * (periods.size() - 1))
        return std::nullopt;
    return median(std::move(periods));
}

std::optional<Nanos> period_of(const PairBursts &pair) {
    if (pair.bursts.size() <= least_periods + 1)
        return std::nullopt;
    // The two longest may be pauses, as for a checkpoint.
    const Nanos between_steps = silence_of_rank(pair.bursts, 2);
    for (const int percent : {60, 85, 30}) {
        const std::vector<Phase> phases = phases_of(pair.bursts, between_steps * percent / 100);
        for (std::size_t per_step = alternate_in_size(phases) ? 2 : 1; per_step <= 2; per_step++)
            if (const std::optional<Nanos> period = steady_period(phases, per_step, pair.resolution))
                return period;
    }
    return std::nullopt;
}

void find_shape(JobTraffic &job) {
    std::vector<std::pair<std::size_t, std::size_t>> links;
    links.reserve(job.pairs.size());
    for (const JobTraffic::Pair &pair : job.pairs)
        links.emplace_back(std::minmax(pair.sender, pair.receiver));
    std::ranges::sort(links);
    links.erase(std::unique(links.begin(), links.end()), links.end());

    DisjointSets connected(job.hosts.size());
    job.peers.resize(job.hosts.size());
    for (const auto &[a, b] : links) {
        job.has_cycle |= connected.find(a) == connected.find(b);
        connected.join(a, b);
        job.peers[a]++;
        job.peers[b]++;
    }
    std::vector<std::size_t> hubs(job.hosts.size());
    for (std::size_t host = 0; host < job.hosts.size(); host++)
        hubs[connected.find(host)] += job.peers[host] > 1 ? 1 : 0;
    for (std::size_t host = 0; host < job.hosts.size(); host++)
        job.is_in_star.push_back(hubs[connected.find(host)] <= 1);
}

// The pods of an Indexed Job still differ in an index, as "ml/train-0" and "ml/train-1". So do separate jobs of a
// sweep, which is why the index is dropped only here, once the traffic has shown that they work together.
std::string common_name(std::span<const PairBursts *const> pairs) {
    std::set<std::string_view> names;
    for (const PairBursts *pair : pairs)
        if (!pair->job.empty())
            names.insert(pair->job);
    if (names.empty())
        return "";
    const auto stem = [](std::string_view name) { return name.substr(0, name.rfind('-')); };
    const std::string_view first = *names.begin();
    const bool share_stem = std::ranges::all_of(names, [&](auto name) { return stem(name) == stem(first); });
    return std::string(names.size() > 1 && share_stem && stem(first).find('/') != std::string_view::npos ? stem(first)
                                                                                                         : first);
}

JobTraffic job_of(std::span<const PairBursts *const> pairs) {
    JobTraffic job;
    ByAddress<std::size_t> places;
    for (const PairBursts *pair : pairs)
        for (const Address &host : pair->hosts)
            if (places.try_emplace(host).second)
                job.hosts.push_back(host);
    std::ranges::sort(job.hosts);
    for (std::size_t place = 0; place < job.hosts.size(); place++)
        places[job.hosts[place]] = place;

    std::vector<Nanos> resolutions;
    job.began = WallTime::max();
    for (const PairBursts *pair : pairs) {
        job.pairs.push_back({pair, places[pair->hosts[0]], places[pair->hosts[1]]});
        job.began = std::min(job.began, pair->bursts.front().began);
        job.ended = std::max(job.ended, pair->bursts.back().ended);
        resolutions.push_back(pair->resolution);
    }
    job.name = common_name(pairs);
    job.resolution = median(std::move(resolutions));
    find_shape(job);
    return job;
}

bool moves_data(const JobTraffic &job) {
    double psns = 0;
    for (const JobTraffic::Pair &pair : job.pairs)
        for (const Burst &burst : pair.seen->bursts)
            psns += burst.psns;
    const double steps = in_seconds(job.ended - job.began) / in_seconds(*job.period);
    // Half, since the time may hold pauses.
    return psns >= least_psns_per_step / 2 * steps * static_cast<double>(job.hosts.size());
}

struct Rhythm {
    const PairBursts *pair;
    Nanos period;
};

// A pair whose two phases are alike seems to have half the period.
bool are_in_step(const Rhythm &a, const Rhythm &b) {
    const auto [shorter, longer] = std::minmax(a.period, b.period);
    const Nanos resolution = std::max(a.pair->resolution, b.pair->resolution);
    const bool is_shared = !a.pair->job.empty() && a.pair->job == b.pair->job;
    const bool are_of_two_jobs =
        !is_shared && !a.pair->job.empty() && !b.pair->job.empty() && a.pair->job.find('/') == std::string::npos;
    const bool are_at_one_time = a.pair->bursts.front().began <= b.pair->bursts.back().ended &&
                                 b.pair->bursts.front().began <= a.pair->bursts.back().ended;
    return !are_of_two_jobs && are_at_one_time &&
           (are_alike(shorter, longer, resolution) || are_alike(2 * shorter, longer, resolution));
}

// Pairs are of one job if they are in step, and share a host or a job's name. The largest group comes first.
std::vector<std::vector<Rhythm>> group_rhythms(std::span<const Rhythm> rhythms) {
    DisjointSets sets(rhythms.size());
    const auto meet = [&](std::vector<std::size_t> &others, std::size_t place) {
        const auto other = std::ranges::find_if(
            others, [&](std::size_t known) { return are_in_step(rhythms[known], rhythms[place]); });
        if (other != others.end())
            sets.join(*other, place);
        else
            others.push_back(place);
    };
    ByAddress<std::vector<std::size_t>> by_host;
    std::map<std::string_view, std::vector<std::size_t>> by_name;
    for (std::size_t place = 0; place < rhythms.size(); place++) {
        const PairBursts &pair = *rhythms[place].pair;
        for (const Address &host : pair.hosts)
            meet(by_host[host], place);
        if (!pair.job.empty())
            meet(by_name[pair.job], place);
    }
    std::vector<std::vector<Rhythm>> groups(rhythms.size());
    for (std::size_t place = 0; place < rhythms.size(); place++)
        groups[sets.find(place)].push_back(rhythms[place]);
    std::erase_if(groups, [](const auto &group) { return group.empty(); });
    std::ranges::stable_sort(groups, std::greater(), [](const auto &group) { return group.size(); });
    return groups;
}

std::vector<Burst> all_bursts(std::span<const PairBursts *const> pairs, Nanos least_silence) {
    std::vector<Burst> all;
    for (const PairBursts *pair : pairs)
        all.insert(all.end(), pair->bursts.begin(), pair->bursts.end());
    std::ranges::sort(all, {}, &Burst::began);
    join_bursts(all, least_silence);
    return all;
}

// Gives each pair to one job at most.
class PairPool {
public:
    explicit PairPool(std::span<const PairBursts *const> pairs) {
        for (const PairBursts *pair : pairs)
            if (pair->bursts.size() > least_periods)
                for (const Address &host : pair->hosts)
                    by_host_[host].push_back(pair);
    }

    // False if a job has it already.
    bool take(const PairBursts *pair) { return taken_.insert(pair).second; }

    // A pair may show no period of its own, or a wrong one, and yet send just when its host's other pairs do. Without
    // it, a host that waits for that pair would seem late by itself.
    void add_those_in_step(std::vector<const PairBursts *> &members, Nanos period) {
        ByAddress<std::vector<const PairBursts *>> own;
        std::vector<Address> to_visit;
        const auto note = [&](const PairBursts *pair) {
            for (const Address &host : pair->hosts) {
                if (own[host].empty())
                    to_visit.push_back(host);
                own[host].push_back(pair);
            }
        };
        std::ranges::for_each(members, note);
        for (std::size_t next = 0; next < to_visit.size(); next++) { // NOLINT(modernize-loop-convert): it grows
            const Address host = to_visit[next];
            std::vector<Burst> activity;
            for (const PairBursts *pair : by_host_[host]) {
                if (taken_.contains(pair))
                    continue;
                if (activity.empty())
                    activity = all_bursts(own[host], shortest_silence);
                if (coincide(pair->bursts, activity, period / 20 + pair->resolution) && take(pair))
                    note(members.emplace_back(pair));
            }
        }
    }

private:
    static bool coincide(std::span<const Burst> bursts, std::span<const Burst> activity, Nanos near) {
        const auto is_near_one = [&](const Burst &burst) {
            const auto next = std::ranges::lower_bound(activity, burst.began - near, {}, &Burst::ended);
            return next != activity.end() && next->began <= burst.began + near;
        };
        // Less of the others' past may be kept.
        bursts = {std::ranges::lower_bound(bursts, activity.front().began - near, {}, &Burst::began), bursts.end()};
        return bursts.size() > least_periods &&
               10 * std::ranges::count_if(bursts, is_near_one) >= 9 * std::ssize(bursts);
    }

    ByAddress<std::vector<const PairBursts *>> by_host_;
    std::unordered_set<const PairBursts *> taken_;
};

// Goes back from the burst `last`, each time to the one that is nearest to a period earlier and follows as long a
// silence.
StepStarts track_steps(std::span<const Burst> bursts, std::size_t last, Nanos least_silence, Nanos period) {
    StepStarts starts = {bursts[last].began};
    std::optional<WallTime> best;
    for (std::size_t i = last - 1; i != 0; i--) {
        const WallTime time = bursts[i].began;
        if (time - bursts[i - 1].ended < least_silence)
            continue;
        const auto miss = [&](WallTime start) { return std::chrono::abs(starts.back() - period - start); };
        if (best && miss(time) > miss(*best))
            starts.push_back(*std::exchange(best, std::nullopt));
        if (starts.back() - time >= period * 6 / 10)
            best = time;
    }
    if (best)
        starts.push_back(*best);
    std::ranges::reverse(starts);
    return starts;
}

std::vector<StepStarts> readings_of(std::span<const Burst> bursts, Nanos period, Nanos least_silence) {
    const auto silence_before = [&](std::size_t i) { return bursts[i].began - bursts[i - 1].ended; };
    const Nanos usual = silence_of_rank(bursts, 2);
    if (bursts.size() <= least_periods + 1 || usual < least_silence)
        return {};
    std::vector<std::size_t> latest; // those of the last step that follow a silence
    for (std::size_t i = bursts.size() - 1; i != 0; i--) {
        if (!latest.empty() && bursts[latest[0]].began - bursts[i].began > period * 9 / 10)
            break;
        if (silence_before(i) >= std::max(least_silence, usual / 10))
            latest.push_back(i);
    }
    std::ranges::sort(latest, std::greater(), silence_before);
    std::vector<StepStarts> readings;
    for (const std::size_t last : std::span(latest).first(std::min<std::size_t>(latest.size(), 2)))
        if (StepStarts starts = track_steps(bursts, last, std::min(silence_before(last), usual) / 2, period);
            starts.size() > least_periods)
            readings.push_back(std::move(starts));
    return readings;
}

} // namespace

std::vector<JobTraffic> find_jobs(std::span<const PairBursts *const> pairs) {

    std::vector<Rhythm> rhythms;
    std::map<std::string_view, std::vector<const PairBursts *>> named;
    for (const PairBursts *pair : pairs) {
        if (const std::optional<Nanos> period = period_of(*pair))
            rhythms.push_back({pair, *period});

        if (!pair->job.empty() && !pair->bursts.empty())
            named[pair->job].push_back(pair);
    }
    std::ranges::sort(rhythms, {}, [](const Rhythm &rhythm) { return rhythm.pair->hosts; });

    std::vector<JobTraffic> jobs;
    PairPool pool(pairs);
    for (const std::vector<Rhythm> &group : group_rhythms(rhythms)) {
        std::vector<const PairBursts *> members;
        std::vector<Nanos> periods;
        for (const Rhythm &rhythm : group) {
            if (pool.take(rhythm.pair))
                members.push_back(rhythm.pair);
            periods.push_back(rhythm.period);
        }
        if (members.empty())
            continue;
        const Nanos period = median(std::move(periods));
        if (members.size() > 1)
            pool.add_those_in_step(members, period);
        JobTraffic job = job_of(members);
        job.period = period;
        if (job.name.empty() && (job.hosts.size() < least_hosts || !moves_data(job)))
            continue;
        for (const PairBursts *pair : members)
            named.erase(pair->job);
        jobs.push_back(std::move(job));
    }
    for (const auto &[name, members] : named)
        jobs.push_back(job_of(members));
    return jobs;
}

Steps find_steps(const JobTraffic &job) {
    std::vector<const PairBursts *> pairs(job.pairs.size());
    std::ranges::transform(job.pairs, pairs.begin(), &JobTraffic::Pair::seen);
    const Nanos least_silence = std::max(*job.period / 50, job.resolution * 5 / 4);
    const std::vector<Burst> all = all_bursts(pairs, least_silence);
    Steps steps = {readings_of(all, *job.period, least_silence), true};
    for (auto pair = job.pairs.begin(); steps.readings.empty() && pair != job.pairs.end(); ++pair)
        steps = {readings_of(pair->seen->bursts, *job.period, least_silence), false};
    return steps;
}

} // namespace rocetop
