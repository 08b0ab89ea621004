#include "collect/host/qp_hooks.hpp"

#include "base/mapping.hpp"
#include "base/signals.hpp"
#include "collect/host/sysfs.hpp"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fmt/core.h>
#include <malloc.h>
#include <qp_hooks.skel.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <atomic>
#include <cstring>
#include <thread>

namespace rocetop {
namespace {

using Object = std::unique_ptr<qp_hooks_bpf, void (*)(qp_hooks_bpf *)>;
using Btf = std::unique_ptr<btf, void (*)(btf *)>;

constexpr __u32 ring_bytes = 1 << 20; // some 4,500 events
constexpr std::chrono::milliseconds look_period{500};
constexpr int attached = 1;
constexpr int other_layouts = -EPROTO;
constexpr int could_deadlock = -EDEADLK;
constexpr int not_supported = -524; // the kernel's own ENOTSUPP, which the C library has no name or text for

Object open_hooks() {
    Object object(qp_hooks_bpf__open(), qp_hooks_bpf__destroy);
    if (!object)
        throw SystemError("cannot open the embedded QP hooks");
    return object;
}

// One for each hook. The kprobes only take their places.
std::vector<bpf_program *> programs_of(const qp_hooks_bpf &object) {
    std::vector<bpf_program *> programs;
    for (bpf_program *program = nullptr; (program = bpf_object__next_program(object.obj, program)) != nullptr;)
        if (bpf_program__type(program) != BPF_PROG_TYPE_KPROBE)
            programs.push_back(program);
    return programs;
}

// Null if it has none.
bpf_program *kprobe_for(const qp_hooks_bpf &object, const bpf_program *program) {
    return bpf_object__find_program_by_name(object.obj,
                                            fmt::format("{}_by_kprobe", bpf_program__name(program)).c_str());
}

// One that is built in has no state.
bool is_loaded(const std::string &module) {
    const std::filesystem::path folder = "/sys/module/" + module;
    std::error_code absent;
    const std::string state = read_attribute(folder / "initstate");
    return state == "live" || (state.empty() && std::filesystem::exists(folder / "parameters", absent));
}

// A vendor's own build of the RDMA core may lay its structures out anew. libbpf would take the kernel's, and misread.
bool has_layouts_of_its_own(const Btf &kernel) {
    const Btf module(kernel ? btf__parse_split("/sys/kernel/btf/ib_core", kernel.get()) : nullptr, btf__free);
    // With no BTF to compare, the taint of a module from outside the kernel's tree decides.
    if (!module)
        return read_attribute("/sys/module/ib_core/taint").find('O') != std::string::npos;
    for (__u32 id = btf__type_cnt(kernel.get()); id < btf__type_cnt(module.get()); id++) {
        const btf_type *own = btf__type_by_id(module.get(), id);
        const std::string name = btf_is_struct(own) ? btf__name_by_offset(module.get(), own->name_off) : "";
        if (name != "ib_qp" && name != "ib_qp_attr" && name != "ib_device" && name != "ib_gid_attr")
            continue;
        const int twin = btf__find_by_name_kind(kernel.get(), name.c_str(), BTF_KIND_STRUCT);
        if (twin > 0 && btf__type_by_id(kernel.get(), twin)->size != own->size)
            return true;
    }
    return false;
}

__u32 own_pid_namespace() {
    struct stat status {};
    ::stat("/proc/self/ns/pid", &status);
    return static_cast<__u32>(status.st_ino);
}

// Removing an fentry program waits for every process that is exiting, and the first process of a PID namespace exits
// only after all its others. So a container that was stopped would hang, and all ftrace on the host with it. Linux
// ceased to wait for those in 6.9, when it gave each task an rcu_tasks_exit_list.
bool tracing_could_deadlock(const Btf &kernel) {
    constexpr __u32 first_pid_namespace = 0xeffffffc;
    const auto has = [&](const char *member) { return kernel && btf__find_str(kernel.get(), member) > 0; };
    return own_pid_namespace() != first_pid_namespace && has("rcu_tasks_holdout") && !has("rcu_tasks_exit_list");
}

// The outcome of every fentry and fexit hook, if none may be tried, or else 0.
int obstacle_to_tracing() {
    const Btf kernel(btf__parse("/sys/kernel/btf/vmlinux", nullptr), btf__free);
    return has_layouts_of_its_own(kernel) ? other_layouts : tracing_could_deadlock(kernel) ? could_deadlock : 0;
}

std::string problem_of(int outcome) {
    switch (outcome) {
    case attached:
        return "";
    case 0:
        return "it is not attached yet";
    case -EPERM:
        return "attaching needs root, with CAP_SYS_ADMIN, CAP_BPF and CAP_PERFMON";
    case -ESRCH:
    case -ENOENT:
        return "this kernel has no such function, or no BTF for it";
    case not_supported:
        return "this kernel cannot attach BPF to a function, which on arm64 takes Linux 6.4";
    case other_layouts:
        return "ib_core was built apart from the kernel, and its structures may differ";
    case could_deadlock:
        return "this kernel could hang when a container with such a hook stops; use the host's PID namespace";
    default:
        return fmt::format("it cannot be loaded ({}); ROCETOP_BPF_LOG=1 shows why", std::strerror(-outcome));
    }
}

} // namespace

struct QpHooks::Parts {
    std::vector<QpHook> hooks;
    std::vector<bool> has_kprobe; // for each hook
    Mapping board;
    std::unique_ptr<ring_buffer, void (*)(ring_buffer *)> reader{nullptr, ring_buffer__free};
    std::vector<qp_event> events;
    std::vector<Object> objects;
    std::vector<std::unique_ptr<bpf_link, int (*)(bpf_link *)>> links;
};

QpHooks::QpHooks() : parts_(std::make_unique<Parts>()) {
    quieten_libbpf();
    const Object object = open_hooks();
    for (const bpf_program *program : programs_of(*object)) {
        const std::string name = bpf_program__name(program);
        const std::string section = bpf_program__section_name(program);
        parts_->hooks.push_back({name.substr(0, name.find("__")), section.substr(section.find('/') + 1)});
        parts_->has_kprobe.push_back(kprobe_for(*object, program) != nullptr);
    }
    bpf_map_create_opts shared{};
    shared.sz = sizeof(shared);
    shared.map_flags = BPF_F_MMAPABLE;
    board_map_ = Fd(bpf_map_create(BPF_MAP_TYPE_ARRAY, "qp_board", sizeof(__u32), sizeof(qp_hook_board), 1, &shared));
    ring_ = Fd(bpf_map_create(BPF_MAP_TYPE_RINGBUF, "qp_events", 0, 0, ring_bytes, nullptr));
    const auto keep = [](void *events, void *event, std::size_t) {
        std::memcpy(&static_cast<std::vector<qp_event> *>(events)->emplace_back(), event, sizeof(qp_event));
        return 0;
    };
    if (ring_ && board_map_)
        parts_->reader.reset(ring_buffer__new(ring_.get(), keep, &parts_->events, nullptr));
    if (!parts_->reader) {
        failure_ = -errno;
        ring_ = Fd();
        return;
    }
    parts_->board = Mapping::of_map(board_map_.get(), sizeof(qp_hook_board));
    attach_new();
}

QpHooks::~QpHooks() {
    if (child_ > 0 && ::kill(child_, SIGKILL) == 0)
        ::waitpid(child_, nullptr, 0);
}

int QpHooks::outcome(std::size_t hook) const {
    return failure_ != 0 ? failure_ : std::atomic_ref(parts_->board.as<qp_hook_board>()->outcomes[hook]).load();
}

void QpHooks::set_outcome(std::size_t hook, int value) {
    std::atomic_ref(parts_->board.as<qp_hook_board>()->outcomes[hook]).store(value);
}

// Each load reads the kernel's whole BTF, so they are loaded together.
int QpHooks::attach(const std::vector<std::size_t> &chosen, Means means) {
    Object object = open_hooks();
    object->rodata->pid_namespace_inode = own_pid_namespace();
    bpf_map__reuse_fd(object->maps.qp_events, ring_.get());
    bpf_map__reuse_fd(object->maps.qp_board, board_map_.get());
    for (bpf_program *program = nullptr; (program = bpf_object__next_program(object->obj, program)) != nullptr;)
        bpf_program__set_autoload(program, means == Means::kprobes && program == object->progs.keep_arguments);
    bpf_map__set_autocreate(object->maps.qp_arguments, means == Means::kprobes);
    std::vector<bpf_program *> programs = programs_of(*object);
    for (const std::size_t hook : chosen) {
        if (means == Means::kprobes)
            programs[hook] = kprobe_for(*object, programs[hook]);
        bpf_program__set_autoload(programs[hook], true);
    }
    if (const int error = qp_hooks_bpf__load(object.get()))
        return error;
    const auto keep = [&](bpf_link *link) {
        return link != nullptr && parts_->links.emplace_back(link, bpf_link__destroy);
    };
    for (const std::size_t hook : chosen) {
        const bool needs_arguments =
            std::string_view(bpf_program__section_name(programs[hook])).starts_with("kretprobe");
        const char *function = parts_->hooks[hook].function.c_str();
        const bool is_attached =
            (!needs_arguments || keep(bpf_program__attach_kprobe(object->progs.keep_arguments, false, function))) &&
            keep(bpf_program__attach(programs[hook]));
        set_outcome(hook, is_attached ? attached : -errno);
    }
    parts_->objects.push_back(std::move(object));
    return 0;
}

void QpHooks::attach_new() {
    std::vector<std::size_t> chosen;
    for (std::size_t hook = 0; hook < parts_->hooks.size() && child_ == 0; hook++)
        if (outcome(hook) == 0 && is_loaded(parts_->hooks[hook].module))
            chosen.push_back(hook);
    if (chosen.empty())
        return;
    const int obstacle = obstacle_to_tracing();
    const int common = obstacle != 0 ? obstacle : attach(chosen, Means::tracing);
    const bool is_hopeless = common == other_layouts || common == -EPERM;
    // A function that this kernel lacks must not keep the others off.
    for (const std::size_t hook : common != 0 ? chosen : std::vector<std::size_t>())
        if (const int error = is_hopeless || common == could_deadlock ? common : attach({hook}, Means::tracing))
            set_outcome(hook, error);
    std::erase_if(chosen, [&](std::size_t hook) { return outcome(hook) == attached || !parts_->has_kprobe[hook]; });
    if (const int error = is_hopeless || chosen.empty() ? 0 : attach(chosen, Means::kprobes))
        for (const std::size_t hook : chosen)
            set_outcome(hook, error);
    ::malloc_trim(0);
}

void QpHooks::delegate(const std::function<void()> &drop_other_privileges) {
    const auto is_untried = [this] {
        for (std::size_t hook = 0; hook < parts_->hooks.size(); hook++)
            if (outcome(hook) == 0)
                return true;
        return false;
    };
    const pid_t parent = ::getpid();
    if (!is_untried() || !std::filesystem::exists("/proc/modules"))
        return;
    child_ = ::fork();
    if (child_ != 0)
        return;
    try {
        block_signals();
        drop_other_privileges();
        ::prctl(PR_SET_NAME, "roced-hooks");
        for (::prctl(PR_SET_PDEATHSIG, SIGKILL); ::getppid() == parent; std::this_thread::sleep_for(look_period))
            attach_new();
    } catch (const std::exception &error) {
        fmt::print(stderr, "roced: QP hooks will not follow new modules: {}\n", error.what());
    }
    std::_Exit(0);
}

std::vector<qp_event> QpHooks::take_events() {
    if (parts_->reader)
        ring_buffer__consume(parts_->reader.get());
    return std::exchange(parts_->events, {});
}

std::uint64_t QpHooks::dropped_events() const {
    return failure_ != 0 ? 0 : std::atomic_ref(parts_->board.as<qp_hook_board>()->dropped).load();
}

std::vector<QpHook> QpHooks::hooks() const {
    std::vector<QpHook> all = parts_->hooks;
    for (std::size_t hook = 0; hook < all.size(); hook++) {
        all[hook].is_needed = is_loaded(all[hook].module);
        all[hook].problem = all[hook].is_needed ? problem_of(outcome(hook)) : "its module is not loaded";
        // A kernel without this function destroys a QP through rdma_restrack_del.
        if (all[hook].function == "rdma_restrack_commit_del" && (outcome(hook) == -ESRCH || outcome(hook) == -ENOENT))
            all[hook].is_needed = false;
        // A kernel that cannot hook a function of seven arguments is too old to destroy QPs through this one.
        if (all[hook].function == "mlx5_cmd_exec_cb" && outcome(hook) == not_supported)
            all[hook].is_needed = false;
    }
    return all;
}

void quieten_libbpf() {
    libbpf_set_print([](libbpf_print_level level, const char *format, va_list arguments) {
        return level != LIBBPF_DEBUG && std::getenv("ROCETOP_BPF_LOG") != nullptr
                   ? std::vfprintf(stderr, format, arguments)
                   : 0;
    });
}

} // namespace rocetop
