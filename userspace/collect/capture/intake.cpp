#include "collect/capture/intake.hpp"

#include "base/error.hpp"
#include "collect/table/flow_table.hpp"

#include <fmt/core.h>
#include <net/if.h>

#include <algorithm>

namespace rocetop {
namespace {

// Above the index of any real interface, which the frames of pcap:any name.
constexpr std::uint32_t first_source_index = 1U << 30;
// Longer than any source takes to deliver a frame.
constexpr std::chrono::milliseconds merging_delay{200};

std::unique_ptr<FrameSource> open_source(const SourceRequest &request) {
    const std::string device = request.name.substr(request.name.find(':') + 1);
    if (device.empty())
        throw Error(fmt::format("cannot open {}: name a device, as in pcap:eth0 or rdma:mlx5_0", request.name));
    return request.name.starts_with(pcap_prefix) ? open_pcap_source(device, request.vantage != Vantage::direct)
                                                 : open_sniffer(device);
}

// A name that is too long loses its prefix, since its end is what tells two ports apart.
InterfaceName name_in_sessions(const SourceRequest &request) {
    const std::string_view whole = request.name;
    InterfaceName name(whole.size() <= InterfaceName::capacity ? whole : whole.substr(whole.find(':') + 1));
    name.remote = request.vantage == Vantage::remote;
    return name;
}

} // namespace

Intake::Intake(Tracker::Hooks hooks, std::uint64_t first_id)
    : table_(MAX_FLOWS, ids_of(IdRange::live_sources) + first_id),
      tracker_(table_, Ledger(), journal_, with_own(std::move(hooks))) {
    pump();
}

void Intake::configure(const AccountingSettings &settings) {
    tracker_.set_policy(settings.policy);
    table_.set_mode(settings.policy.mode);
    table_.set_limit(settings.max_flows);
    table_.set_ports(settings.ports);
    duplicate_window_ = settings.policy.duplicate_window;
    name_mirrors();
}

void Intake::name_mirrors() {
    std::vector<std::uint32_t> indexes;
    for (const Entry &entry : entries_)
        if (entry.request.vantage != Vantage::direct)
            indexes.push_back(entry.index);
    table_.set_mirrors(indexes, duplicate_window_);
}

Tracker::Hooks Intake::with_own(Tracker::Hooks hooks) {
    hooks.name_interface = [this](std::uint32_t index) { return name_of(index); };
    hooks.add_counts = [this](Statistics &statistics) { statistics.source_drops = drops_; };
    hooks.reset_counts = [this] {
        if (drops_)
            drops_ = 0;
    };
    return hooks;
}

InterfaceName Intake::name_of(std::uint32_t index) const {
    if (index >= first_source_index)
        return name_in_sessions(known_.at(index - first_source_index));
    auto [known, is_new] = interface_names_.try_emplace(index, numbered_interface(index));
    if (std::array<char, IF_NAMESIZE> name{}; is_new && ::if_indextoname(index, name.data()) != nullptr)
        known->second = InterfaceName(name.data());
    return known->second;
}

const Intake::Entry *Intake::find(const std::string &name) const {
    const auto found = std::ranges::find(entries_, name, [](const Entry &entry) { return entry.request.name; });
    return found != entries_.end() ? &*found : nullptr;
}

Intake::Entry &Intake::add(const SourceRequest &request) {
    close(request.name);
    const auto place =
        static_cast<std::uint32_t>(std::ranges::find(known_, request.name, &SourceRequest::name) - known_.begin());
    (place < known_.size() ? known_[place] : known_.emplace_back()) = request;
    Entry &entry = entries_.emplace_back(Entry{request, first_source_index + place});
    name_mirrors();
    return entry;
}

const Intake::Entry &Intake::open(const SourceRequest &request) {
    const Entry *old = find(request.name);
    if (old != nullptr && !old->progress.is_closed) {
        require_same_vantage(request.name, old->request.vantage, request.vantage);
        if (request.duration)
            throw Error(
                fmt::format("{0} is attached; to give it a duration, first run rocectl detach {0}", request.name));
        return *old;
    }
    if (old == nullptr && entries_.size() >= most_sources)
        throw Error(fmt::format("cannot open {}: the limit is {} sources", request.name, most_sources));

    std::unique_ptr<FrameSource> source = open_source(request);
    Entry &entry = add(request);
    entry.note = source->note();
    entry.tap = std::make_unique<Tap>(std::move(source), request.duration);
    collect(entry);
    return entry;
}

void Intake::add_failed(const SourceRequest &request, const std::string &failure) {
    add(request).progress = {0, std::nullopt, true, failure};
}

void Intake::close(const std::string &name) {
    const auto entry = std::ranges::find(entries_, name, [](const Entry &listed) { return listed.request.name; });
    if (entry == entries_.end())
        return;
    if (entry->tap)
        entry->tap->stop();
    for (Entry &each : entries_)
        collect(each);
    account_until(Nanos::max());
    entries_.erase(entry);
    name_mirrors();
}

void Intake::collect(Entry &entry) {
    if (!entry.tap)
        return;
    const std::uint64_t before = entry.progress.drops.value_or(0);
    entry.progress = entry.tap->take(entry.waiting);
    if (entry.progress.drops)
        drops_ = drops_.value_or(0) + *entry.progress.drops - before;
}

// In the order of their times, since a request and its response may come through different sources.
void Intake::account_until(Nanos horizon) {
    for (;;) {
        Entry *first = nullptr;
        Nanos time = horizon;
        for (Entry &entry : entries_) {
            if (!entry.waiting.empty() && entry.waiting.front().time_of(entry.position) < time) {
                first = &entry;
                time = entry.waiting.front().time_of(entry.position);
            }
        }
        if (first == nullptr)
            break;

        native_frame frame = first->waiting.front().frame(first->position);
        if (point_ifindex(frame.point) == 0)
            frame.point |= make_point(first->index, 0);
        table_.set_time(time);
        table_.observe(frame);
        if (++first->position == first->waiting.front().size()) {
            first->waiting.pop_front();
            first->position = 0;
        }
    }
    table_.set_time(monotonic_now());
}

std::vector<std::string> Intake::pump() {
    journal_.set_wall_offset(wall_offset_after(journal_.wall_offset()));
    const Nanos horizon = entries_.size() > 1 ? monotonic_now() - merging_delay : Nanos::max();
    std::vector<std::string> over;
    for (Entry &entry : entries_) {
        collect(entry);
        if (entry.progress.is_closed && entry.progress.failure.empty())
            over.push_back(entry.request.name);
    }
    account_until(horizon);
    for (const std::string &name : over)
        close(name);
    return over;
}

std::string label_of(const Intake::Entry &entry) {
    const Tap::Progress &progress = entry.progress;
    return fmt::format("{} ({})", entry.request.name,
                       progress.is_closed ? "failed"
                       : progress.drops   ? fmt::format("{} dropped", *progress.drops)
                                          : "drops unknown");
}

std::string warning_about(const Intake::Entry &entry) {
    const Tap::Progress &progress = entry.progress;
    if (progress.is_closed)
        return fmt::format("{} has failed: {}", entry.request.name, progress.failure);
    if (progress.drops.value_or(0) != 0)
        return fmt::format("{} has dropped {} frames, so its counts are low and its PSN gaps are not the network's",
                           entry.request.name, *progress.drops);
    return warning_about_source(entry.request.name);
}

} // namespace rocetop
