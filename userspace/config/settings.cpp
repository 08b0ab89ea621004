#include "config/settings.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/sflow_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <sstream>

namespace rocetop {
namespace {

constexpr std::uint64_t least_flows = 16;
constexpr std::size_t longest_filter_name = 63;

template <typename Target>
bool parse_in_range(Target &target, std::string_view text, std::uint64_t least, std::uint64_t most) {
    const auto value = parse_number(text);
    if (!value || *value < least || *value > most)
        return false;
    target = static_cast<Target>(*value);
    return true;
}

bool parse_period(std::chrono::seconds &period, std::string_view text) {
    return parse_in_range(period, text, 5, 500);
}

template <typename Target>
bool parse_word(Target &target, std::string_view text, const std::map<std::string, Target> &words) {
    const auto found = words.find(lower_case(text));
    if (found != words.end())
        target = found->second;
    return found != words.end();
}

bool parse_switch(bool &target, std::string_view text) {
    return parse_word(target, text, {{"on", true}, {"true", true}, {"off", false}, {"false", false}});
}

bool parse_host_port(std::optional<HostPort> &target, std::string_view text) {
    target = HostPort::parse(text);
    return target || lower_case(text) == "none";
}

bool is_filter_name(std::string_view name) {
    const auto plain = [](unsigned char c) { return std::isgraph(c) != 0 && c != '"' && c != '\'' && c != '\\'; };
    return !name.empty() && name.size() <= longest_filter_name &&
           std::isalpha(static_cast<unsigned char>(name[0])) != 0 && std::ranges::all_of(name, plain);
}

// [NAME=]IP[/LEN],IP[/LEN]
std::optional<EncryptedPeers> parse_peers(std::string_view text) {
    const std::size_t equals = text.find('=');
    const std::string name(equals != std::string_view::npos ? text.substr(0, equals) : "");
    text.remove_prefix(equals + 1);
    const std::size_t comma = text.find(',');
    if (comma == std::string_view::npos || (equals != std::string_view::npos && !is_filter_name(name)))
        return std::nullopt;
    return EncryptedPeers{Prefix::parse(text.substr(0, comma)), Prefix::parse(text.substr(comma + 1)), true, name};
}

bool parse_encrypted_peers(Settings &settings, std::string_view text) {
    settings.encrypted_peers.clear();
    std::istringstream words(std::string(lower_case(text) == "none" ? "" : text));
    for (std::string word; words >> word;) {
        const auto peers = parse_peers(word);
        if (!peers)
            return false;
        settings.encrypted_peers.push_back(*peers);
    }
    return settings.encrypted_peers.size() <= FILTER_RULES;
}

SettingValue encrypted_peers_text(const Settings &settings) {
    std::string text;
    for (const EncryptedPeers &peers : settings.encrypted_peers)
        text += fmt::format("{}{}{}{},{}", text.empty() ? "" : " ", peers.name, peers.name.empty() ? "" : "=",
                            peers.one.text(), peers.other.text());
    return text.empty() ? "none" : text;
}

bool parse_iwarp_ports(Settings &settings, std::string_view text) {
    constexpr std::size_t most_ports = 64;
    std::string list(lower_case(text) == "none" ? "" : text);
    std::ranges::replace(list, ',', ' ');
    settings.iwarp_ports.clear();
    std::istringstream words(list);
    for (std::string word; words >> word;)
        if (!parse_in_range(settings.iwarp_ports.emplace_back(), word, 1, UINT16_MAX))
            return false;
    return settings.iwarp_ports.size() <= most_ports;
}

SettingValue text_or_none(const std::string &text) {
    return text.empty() ? "none" : text;
}

using S = const Settings &;

constexpr auto settings_table = std::to_array<Setting>({
    {"mode", "bidir or single",
     [](Settings &s, std::string_view text) {
         return parse_word(s.policy.mode, text, {{"bidir", Mode::bidir}, {"single", Mode::single}});
     },
     [](S s) -> SettingValue { return std::string(s.policy.mode == Mode::single ? "single" : "bidir"); }},
    {"inactive-timeout", "5 to 500 seconds",
     [](Settings &s, std::string_view text) { return parse_period(s.policy.inactive_timeout, text); },
     [](S s) -> SettingValue { return s.policy.inactive_timeout.count(); }},
    {"report-interval", "5 to 500 seconds",
     [](Settings &s, std::string_view text) { return parse_period(s.policy.report_interval, text); },
     [](S s) -> SettingValue { return s.policy.report_interval.count(); }},
    {"loss-analysis", "on or off",
     [](Settings &s, std::string_view text) { return parse_switch(s.policy.loss_analysis, text); },
     [](S s) -> SettingValue { return s.policy.loss_analysis; }},
    {"duplicate-window", "0 to 1000000 microseconds",
     [](Settings &s, std::string_view text) { return parse_in_range(s.policy.duplicate_window, text, 0, 1'000'000); },
     [](S s) -> SettingValue { return s.policy.duplicate_window.count(); }},
    {"filter", "all, or the name of a filter",
     [](Settings &s, std::string_view text) {
         s.filter = lower_case(text);
         return is_filter_name(text);
     },
     [](S s) -> SettingValue { return s.filter; }},
    {"max-flows", "16 to 2097152",
     [](Settings &s, std::string_view text) { return parse_in_range(s.max_flows, text, least_flows, MAX_FLOWS); },
     [](S s) -> SettingValue { return std::int64_t{s.max_flows}; }},
    {"report-file", "an absolute path, - for standard output, or none",
     [](Settings &s, std::string_view text) {
         s.report_file = lower_case(text) == "none" ? "" : text;
         return s.report_file.empty() || text == "-" ||
                (text.starts_with('/') && text.size() < PATH_MAX && printable(text) == text);
     },
     [](S s) -> SettingValue { return s.report_file.empty() ? "none" : s.report_file; }},
    {"history", "on or off", [](Settings &s, std::string_view text) { return parse_switch(s.history.enabled, text); },
     [](S s) -> SettingValue { return s.history.enabled; }},
    {"history-age", "5s to 3650d, with a unit: s, m, h, d or w",
     [](Settings &s, std::string_view text) {
         s.history.age = parse_duration(lower_case(text)).value_or(std::chrono::seconds(0));
         return s.history.age >= std::chrono::seconds(5) && s.history.age <= std::chrono::days(3650);
     },
     [](S s) -> SettingValue { return duration_text(s.history.age); }},
    {"history-size", "16 to 1048576 MiB",
     [](Settings &s, std::string_view text) { return parse_in_range(s.history.mebibytes, text, 16, 1 << 20); },
     [](S s) -> SettingValue { return std::int64_t{s.history.mebibytes}; }},
    {"clickhouse-url", "http[s]://HOST[:PORT][/PATH], or none",
     [](Settings &s, std::string_view text) {
         s.clickhouse.url = parse_clickhouse_url(text);
         return true;
     },
     [](S s) { return text_or_none(s.clickhouse.url); }},
    {"clickhouse-database", "up to 64 letters, digits and underscores",
     [](Settings &s, std::string_view text) { return is_clickhouse_name(s.clickhouse.database = text); },
     [](S s) -> SettingValue { return s.clickhouse.database; }},
    {"clickhouse-credentials-file", "an absolute path, or none",
     [](Settings &s, std::string_view text) {
         s.clickhouse.credentials_file = parse_clickhouse_file("clickhouse-credentials-file", text);
         return true;
     },
     [](S s) { return text_or_none(s.clickhouse.credentials_file); }},
    {"clickhouse-ca-file", "an absolute path, or none",
     [](Settings &s, std::string_view text) {
         s.clickhouse.ca_file = parse_clickhouse_file("clickhouse-ca-file", text);
         return true;
     },
     [](S s) { return text_or_none(s.clickhouse.ca_file); }},
    {"clickhouse-interval", "1 to 3600 seconds",
     [](Settings &s, std::string_view text) { return parse_in_range(s.clickhouse.interval, text, 1, 3600); },
     [](S s) -> SettingValue { return s.clickhouse.interval.count(); }},
    {"encrypted-peers", "none, or up to 64 of [NAME=]IP[/LEN],IP[/LEN]", parse_encrypted_peers, encrypted_peers_text},
    {"iwarp-ports", "none, or up to 64 TCP ports with commas between", parse_iwarp_ports,
     [](S s)
         -> SettingValue { return s.iwarp_ports.empty() ? "none" : fmt::to_string(fmt::join(s.iwarp_ports, ",")); }},
    {"sflow-listen", "IP:PORT, [IPv6]:PORT, or none", parse_sflow_listen, sflow_listen_text},
    {"sflow-agents", "none, or up to 1024 of IP[/LEN]", parse_sflow_agents, sflow_agents_text},
    {"ipfix-collector", "HOST:PORT, [IPV6]:PORT or none",
     [](Settings &s, std::string_view text) { return parse_host_port(s.ipfix.collector, text); },
     [](S s) -> SettingValue { return s.ipfix.collector ? s.ipfix.collector->text() : "none"; }},
    {"ipfix-transport", "udp or tcp",
     [](Settings &s, std::string_view text) {
         return parse_word(s.ipfix.over_tcp, text, {{"udp", false}, {"tcp", true}});
     },
     [](S s) -> SettingValue { return std::string(s.ipfix.over_tcp ? "tcp" : "udp"); }},
    {"ipfix-enterprise", "1 to 4294967295, but not 29305",
     [](Settings &s, std::string_view text) {
         constexpr std::uint32_t reverse_direction = 29305; // RFC 5103 gives its elements other meanings
         return parse_in_range(s.ipfix.enterprise, text, 1, UINT32_MAX) && s.ipfix.enterprise != reverse_direction;
     },
     [](S s) -> SettingValue { return std::int64_t{s.ipfix.enterprise}; }},
    {"ipfix-template-refresh", "1 to 3600 seconds",
     [](Settings &s, std::string_view text) { return parse_in_range(s.ipfix.template_refresh, text, 1, 3600); },
     [](S s) -> SettingValue { return s.ipfix.template_refresh.count(); }},
    {"metrics-listen", "HOST:PORT, [IPV6]:PORT or none",
     [](Settings &s, std::string_view text) { return parse_host_port(s.metrics.listen, text); },
     [](S s) -> SettingValue { return s.metrics.listen ? s.metrics.listen->text() : "none"; }},
    {"metrics-max-links", "0 to 8192",
     [](Settings &s, std::string_view text) { return parse_in_range(s.metrics.max_links, text, 0, 8192); },
     [](S s) -> SettingValue { return std::int64_t{s.metrics.max_links}; }},
    {"metrics-qp-labels", "on or off",
     [](Settings &s, std::string_view text) { return parse_switch(s.metrics.qp_labels, text); },
     [](S s) -> SettingValue { return s.metrics.qp_labels; }},
});

} // namespace

std::span<const FilterRule> Settings::rules() const {
    return filter == all_traffic ? std::span<const FilterRule>() : filters.at(filter);
}

void Setting::set(Settings &settings, std::string_view text) const {
    if (!parse(settings, trimmed(text)))
        throw UsageError(fmt::format("{} must be {}, not '{:.80}'", key, allowed, text));
}

std::span<const Setting> all_settings() {
    return settings_table;
}

std::string normal_key(std::string_view key) {
    std::string normal = lower_case(trimmed(key));
    std::ranges::replace(normal, '_', '-');
    return normal;
}

const Setting &find_setting(std::string_view key) {
    const std::string wanted = normal_key(key);
    std::string known;
    for (const Setting &setting : settings_table) {
        if (setting.key == wanted)
            return setting;
        known += fmt::format("{}{}", known.empty() ? "" : ", ", setting.key);
    }
    throw UsageError(fmt::format("there is no setting '{:.80}'; the settings are {}", key, known));
}

std::string filter_name(std::string_view name) {
    if (!is_filter_name(name) || lower_case(name) == all_traffic)
        throw UsageError(fmt::format("'{:.80}' cannot name a filter: use 1 to {} ASCII characters, beginning with a "
                                     "letter, with no space, quote or backslash, and not 'all'",
                                     name, longest_filter_name));
    return lower_case(name);
}

void set_rule_field(FilterRule &rule, std::string_view field, std::string_view text) {
    const std::string key = normal_key(field);
    const auto parse_id = [&](auto &id, std::uint64_t least, std::uint64_t most) {
        if (!parse_in_range(id.emplace(), trimmed(text), least, most))
            throw UsageError(fmt::format("{} must be {} to {}, not '{:.80}'", key, least, most, text));
    };
    const auto parse_prefix = [&](Prefix &prefix, const Prefix &other_end) {
        try {
            prefix = Prefix::parse(text);
        } catch (const UsageError &error) {
            throw UsageError(fmt::format("{}: {}", key, error.what()));
        }
        if (prefix.length != 0 && other_end.length != 0 && prefix.address.is_ipv4() != other_end.address.is_ipv4())
            throw UsageError("no packet goes between IPv4 and IPv6; give source and destination a rule each");
    };
    if (key == "source")
        parse_prefix(rule.source, rule.destination);
    else if (key == "destination")
        parse_prefix(rule.destination, rule.source);
    else if (key == "vlan")
        parse_id(rule.vlan, 1, 4094);
    else if (key == "vni")
        parse_id(rule.vni, 0, 0xffffff);
    else if (std::ranges::count(settings_table, key, &Setting::key) != 0)
        throw UsageError(fmt::format("{} is a setting, and must stand above the first [[filters.NAME]]", key));
    else
        throw UsageError(fmt::format("a rule has source, destination, vlan and vni, but no '{:.80}'", field));
}

} // namespace rocetop
