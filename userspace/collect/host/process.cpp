#include "collect/host/process.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "collect/host/sysfs.hpp"

#include <sys/stat.h>

#include <algorithm>

namespace rocetop {
namespace {

// A process may go at any moment, and then its files fail in several ways.
std::string contents_of(const std::filesystem::path &path) {
    try {
        return read_file(path, std::size_t{1} << 20).value_or("");
    } catch (const Error &) {
        return "";
    }
}

std::string_view rest_of_line(std::string_view lines, std::string_view start) {
    const std::size_t found = lines.find(start);
    lines.remove_prefix(found != std::string_view::npos ? found + start.size() : lines.size());
    return lines.substr(0, lines.find('\n'));
}

std::string_view cgroup_in(std::string_view lines) {
    const std::string_view path = rest_of_line(lines, "\n0::");
    // Where version 1 is in charge, the unified hierarchy is absent or has everything at its root.
    const std::string_view old = rest_of_line(lines, ":memory:");
    return path.size() <= 1 && !old.empty() ? old : path;
}

// Version 1 has /slurm/uid_1000/job_7/step_0, and version 2 /system.slice/slurmstepd.scope/job_7/step_0. From Slurm
// 26.05 on, the latter has the job's SLUID in place of job_7.
std::string_view job_in(std::string_view paths) {
    const std::string_view rest = rest_of_line(paths.substr(std::min(paths.find("slurm"), paths.size())), "/job_");
    if (!rest.empty())
        return rest.substr(0, rest.find('/'));
    const std::string_view scoped = rest_of_line(paths, "slurmstepd.scope/");
    const std::string_view folder = scoped.substr(0, scoped.find('/'));
    return scoped.substr(folder.size()).starts_with("/step_") ? folder : "";
}

// It is in a part such as pod1b4e...-2f, or kubepods-burstable-pod1b4e..._2f.slice. A static pod's has no dashes.
// Seen from another pod, a path is relative to that one's, and may have lost the part named kubepods.
std::string pod_uid_in(std::string_view paths) {
    constexpr std::size_t shortest = 32;
    for (std::size_t at = paths.find("pod", std::min(paths.find("kubepods"), paths.find("/../")));
         at != std::string_view::npos; at = paths.find("pod", at + 1)) {
        const std::string_view rest = paths.substr(at + 3);
        std::string uid(rest.substr(0, rest.find_first_not_of("0123456789abcdef-_")));
        std::ranges::replace(uid, '_', '-');
        if (uid.size() >= shortest)
            return uid;
    }
    return "";
}

// `paths` are those of all its hierarchies, since Slurm may use any of them.
void place(Owner &owner, std::string_view path, std::string_view paths, const std::filesystem::path &pod_logs) {
    constexpr std::size_t room = decltype(Owner::cgroup)::capacity;
    owner.cgroup = decltype(owner.cgroup)(
        path.size() <= room ? std::string(path) : "..." + std::string(path.substr(path.size() - room + 3)));
    owner.job = decltype(owner.job)(job_in(paths));
    const std::string uid = pod_uid_in(paths);
    if (uid.empty())
        return;
    owner.pod = decltype(owner.pod)(uid);
    for (const std::string &folder : names_in(pod_logs)) {
        const std::size_t first = folder.find('_');
        if (const std::size_t last = folder.rfind('_'); first != last && folder.substr(last + 1) == uid) {
            owner.pod_namespace = decltype(owner.pod_namespace)(folder.substr(0, first));
            owner.pod = decltype(owner.pod)(folder.substr(first + 1, last - first - 1));
        }
    }
}

} // namespace

Owner process_of(std::uint32_t thread, const std::filesystem::path &proc, const std::filesystem::path &pod_logs) {
    Owner owner;
    const std::string status = contents_of(proc / std::to_string(thread) / "status");
    owner.pid = static_cast<std::uint32_t>(parse_number(trimmed(rest_of_line(status, "\nTgid:"))).value_or(thread));

    const std::filesystem::path process = proc / std::to_string(owner.pid);
    const std::string command = contents_of(process / "comm");
    owner.name = decltype(owner.name)(std::string_view(command).substr(0, command.rfind('\n')));
    const std::string lines = '\n' + contents_of(process / "cgroup");
    place(owner, cgroup_in(lines), lines, pod_logs);
    return owner;
}

// A cgroup's id is the number of its folder's inode.
void place_by_cgroup(Owner &owner, std::uint64_t cgroup_id) {
    constexpr std::string_view root = "/sys/fs/cgroup";
    std::error_code gone;
    if (!std::filesystem::exists(std::filesystem::path(root) / "cgroup.controllers", gone))
        return;
    for (std::vector<std::filesystem::path> folders = {root}; !folders.empty();) {
        const std::filesystem::path folder = std::move(folders.back());
        folders.pop_back();
        if (struct stat status{}; ::stat(folder.c_str(), &status) == 0 && status.st_ino == cgroup_id) {
            const std::string path = folder == root ? "/" : folder.string().substr(root.size());
            return place(owner, path, path, "/var/log/pods");
        }
        for (std::filesystem::directory_iterator entry(folder, gone); !gone && entry != end(entry);
             entry.increment(gone))
            if (entry->is_directory(gone))
                folders.push_back(entry->path());
    }
}

} // namespace rocetop
