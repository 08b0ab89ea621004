#include "model/job.hpp"

#include "model/field.hpp"

#include <fmt/core.h>

namespace rocetop {

// Controllers end a pod's name with its index, with five random characters or, in an Indexed Job, with both. A pod with
// no namespace is known only by its UID.
std::string job_name_of(const Owner &owner) {
    if (!owner.job.empty() || owner.pod_namespace.empty())
        return std::string(owner.job.text());
    constexpr std::size_t random_suffix = std::string_view("-x7k2p").size();
    const std::string_view pod = owner.pod.text();
    std::string_view name = pod.substr(0, pod.rfind('-'));
    if (const std::size_t dash = name.find_last_not_of("0123456789");
        pod.size() - name.size() == random_suffix && dash < name.size() - 1 && name[dash] == '-')
        name = name.substr(0, dash);
    return fmt::format("{}/{}", owner.pod_namespace.text(), name);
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
