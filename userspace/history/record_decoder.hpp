// From a row of session_records back to a Record.
#pragma once

#include "history/database.hpp"
#include "model/session.hpp"

namespace rocetop {

// The columns that decode_record() takes, in order. The others follow from these.
const std::vector<std::string> &decoded_columns();

Record decode_record(const Prepared &row);

} // namespace rocetop
