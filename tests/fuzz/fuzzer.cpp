// Usage: fuzzer TARGET CORPUS_DIRECTORY [LIBFUZZER_OPTION...]
#include "fuzz/target.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

namespace {

rocetop::fuzz::Target target;

} // namespace

// Takes the target's name off the command line, and adds its seeds to the corpus.
extern "C" int LLVMFuzzerInitialize(int *argc, char ***argv) {
    const std::span arguments(*argv, *argc);
    const std::string name = arguments[1];
    target = name == "control" ? rocetop::fuzz::control_target() : rocetop::fuzz::wire_targets().at(name);
    if (const std::filesystem::path corpus = arguments[2]; is_directory(corpus)) {
        int number = 0;
        for (const auto &seed : target.seeds())
            std::ofstream(corpus / fmt::format("seed-{}", number++)) << std::string(seed.begin(), seed.end());
    }
    arguments[1] = arguments[0];
    ++*argv;
    --*argc;
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t *data, std::size_t size) {
    target.run({data, size});
    return 0;
}
