#pragma once

#include "metrics/families.hpp"
#include "metrics/readings.hpp"

namespace rocetop {

void collect_readings(Families &families, const DaemonReadings &readings);

} // namespace rocetop
