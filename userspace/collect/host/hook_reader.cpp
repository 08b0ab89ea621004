#include "collect/host/hook_reader.hpp"

#include "collect/host/process.hpp"

#include <arpa/inet.h>

#include <cstring>

namespace rocetop {

std::shared_ptr<const Owner> HookReader::owner_of(const qp_event &event) {
    const std::string name(event.owner, ::strnlen(event.owner, sizeof(event.owner)));
    std::shared_ptr<const Owner> &known = owners_[{event.pid, name}];
    if (known)
        return known;
    Owner owner = event.pid != 0 ? process_of(event.pid) : Owner();
    if (owner.name.empty() || owner.cgroup.empty()) {
        const auto [cgroup, is_new] = cgroups_.try_emplace(event.cgroup_id);
        if (is_new && event.cgroup_id != 0)
            place_by_cgroup(cgroup->second, event.cgroup_id);
        owner = cgroup->second;
        owner.pid = event.pid;
        owner.is_kernel = event.is_kernel != 0;
        owner.name = decltype(owner.name)(name);
    }
    return known = std::make_shared<Owner>(owner);
}

bool HookReader::complete_from_firmware(qp_event &event) {
    const auto [device, is_new] = devices_.try_emplace(event.device);
    for (const std::string &name : is_new ? sysfs_.devices() : std::vector<std::string>())
        if (link_target(sysfs_.device_path(name) / "device") == device->first)
            device->second = name;
    std::ranges::fill(event.device, 0);
    device->second.copy(event.device, sizeof(event.device) - 1);
    if (event.kind == QP_CHANGED && (event.fields & HAS_ADDRESSES) != 0) {
        const std::filesystem::path port = sysfs_.port_path(device->second, event.port);
        const std::string index = std::to_string(event.gid_index);
        ::inet_pton(AF_INET6, read_attribute(port / "gids" / index).c_str(), event.local.gid);
        event.gid_type = read_attribute(port / "link_layer") != "Ethernet"               ? GID_TYPE_INFINIBAND
                         : read_attribute(port / "gid_attrs/types" / index) == "RoCE v2" ? GID_TYPE_ROCEV2
                                                                                         : GID_TYPE_ROCEV1;
    }
    return !device->second.empty();
}

std::optional<HookNews> HookReader::read(qp_event event) {
    if (const Nanos time(event.time); time - remembered_since_ > std::chrono::seconds(2)) {
        remembered_since_ = time;
        owners_.clear();
        cgroups_.clear();
        devices_.clear();
    }
    if (event.from_firmware != 0 && !complete_from_firmware(event))
        return std::nullopt;
    return HookNews{event, event.pid != 0 || event.owner[0] != 0 ? owner_of(event) : nullptr};
}

} // namespace rocetop
