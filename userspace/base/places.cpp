#include "base/places.hpp"

#include <cstdlib>

namespace rocetop {
namespace {

std::filesystem::path place(const char *variable, const char *usual) {
    const char *moved = std::getenv(variable);
    return std::filesystem::absolute(moved != nullptr && *moved != '\0' ? moved : usual);
}

} // namespace

Places Places::from_environment() {
    return {place("ROCETOP_CONFIG_DIR", "/etc/rocetop"), place("ROCETOP_RUN_DIR", "/run/rocetop"),
            place("ROCETOP_PIN_DIR", "/sys/fs/bpf/rocetop"), place("ROCETOP_STATE_DIR", "/var/lib/rocetop")};
}

} // namespace rocetop
