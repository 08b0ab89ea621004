// Loading a foreign BPF object.
#include "base/error.hpp"
#include "contenders.hpp"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <endian.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <sstream>

namespace rocetop::bench {
namespace {

// As the baseline has. A loader usually sizes its tables, so the object's own figures mean little.
constexpr __u32 peer_flows = 1 << 18;

std::vector<std::string> fields_of(const std::string &description) {
    std::vector<std::string> fields;
    std::istringstream text(description);
    for (std::string field; std::getline(text, field, ',');)
        fields.push_back(field);
    if (fields.size() < 3 || (fields[2] != "xdp" && fields[2] != "tc"))
        throw UsageError("--peer takes OBJECT,PROGRAM,xdp|tc[,CONSTANT=NUMBER...], not " + description);
    return fields;
}

const btf_var_secinfo *find_constant(const btf *types, std::string_view name) {
    const int id = types != nullptr ? btf__find_by_name_kind(types, ".rodata", BTF_KIND_DATASEC) : -1;
    if (id < 0)
        return nullptr;
    const btf_type *section = btf__type_by_id(types, id);
    for (const btf_var_secinfo &variable : std::span(btf_var_secinfos(section), btf_vlen(section)))
        if (name == btf__name_by_offset(types, btf__type_by_id(types, variable.type)->name_off))
            return &variable;
    return nullptr;
}

void set_constant(bpf_object *object, const std::string &assignment) {
    const std::string name = assignment.substr(0, assignment.find('='));
    const char *end = assignment.data() + assignment.size();
    std::uint64_t value = 0;
    const auto parsed = std::from_chars(std::min(assignment.data() + name.size() + 1, end), end, value);
    if (parsed.ec != std::errc() || parsed.ptr != end)
        throw UsageError("a peer's constant is set by NAME=NUMBER, not " + assignment);

    const btf_var_secinfo *constant = find_constant(bpf_object__btf(object), name);
    bpf_map *constants = bpf_object__find_map_by_name(object, ".rodata");
    if (constant == nullptr || constants == nullptr || constant->size > sizeof(value))
        throw UsageError("the peer has no integer constant " + name);
    if (constant->size < sizeof(value) && value >> 8 * constant->size != 0)
        throw UsageError("the peer's constant is too narrow for " + assignment);

    std::size_t size = 0;
    const auto *initial = static_cast<const char *>(bpf_map__initial_value(constants, &size));
    std::vector<char> bytes(initial, initial + size);
    const std::size_t unused = BYTE_ORDER == BIG_ENDIAN ? sizeof(value) - constant->size : 0;
    std::memcpy(&bytes.at(constant->offset), reinterpret_cast<const char *>(&value) + unused, constant->size);
    check(bpf_map__set_initial_value(constants, bytes.data(), size), "cannot set the peer's " + name);
}

// The feeder can chain only to a program of exactly its own kind.
void match_feeder(bpf_program *program, Hook hook) {
    const bool xdp = hook == Hook::xdp;
    bpf_program__set_type(program, xdp ? BPF_PROG_TYPE_XDP : BPF_PROG_TYPE_SCHED_CLS);
    bpf_program__set_expected_attach_type(program, xdp ? BPF_XDP : bpf_attach_type{});
    bpf_program__set_flags(program, xdp ? BPF_F_XDP_HAS_FRAGS : 0);
}

} // namespace

Peer::Peer(const std::string &description) : object_(nullptr, bpf_object__close) {
    const std::vector<std::string> fields = fields_of(description);
    const std::string &path = fields[0];
    name_ = std::filesystem::path(path).stem().string() + ", " + fields[2];
    program_.hook = fields[2] == "xdp" ? Hook::xdp : Hook::tc;

    object_.reset(bpf_object__open(path.c_str()));
    if (!object_)
        throw SystemError("cannot open the BPF object " + path);
    bpf_program *chosen = bpf_object__find_program_by_name(object_.get(), fields[1].c_str());
    if (chosen == nullptr)
        throw UsageError(path + " has no program " + fields[1]);
    for (bpf_program *other = nullptr; (other = bpf_object__next_program(object_.get(), other)) != nullptr;)
        bpf_program__set_autoload(other, other == chosen);
    match_feeder(chosen, program_.hook);

    for (bpf_map *map = nullptr; (map = bpf_object__next_map(object_.get(), map)) != nullptr;) {
        bpf_map__set_pin_path(map, nullptr);
        if (bpf_map__type(map) == BPF_MAP_TYPE_HASH || bpf_map__max_entries(map) > peer_flows)
            bpf_map__set_max_entries(map, peer_flows);
    }
    for (const std::string &assignment : std::span(fields).subspan(3))
        set_constant(object_.get(), assignment);

    if (const int failure = -bpf_object__load(object_.get()))
        throw SystemError("cannot load " + path, failure, "ROCETOP_BPF_LOG=1 shows the details");
    program_.fd = bpf_program__fd(chosen);
}

} // namespace rocetop::bench
