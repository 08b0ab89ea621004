#pragma once

#include <filesystem>

namespace rocetop {

// Where the daemon keeps things. The environment can move each: ROCETOP_CONFIG_DIR, ROCETOP_RUN_DIR, ROCETOP_PIN_DIR
// and ROCETOP_STATE_DIR.
struct Places {
    std::filesystem::path config_dir;
    std::filesystem::path run_dir;
    std::filesystem::path pin_dir;
    std::filesystem::path state_dir;
    std::filesystem::path sysfs = "/sys";

    static Places from_environment();

    std::filesystem::path config_file() const { return config_dir / "rocetop.toml"; }
    std::filesystem::path socket() const { return run_dir / "roced.sock"; }
    std::filesystem::path attachment_list() const { return run_dir / "attachments.json"; }
    std::filesystem::path history() const { return state_dir / "history"; }
    std::filesystem::path source_list() const { return run_dir / "sources.json"; }
    std::filesystem::path log() const { return run_dir / "roced.log"; }
};

} // namespace rocetop
