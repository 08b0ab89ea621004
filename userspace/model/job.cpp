#include "model/job.hpp"

#include "model/field.hpp"

#include <fmt/core.h>

namespace rocetop {

// Controllers end a pod's name with its index or with random characters. A pod with no namespace is known only by its
// UID.
std::string job_name_of(const Owner &owner) {
    if (!owner.job.empty() || owner.pod_namespace.empty())
        return std::string(owner.job.text());
    const std::string_view pod = owner.pod.text();
    return fmt::format("{}/{}", owner.pod_namespace.text(), pod.substr(0, pod.rfind('-')));
}

// The names are a contract: add, but never rename or remove.
const Columns<Job> &job_columns() {
    static const Columns<Job> columns = {
        field({"job", "Job", Kind::label}, &Job::name),
        field({"hosts", "Hosts"}, &Job::hosts),
        field({"steps", "Steps"}, &Job::steps),
        field({"step_us", "Step(us)"}, &Job::step_us),
        field({"straggler", "Straggler", Kind::label}, &Job::straggler),
        field({"began", "Began", Kind::label}, &Job::began),
        field({"ended", "Ended", Kind::label}, &Job::ended),
        field({"resolution_us", "Resolution(us)"}, &Job::resolution_us),
        field({.name = "addresses", .heading = "Addresses", .kind = Kind::label, .is_list = true}, &Job::addresses),
    };
    return columns;
}

} // namespace rocetop
