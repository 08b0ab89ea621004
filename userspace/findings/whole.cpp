#include "findings/whole.hpp"

#include "findings/examiner.hpp"

#include <deque>

namespace rocetop {

std::vector<Finding> examine_whole(Source &source) {
    const Overview overview = source.overview();
    Examiner examiner(overview.statistics.mode);
    std::deque<Sample> samples;
    WallTime began = overview.statistics.time;
    source.for_each_session({}, [&](const Session &session) {
        const Sample &sample = samples.emplace_back(sample_of(session, Scope::whole));
        examiner.examine(sample, {sample.flows[to_server].totals, sample.flows[to_client].totals});
        began = std::min(began, sample.created);
    });
    for (const PauseCount &pauses : overview.pauses)
        examiner.examine(pauses, in_seconds(overview.statistics.time - began));
    for (const Refusal &refusal : overview.refusals)
        examiner.examine(refusal);
    return examiner.finish();
}

} // namespace rocetop
