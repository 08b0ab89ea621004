#pragma once

#include "config/settings.hpp"

namespace rocetop {

bool parse_sflow_listen(Settings &settings, std::string_view text);
SettingValue sflow_listen_text(const Settings &settings);

bool parse_sflow_agents(Settings &settings, std::string_view text);
SettingValue sflow_agents_text(const Settings &settings);

} // namespace rocetop
