#pragma once

#include "base/fd.hpp"

#include <rocetop/qp_event.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace rocetop {

struct QpHook {
    std::string module;
    std::string function;
    bool is_needed = false;   // its module is loaded
    std::string problem = {}; // empty if it is attached
};

// The programs of bpf/host/, and the ring by which they tell of queue pairs. They are attached for as long as this
// lasts. No module is ever loaded for them, and no call throws: hooks() says what is missing.
class QpHooks {
public:
    // Attaches to the modules that are there.
    QpHooks();
    ~QpHooks();

    // Attaches to those that have come since. Call it every second or so.
    void attach_new();
    // Leaves that to a child process, for a caller that is about to give up CAP_SYS_ADMIN, without which no module's
    // functions can be looked up. The child reads nothing but /sys. Call it before any thread starts.
    void delegate(const std::function<void()> &drop_other_privileges);

    // Readable when there are events. Negative if there will be none.
    int fd() const { return ring_.get(); }
    // One thread at a time.
    std::vector<qp_event> take_events();
    std::uint64_t dropped_events() const;
    std::vector<QpHook> hooks() const;

private:
    struct Parts;
    enum class Means : std::uint8_t { tracing, kprobes };

    int outcome(std::size_t hook) const;
    void set_outcome(std::size_t hook, int value);
    // Gives the error of loading them, or 0.
    int attach(const std::vector<std::size_t> &chosen, Means means);

    Fd ring_;
    Fd board_map_;
    int failure_ = 0; // of making the maps
    int child_ = 0;
    std::unique_ptr<Parts> parts_;
};

// An error is one line. libbpf's messages and the verifier's log, which may be thousands, need ROCETOP_BPF_LOG.
void quieten_libbpf();

} // namespace rocetop
