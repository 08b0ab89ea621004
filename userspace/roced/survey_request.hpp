#pragma once

#include "control/server.hpp"
#include "roced/shared_daemon.hpp"

namespace rocetop {

// The daemon's end of DaemonFeed, less the overview.
nlohmann::json answer_survey(SharedDaemon &shared, const nlohmann::json &request, const Caller &caller);

} // namespace rocetop
