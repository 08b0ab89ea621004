#pragma once

#include "roced/daemon.hpp"

namespace rocetop {

DaemonReadings readings_of(const Daemon &daemon);

} // namespace rocetop
