#include "support/files.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace rocetop::test {

std::filesystem::path bundled_captures() {
    return ROCETOP_CAPTURES;
}

std::filesystem::path expectation_of(std::filesystem::path capture) {
    return capture.replace_extension(".expected.json");
}

std::vector<std::filesystem::path> captures_in(const std::filesystem::path &directory) {
    std::vector<std::filesystem::path> paths;
    for (const std::filesystem::directory_entry &entry : std::filesystem::directory_iterator(directory))
        if (entry.path().extension() == ".pcap" && std::filesystem::exists(expectation_of(entry)))
            paths.push_back(entry);
    std::ranges::sort(paths);
    return paths;
}

TemporaryDirectory::TemporaryDirectory() {
    std::string name = std::filesystem::temp_directory_path() / "rocetop-test-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr)
        throw SystemError("cannot make " + name);
    path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TemporaryDirectory::write(const std::filesystem::path &name, std::string_view contents) const {
    std::filesystem::path file = path_ / name;
    std::filesystem::create_directories(file.parent_path());
    if (!(std::ofstream(file, std::ios::binary) << contents << std::flush))
        throw SystemError("cannot write " + file.string());
    return file;
}

std::string pcap_file(const std::vector<TimedFrame> &frames, std::uint32_t link_type) {
    Bytes file;
    for (const std::uint32_t word : {0xa1b23c4dU, 0x00020004U, 0U, 0U, 65535U, link_type})
        put(file, word, 4);
    for (const auto &[time, bytes] : frames) {
        put(file, time / std::chrono::seconds(1), 4);
        put(file, (time % std::chrono::seconds(1)).count(), 4);
        put(file, bytes.size(), 4);
        put(file, bytes.size(), 4);
        file.insert(file.end(), bytes.begin(), bytes.end());
    }
    return {file.begin(), file.end()};
}

} // namespace rocetop::test
