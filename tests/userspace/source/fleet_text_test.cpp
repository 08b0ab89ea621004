#include "source/fleet/tables.hpp"

#include <gtest/gtest.h>

namespace rocetop::test {
namespace {

TEST(ClickHouseText, HasNoRawSeparatorOrQuote) {
    EXPECT_EQ(clickhouse_string("a\tb\nc\rd\\e'f"), R"('a\tb\nc\rd\\e\'f')");
}

TEST(ClickHouseText, AListThatWouldBeTooLongNarrowsNothing) {
    EXPECT_EQ(narrowed_to("host", {"'a'", "'b'"}), "host IN ('a', 'b')");
    std::set<std::string> hosts;
    for (int number = 0; number < 1500; number++)
        hosts.insert(clickhouse_string(std::to_string(number) + std::string(80, 'h')));
    EXPECT_EQ(narrowed_to("host", hosts), "");
}

} // namespace
} // namespace rocetop::test
