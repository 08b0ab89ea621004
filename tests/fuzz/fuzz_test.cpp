#include "base/files.hpp"
#include "fuzz/target.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

namespace rocetop::fuzz {
namespace {

void replay(const std::string &name, const Target &target) {
    for (const Bytes &seed : target.seeds()) {
        EXPECT_GT(target.run(seed), 0) << "a seed of " << name << " does not reach its parser";
        for (std::size_t size = 0; size < seed.size(); size += 1 + seed.size() / 24)
            EXPECT_NO_THROW(target.run(Input(seed).first(size))) << name << " cut at " << size;
    }
    for (const auto &file : std::filesystem::directory_iterator(ROCETOP_FUZZ_CASES)) {
        if (!file.path().filename().string().starts_with(name + "-"))
            continue;
        const std::string bytes = read_file(file.path(), SIZE_MAX).value();
        EXPECT_NO_THROW(target.run(Bytes(bytes.begin(), bytes.end()))) << file.path();
    }
}

TEST(FuzzTargets, WireParsersTakeTheirSeedsAndCases) {
    for (const auto &[name, target] : wire_targets())
        replay(name, target);
}

TEST(FuzzTargets, ControlSocketTakesItsSeedsAndCases) {
    if (::geteuid() != 0)
        GTEST_SKIP() << "the daemon needs root";
    replay("control", control_target());
}

} // namespace
} // namespace rocetop::fuzz
