// The one error convention: throw an Error that names the operation, the object, the cause and, where there is one,
// the next step. main() prints it.
#pragma once

#include <cerrno>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace rocetop {

class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// The caller asked for something that makes no sense. Exit code 2.
class UsageError : public Error {
public:
    using Error::Error;
};

// A failed system call. `what` reads like "cannot open FILE".
class SystemError : public Error {
public:
    explicit SystemError(std::string_view what, int code = errno, std::string_view next_step = {});
    int code() const { return code_; }

private:
    int code_;
};

// Gives `result` back, or throws with errno if it is negative.
template <typename Result>
Result check(Result result, std::string_view what) {
    if (result < 0)
        throw SystemError(what);
    return result;
}

// Runs a program's body, and turns an exception into one line on standard error and an exit code.
int run_main(std::string_view program, const std::function<int()> &body);

} // namespace rocetop
