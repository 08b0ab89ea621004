#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace rocetop {

// No secret is a setting, since the configuration file and `config show` are for all to read.
struct ClickHouseSettings {
    std::string url; // empty for none
    std::string database = "rocetop";
    std::string credentials_file;
    std::string ca_file;
    std::chrono::seconds interval{10};

    bool operator==(const ClickHouseSettings &) const = default;
};

// Each gives an empty string for "none". They throw a UsageError that does not quote the text, which may hold a
// password.
std::string parse_clickhouse_url(std::string_view text);
std::string parse_clickhouse_file(std::string_view key, std::string_view text);

bool is_clickhouse_name(std::string_view text);

} // namespace rocetop
