#pragma once

#include "view/session_columns.hpp"

#include <optional>

namespace rocetop {

// Null for RoCE.
Columns<Side> iwarp_columns();

// Makes a column null for iWARP, if it counts something that only RoCE has.
void hide_if_iwarp(Column<Side> &column);

Value on_or_off(std::optional<bool> state);

} // namespace rocetop
