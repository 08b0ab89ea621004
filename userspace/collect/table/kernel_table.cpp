#include "collect/table/kernel_table.hpp"

#include "base/error.hpp"
#include "collect/host/qp_hooks.hpp"
#include "collect/table/kernel_maps.hpp"
#include "collect/table/kernel_pages.hpp"
#include "collect/table/kernel_storage.hpp"
#include "collect/table/slot_supplier.hpp"

#include <bpf/bpf.h>
#include <rocetop.skel.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <optional>

namespace rocetop {
namespace {

// The coarse clock moves once a jiffy.
Nanos kernel_tick() {
    timespec tick{};
    check(::clock_getres(CLOCK_MONOTONIC_COARSE, &tick), "cannot read the kernel's tick");
    return Nanos(tick.tv_nsec);
}

rocetop_bpf *open_object() {
    quieten_libbpf();
    rocetop_bpf *object = rocetop_bpf__open();
    if (object == nullptr)
        throw SystemError("cannot open the embedded BPF object");
    object->rodata->ticks_per_second = std::chrono::seconds(1) / kernel_tick();
    return object;
}

// Constants belong to the programs, not to the table.
std::vector<bpf_map *> state_maps(const rocetop_bpf &object) {
    std::vector<bpf_map *> maps;
    for (bpf_map *map = nullptr; (map = bpf_object__next_map(object.obj, map)) != nullptr;)
        if (!bpf_map__is_internal(map))
            maps.push_back(map);
    return maps;
}

auto shared_maps(const rocetop_bpf &object) {
    const auto &maps = object.maps;
    return std::array{maps.memos,      maps.handshakes,      maps.streams,          maps.refusals,
                      maps.pauses,     maps.strays,          maps.not_counted,      maps.recent_frames,
                      maps.networks,   maps.storage_tallies, maps.storage_reported, maps.storage_counts,
                      maps.recordings, maps.kept_frames,     maps.incident_counts};
}

// Every count of packets stays right without what these held.
bool may_start_afresh(const rocetop_bpf &object, const bpf_map *map) {
    const auto &maps = object.maps;
    const std::array aids = {maps.memos,          maps.handshakes,     maps.networks,        maps.refusals,
                             maps.pauses,         maps.vxlan_ports,    maps.command,         maps.workspaces,
                             maps.storage_queues, maps.open_requests,  maps.storage_tallies, maps.storage_reported,
                             maps.storage_counts, maps.earlier_frames, maps.recordings,      maps.kept_frames,
                             maps.incident_counts};
    return std::ranges::count(aids, map) != 0;
}

bool reuse_pinned(bpf_map *map, const std::filesystem::path &directory) {
    const Fd pinned = open_pinned(directory / bpf_map__name(map), MapShape::of(map));
    if (pinned)
        check(bpf_map__reuse_fd(map, pinned.get()), "cannot reuse a pinned BPF map");
    return static_cast<bool>(pinned);
}

Fd settings_map(const std::filesystem::path &earlier, const char *name, std::size_t size) {
    Fd pinned = earlier.empty() ? Fd() : open_pinned(earlier / name, MapShape::of_array(size));
    return pinned ? std::move(pinned) : make_map(name, MapShape::of_array(size));
}

bool has_known_version(const std::filesystem::path &directory) {
    const Fd map = open_pinned(directory / "controls", MapShape::of_array(sizeof(controls)));
    const __u32 version = map ? Mapping::of_map(map.get(), sizeof(controls)).as<controls>()->state_version : 0;
    return OLDEST_STATE_VERSION <= version && version <= STATE_VERSION;
}

} // namespace

struct KernelTable::Datapath {
    std::unique_ptr<rocetop_bpf, void (*)(rocetop_bpf *)> object{open_object(), rocetop_bpf__destroy};
    KernelPages pages{*object};
    std::vector<Mapping> mappings;
    incident_counts *incidents = nullptr;
    std::optional<KernelStorage> storage;
    std::optional<SlotSupplier> supplier;

    void load() const {
        if (const int failure = -rocetop_bpf__load(object.get()))
            throw SystemError("cannot load the BPF programs", failure,
                              failure == EPERM ? "run as root, with CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN"
                              : failure == ENOMEM
                                  ? "they need about 40 MiB"
                                  : "before Linux 6.1, attach pcap:IFACE instead; ROCETOP_BPF_LOG=1 shows the details");
    }

    template <typename Value>
    Value *view(const bpf_map *map) {
        const std::size_t size = std::size_t{bpf_map__value_size(map)} * bpf_map__max_entries(map);
        return mappings.emplace_back(Mapping::of_map(bpf_map__fd(map), size)).template as<Value>();
    }
};

KernelTable::KernelTable(std::uint32_t limit, const std::filesystem::path &earlier)
    : FlowTable(limit, kernel_tick()), controls_map_(settings_map(earlier, "controls", sizeof(controls))),
      ports_map_(settings_map(earlier, "vxlan_ports", sizeof(vxlan_ports))),
      controls_(Mapping::of_map(controls_map_.get(), sizeof(controls))),
      ports_(Mapping::of_map(ports_map_.get(), sizeof(vxlan_ports))),
      inner_map_(make_map("rocetop_inner", MapShape::of_array(sizeof(__u64)))) {
    use({controls_.as<controls>(), ports_.as<vxlan_ports>(), &unheard_command_});
    slots().set_reserve(usual_reserve);
    bpf_map_create_opts options{};
    options.sz = sizeof(options);
    options.inner_map_fd = inner_map_.get();
    outer_map_ = Fd(
        check(bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "rocetop_outer", 4, 4, 1, &options), "cannot make a BPF map"));
}

KernelTable::KernelTable(std::uint32_t limit, Loading loading) : KernelTable(limit, std::filesystem::path()) {
    if (loading == Loading::now)
        load_empty(open(), 0);
}

KernelTable::~KernelTable() = default;

std::unique_ptr<KernelTable::Datapath> KernelTable::open() const {
    auto datapath = std::make_unique<Datapath>();
    const auto &maps = datapath->object->maps;
    check(bpf_map__reuse_fd(maps.controls, controls_map_.get()), "cannot share a BPF map");
    check(bpf_map__reuse_fd(maps.vxlan_ports, ports_map_.get()), "cannot share a BPF map");
    return datapath;
}

void KernelTable::load_empty(std::unique_ptr<Datapath> datapath, std::uint64_t first_serial) {
    datapath->load();
    pool &counts = *datapath->view<pool>(datapath->object->maps.pool);
    counts.offered = counts.claimed = counts.taken = first_serial;
    datapath_ = std::move(datapath);
    begin_commands();
    begin_supply();
}

void KernelTable::begin_supply() {
    const auto &maps = datapath_->object->maps;
    use_records(datapath_->pages.records());
    use_slots(datapath_->pages, *datapath_->view<pool>(maps.pool), datapath_->view<__u32>(maps.offers));
    datapath_->supplier.emplace(bpf_map__fd(maps.calls_for_slots), slots());
}

void KernelTable::begin_commands() {
    const auto &maps = datapath_->object->maps;
    controls_.as<controls>()->state_version = STATE_VERSION;
    use({controls_.as<controls>(), ports_.as<vxlan_ports>(), datapath_->view<command>(maps.command)});
    datapath_->incidents = datapath_->view<incident_counts>(maps.incident_counts);
    datapath_->storage.emplace(KernelStorage::Maps{
        bpf_map__fd(maps.storage_queues), bpf_map__fd(maps.open_requests), bpf_map__fd(maps.storage_tallies),
        bpf_map__fd(maps.storage_reported), datapath_->view<storage_counts>(maps.storage_counts)});
}

// The last daemon's programs are still counting, and loading is slow, so they are given slots first.
std::unique_ptr<KernelTable> KernelTable::take_over(const std::filesystem::path &directory, std::uint32_t limit) {
    if (!has_known_version(directory))
        return nullptr;
    std::unique_ptr<KernelTable> table(new KernelTable(limit, directory));
    table->datapath_ = table->open();
    Datapath &datapath = *table->datapath_;
    std::vector<const bpf_map *> fresh;
    for (bpf_map *map : state_maps(*datapath.object)) {
        if (reuse_pinned(map, directory))
            continue;
        if (!may_start_afresh(*datapath.object, map))
            return nullptr;
        fresh.push_back(map);
    }
    if (!datapath.pages.take_over(directory))
        return nullptr;
    table->begin_supply();
    datapath.load();
    table->begin_commands();
    table->set_limit(limit);
    for (const bpf_map *map : fresh) {
        std::filesystem::remove(directory / bpf_map__name(map));
        pin_map(bpf_map__fd(map), directory / bpf_map__name(map));
    }
    return table;
}

std::unique_ptr<KernelTable> KernelTable::succeed(const std::filesystem::path &directory, std::uint32_t limit,
                                                  std::uint64_t first_serial) {
    if (!has_known_version(directory))
        return nullptr;
    std::unique_ptr<KernelTable> table(new KernelTable(limit, directory));
    auto datapath = table->open();
    for (bpf_map *map : shared_maps(*datapath->object))
        if (!reuse_pinned(map, directory) && !may_start_afresh(*datapath->object, map))
            return nullptr;
    table->load_empty(std::move(datapath), first_serial);
    return table;
}

void KernelTable::pin(const std::filesystem::path &directory) {
    if (!datapath_)
        load_empty(open(), 0);
    const std::filesystem::path draft = directory.parent_path() / draft_name;
    std::filesystem::remove_all(draft);
    std::filesystem::create_directories(draft);
    for (const bpf_map *map : state_maps(*datapath_->object))
        pin_map(bpf_map__fd(map), draft / bpf_map__name(map));
    datapath_->pages.pin(draft, directory);
}

void KernelTable::set_reserve(std::uint32_t flows) {
    slots().set_reserve(flows);
    slots().supply();
}

StorageMaps *KernelTable::storage() {
    return datapath_ && datapath_->storage ? &*datapath_->storage : nullptr;
}

Programs KernelTable::programs() const {
    if (!datapath_)
        return {};
    const auto &programs = datapath_->object->progs;
    return {bpf_program__fd(programs.rocetop_xdp), bpf_program__fd(programs.rocetop_ingress),
            bpf_program__fd(programs.rocetop_egress)};
}

std::uint32_t KernelTable::lineage() const {
    return info_of(controls_map_.get()).id;
}

// The kernel finishes an update of a map of maps only after every running program has: an RCU grace period. Unlike
// membarrier(), this also works with nohz_full.
void KernelTable::wait_for_programs() {
    if (!datapath_)
        return;
    const __u32 key = 0;
    const int inner = inner_map_.get();
    check(bpf_map_update_elem(outer_map_.get(), &key, &inner, BPF_ANY), "cannot wait for running BPF programs");
}

std::uint32_t KernelTable::run_command() {
    if (!datapath_)
        return 0;
    bpf_test_run_opts run{};
    run.sz = sizeof(run);
    check(bpf_prog_test_run_opts(bpf_program__fd(datapath_->object->progs.rocetop_command), &run),
          "cannot run a BPF command");
    return run.retval;
}

trouble KernelTable::read_trouble(Slot slot) const {
    return datapath_->pages.trouble_of(slot);
}

rtt_spill KernelTable::read_spill(Slot slot) const {
    return datapath_->pages.spill_of(slot);
}

not_counted KernelTable::read_not_counted() const {
    if (!datapath_)
        return {};
    std::vector<not_counted> by_cpu(check(libbpf_num_possible_cpus(), "cannot count the CPUs"));
    const __u32 key = 0;
    check(bpf_map_lookup_elem(bpf_map__fd(datapath_->object->maps.not_counted), &key, by_cpu.data()),
          "cannot read a BPF map");
    not_counted total{};
    for (const not_counted &part : by_cpu) {
        std::ranges::transform(total.packets, part.packets, total.packets, std::plus());
        total.duplicate_sightings += part.duplicate_sightings;
    }
    return total;
}

std::vector<std::pair<std::uint32_t, pauses>> KernelTable::read_pauses() const {
    if (!datapath_)
        return {};
    return entries_of<std::uint32_t, pauses>(bpf_map__fd(datapath_->object->maps.pauses));
}

void KernelTable::clear_pauses() {
    for (const auto &[point, counts] : read_pauses())
        bpf_map_delete_elem(bpf_map__fd(datapath_->object->maps.pauses), &point);
}

std::vector<std::pair<__u64, kept_frame>> KernelTable::read_kept_frames(Look look) {
    if (!datapath_)
        return {};
    const int map = bpf_map__fd(datapath_->object->maps.kept_frames);
    auto frames = entries_of<__u64, kept_frame>(map);
    if (look == Look::take) {
        for (const auto &[number, frame] : frames)
            bpf_map_delete_elem(map, &number);
        std::atomic_ref(datapath_->incidents->incidents).store(0);
    }
    return frames;
}

std::vector<std::pair<flow_key, refusal>> KernelTable::read_refusals() const {
    if (!datapath_)
        return {};
    return entries_of<flow_key, refusal>(bpf_map__fd(datapath_->object->maps.refusals));
}

} // namespace rocetop
