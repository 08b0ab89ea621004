#include "base/error.hpp"

#include "base/text.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <system_error>

namespace rocetop {

SystemError::SystemError(std::string_view what, int code, std::string_view next_step)
    : Error(fmt::format("{}: {}{}{}", what, std::generic_category().message(code), next_step.empty() ? "" : "; ",
                        next_step)),
      code_(code) {}

int run_main(std::string_view program, const std::function<int()> &body) {
    try {
        const int status = body();
        check(std::fflush(stdout), "cannot write to standard output");
        return status;
    } catch (const std::exception &error) {
        const bool exhausted = dynamic_cast<const std::bad_alloc *>(&error) != nullptr;
        fmt::print(stderr, "{}: {}\n", program, exhausted ? "out of memory" : printable(error.what()));
        return dynamic_cast<const UsageError *>(&error) != nullptr ? 2 : 1;
    }
}

} // namespace rocetop
