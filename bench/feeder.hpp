#pragma once

#include "base/mapping.hpp"
#include "base/time.hpp"
#include "stream.hpp"

#include <memory>

struct feed_bpf;

namespace rocetop::bench {

enum class Hook : std::uint8_t { xdp, tc };

struct Program {
    int fd = -1;
    Hook hook = Hook::xdp;
};

// Runs a BPF program on a stream, attached to nothing. Each thread needs its own: it holds a batch and a cursor.
class Feeder {
public:
    Feeder();

    // Readies up to BATCH_FRAMES for run(), which gives the CPU time that they took, the feeder's own included.
    void load(Program program, Stream &stream, std::uint32_t frames);
    Nanos run();

    // Both, for any number of frames.
    Nanos feed(Program program, Stream &stream, std::uint64_t frames);

private:
    std::unique_ptr<feed_bpf, void (*)(feed_bpf *)> object_;
    Mapping batch_;
    Hook hook_ = Hook::xdp;
    std::uint32_t frames_ = 0;
};

// Of the calling thread, in the kernel and outside it. Unlike the wall clock, it stands while others have the CPU.
Nanos cpu_time();
// Keeps the calling thread there. Gives what sched_setaffinity() does.
int bind_to_cpu(int cpu);

} // namespace rocetop::bench
