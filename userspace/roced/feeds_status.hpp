#pragma once

#include "roced/feeds.hpp"

#include <nlohmann/json_fwd.hpp>

namespace rocetop {

// With the names that an interface has, and its counts.
nlohmann::json status_of(const Intake::Entry &entry);

// Adds "sources", "sflow" and warnings to what `rocectl status` shows.
void add_status_of_feeds(nlohmann::json &status, const Feeds &feeds, const Settings &settings);

} // namespace rocetop
