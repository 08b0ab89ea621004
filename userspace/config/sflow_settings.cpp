#include "base/error.hpp"
#include "config/setting_tables.hpp"

#include <algorithm>
#include <sstream>

namespace rocetop {
namespace {

constexpr std::size_t most_agents = 1024;

std::optional<Prefix> prefix_in(std::string_view text) try { return Prefix::parse(text); } catch (const UsageError &) {
    return std::nullopt;
}

bool parse_sflow_listen(Settings &settings, std::string_view text) {
    settings.sflow_listen.reset();
    const std::size_t colon = text.rfind(':');
    if (colon == std::string_view::npos)
        return lower_case(text) == "none";
    const std::string_view host = text.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    const auto prefix = prefix_in(bracketed ? host.substr(1, host.size() - 2) : host);
    const std::uint64_t port = parse_number(text.substr(colon + 1)).value_or(0);
    if (!prefix || host.find_first_of(bracketed ? "/" : "/:") != std::string_view::npos || port == 0 ||
        port > UINT16_MAX)
        return false;
    settings.sflow_listen = {prefix->address, static_cast<std::uint16_t>(port)};
    return true;
}

SettingValue sflow_listen_text(const Settings &settings) {
    return settings.sflow_listen ? settings.sflow_listen->text() : "none";
}

bool parse_sflow_agents(Settings &settings, std::string_view text) {
    settings.sflow_agents.clear();
    std::string list(lower_case(text) == "none" ? "" : text);
    std::ranges::replace(list, ',', ' ');
    std::istringstream words(list);
    for (std::string word; words >> word;) {
        const auto prefix = prefix_in(word);
        if (!prefix || settings.sflow_agents.size() == most_agents)
            return false;
        settings.sflow_agents.push_back(*prefix);
    }
    return true;
}

SettingValue sflow_agents_text(const Settings &settings) {
    std::string text;
    for (const Prefix &agents : settings.sflow_agents)
        text.append(text.empty() ? "" : " ").append(agents.text());
    return text.empty() ? "none" : text;
}

} // namespace

std::span<const Setting> sflow_settings() {
    static constexpr auto table = std::to_array<Setting>({
        {"sflow-listen", "IP:PORT, [IPv6]:PORT, or none", parse_sflow_listen, sflow_listen_text},
        {"sflow-agents", "none, or up to 1024 of IP[/LEN]", parse_sflow_agents, sflow_agents_text},
    });
    return table;
}

} // namespace rocetop
