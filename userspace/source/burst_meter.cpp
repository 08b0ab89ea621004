#include "source/burst_meter.hpp"

#include "model/job.hpp"

#include <algorithm>

namespace rocetop {
namespace {

// In one window. A step has one or two, so this allows for steps of 40 ms in the default report-interval.
constexpr std::size_t most_bursts = 512;

} // namespace

BurstMeter::Pair *BurstMeter::pair_of(const HostPair &hosts) {
    if (const auto found = pairs_.find(hosts); found != pairs_.end())
        return &found->second;
    if (hosts[0] == hosts[1])
        return nullptr;
    if (pairs_.size() < most_pairs_)
        return &pairs_.try_emplace(hosts, Pair{{hosts}}).first->second;
    has_overflowed_ = true;
    return nullptr;
}

void BurstMeter::add(const Requests &requests) {
    Pair *pair = pair_of(requests.hosts);
    if (pair == nullptr)
        return;
    std::vector<Burst> &bursts = pair->seen.bursts;
    const WallTime time = requests.after + (requests.by - requests.after) / 2;
    const Burst burst = {time, time, requests.psns, (requests.first_psn + 7919 * requests.qp) % 1'000'000};
    if (bursts.empty() || (!pair->is_unbroken && requests.after - pair->open_until >= shortest_silence)) {
        bursts.push_back(burst);
        pair->lowest_qp = requests.qp;
        pair->looks += requests.by - requests.after;
        pair->bursts_begun++;
    } else {
        bursts.back().absorb(burst);
        if (requests.qp < pair->lowest_qp) {
            pair->lowest_qp = requests.qp;
            bursts.back().mark = burst.mark;
        }
    }
    pair->open_until = std::max(pair->open_until, requests.by);
    if (bursts.size() == 2 * most_bursts)
        simplify(*pair);
}

void BurstMeter::add(const Record &record) {
    const Session &session = record.session;
    for (const std::size_t way : {to_server, to_client}) {
        const Direction *direction = session.direction(way);
        const bool has_closed = session.state == SessionState::closed;
        if (direction == nullptr || session.sampling || (direction->counters.psns == 0 && !has_closed))
            continue;
        Pair *pair = pair_of(way == to_server ? HostPair{session.src_ip, session.dst_ip}
                                              : HostPair{session.dst_ip, session.src_ip});
        if (pair == nullptr)
            continue;
        PairBursts &seen = pair->seen;
        const Timing &timing = direction->timing;
        if (timing.p50 * static_cast<double>(timing.samples) > seen.rtt_us * static_cast<double>(seen.rtt_samples)) {
            seen.rtt_us = timing.p50;
            seen.rtt_samples = timing.samples;
        }
        seen.bytes += direction->counters.bytes;
        seen.has_closed |= has_closed;
        const Owner &sender = way == to_server ? session.src_owner : session.dst_owner;
        seen.is_sender_local |= sender.is_known() || !sender.name.empty();
        for (const Owner *owner : {&session.src_owner, &session.dst_owner})
            if (seen.job.empty())
                seen.job = job_name_of(*owner);
    }
}

// Silences that are short beside those between steps tell nothing. The very longest may be no step's, but idle time.
void BurstMeter::simplify(Pair &pair) {
    std::vector<Burst> &bursts = pair.seen.bursts;
    join_bursts(bursts, silence_of_rank(bursts, 3) / 20);
    if (bursts.size() > most_bursts / 4)
        join_bursts(bursts, silence_of_rank(bursts, 0) / 50);
    if (bursts.size() > most_bursts) {
        join_bursts(bursts, Nanos::max());
        pair.is_unbroken = true;
    }
}

void BurstMeter::end(Window &window) {
    window.bursts.reserve(pairs_.size());
    for (auto &[hosts, pair] : std::exchange(pairs_, {})) {
        simplify(pair);
        pair.seen.resolution = pair.looks / std::max<std::int64_t>(pair.bursts_begun, 1);
        window.bursts.push_back(std::move(pair.seen));
    }
    if (std::exchange(has_overflowed_, false))
        window.blind_spots.push_back(
            {BlindSpotKind::job_steps, "",
             fmt::format("More than {} pairs of hosts sent requests, so the rest are in no job.", most_pairs_),
             window.began, window.ended});
}

} // namespace rocetop
