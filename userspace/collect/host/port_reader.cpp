#include "collect/host/port_reader.hpp"

#include "base/text.hpp"
#include "collect/host/ethtool.hpp"

#include <algorithm>
#include <set>

namespace rocetop {
namespace {

constexpr std::chrono::minutes retry_after{10};

bool has_common_name(std::string_view file) {
    static const std::set<std::string_view> files = [] {
        std::set<std::string_view> all;
        for (const MetricInfo &metric : metrics())
            for (const std::string &source : metric.sources)
                std::ranges::copy(terms_of(source), std::inserter(all, all.end()));
        return all;
    }();
    return files.contains(file);
}

// ionic gives all ones for what it cannot decode.
std::optional<std::uint64_t> read_counter(const std::filesystem::path &file) {
    const auto value = parse_number(read_attribute(file));
    return value != UINT64_MAX ? value : std::nullopt;
}

// Drivers have thousands of statistics, most of them about their own queues.
bool is_about_pauses(std::string_view name) {
    return std::ranges::any_of(std::array{"pause", "pfc", "xoff", "xon"},
                               [&](const char *word) { return name.find(word) != std::string_view::npos; });
}

} // namespace

PortReader::PortReader(Sysfs sysfs, bool all, Ethtool ethtool)
    : sysfs_(std::move(sysfs)), all_(all), ethtool_(std::move(ethtool)) {
    if (!ethtool_ && sysfs_.is_live())
        ethtool_ = ethtool_statistics;
}

PortSample PortReader::sample(const PortStatus &status) {
    PortSample result{status, monotonic_now(), {}};
    const std::filesystem::path port = sysfs_.port_path(status.device.text(), status.number);
    std::vector<std::filesystem::path> folders = {port / "counters_ext", port / "counters", port / "hw_counters"};
    if (status.number == 1) // mana and mlx4 keep some for the whole device
        folders.push_back(sysfs_.device_path(status.device.text()) / "hw_counters");
    for (const std::filesystem::path &folder : folders) {
        for (const std::string &name : names_in(folder)) {
            const std::string file = folder.filename() / name;
            if (name == "lifespan" || !(all_ || has_common_name(file)) || unreadable_.contains(folder / name))
                continue;
            if (const auto value = read_counter(folder / name))
                result.counts.emplace(file, *value);
            else
                unreadable_.emplace(folder / name, result.time + retry_after);
        }
    }
    if (const auto losses = read_counter(sysfs_.interface_path(status.interface.text()) / "carrier_down_count"))
        result.counts.emplace("interface/carrier_down_count", *losses);
    if (ethtool_ && !status.interface.empty())
        for (const std::string &member : sysfs_.lowest_interfaces(std::string(status.interface.text())))
            for (const auto &[name, value] : ethtool_(member))
                if (is_about_pauses(name))
                    result.counts.emplace(std::filesystem::path("ethtool") / member / name, value);
    return result;
}

std::vector<Port> PortReader::read() {
    std::erase_if(unreadable_, [now = monotonic_now()](const auto &entry) { return entry.second <= now; });
    std::vector<PortSample> fresh;
    std::vector<Port> ports;
    for (const PortStatus &status : sysfs_.ports()) {
        const auto before = std::ranges::find_if(samples_, [&](const PortSample &old) {
            return old.status.device == status.device && old.status.number == status.number;
        });
        ports.push_back(interpret(fresh.emplace_back(sample(status)), before != samples_.end() ? &*before : nullptr));
    }
    samples_ = std::move(fresh);
    return ports;
}

std::optional<std::uint64_t> read_packets(const Sysfs &sysfs, const Port &port) {
    PortSample sample;
    for (const Metric metric : {Metric::tx_packets, Metric::rx_packets})
        for (const std::string_view file : terms_of(port.source(metric)))
            if (const auto value = read_counter(sysfs.port_path(port.status.device.text(), port.status.number) / file))
                sample.counts.emplace(file, *value);
    return interpret(sample, nullptr).packets();
}

} // namespace rocetop
