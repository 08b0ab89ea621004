#include "roced/sinks.hpp"

#include "export/json_lines_sink.hpp"

namespace rocetop {

std::vector<SinkPlan> plan_sinks(const Settings &settings, const Places & /*places*/) {
    std::vector<SinkPlan> plans;
    if (!settings.report_file.empty())
        plans.push_back(json_lines_plan(settings.report_file));
    return plans;
}

} // namespace rocetop
