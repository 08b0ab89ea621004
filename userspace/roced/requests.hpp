// What the daemon does for each command on the control socket.
#pragma once

#include "control/server.hpp"
#include "roced/shared_daemon.hpp"

namespace rocetop {

nlohmann::json answer(SharedDaemon &daemon, const nlohmann::json &request, const Caller &caller);

} // namespace rocetop
