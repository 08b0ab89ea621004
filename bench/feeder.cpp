#include "feeder.hpp"

#include "base/error.hpp"

#include <bpf/bpf.h>
#include <feed.skel.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <span>

namespace rocetop::bench {

// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyser does not know that libbpf frees the skeleton
Feeder::Feeder() : object_(feed_bpf__open_and_load(), feed_bpf__destroy) {
    if (!object_)
        throw SystemError("cannot load the feeder", errno, "run as root");
    batch_ = Mapping::of_map(bpf_map__fd(object_->maps.batch), sizeof(frame_head) * BATCH_FRAMES);
}

void Feeder::load(Program program, Stream &stream, std::uint32_t frames) {
    const bpf_map *contender = program.hook == Hook::xdp ? object_->maps.xdp_contender : object_->maps.tc_contender;
    const __u32 key = 0;
    check(bpf_map_update_elem(bpf_map__fd(contender), &key, &program.fd, BPF_ANY), "cannot chain to a contender");
    for (frame_head &head : std::span(batch_.as<frame_head>(), frames))
        stream.next(head);
    object_->bss->cursor = 0;
    hook_ = program.hook;
    frames_ = frames;
}

Nanos Feeder::run() {
    // The kernel takes a socket buffer's protocol from the frame that it is given.
    std::array<frame_head, longest_frame / HEAD_BYTES + 1> frame = {*batch_.as<frame_head>()};
    bpf_test_run_opts options{};
    options.sz = sizeof(options);
    options.data_in = frame.data();
    options.data_size_in = longest_frame;
    options.repeat = static_cast<int>(frames_);
    const int feed = bpf_program__fd(hook_ == Hook::xdp ? object_->progs.feed_xdp : object_->progs.feed_tc);

    const Nanos start = cpu_time();
    check(bpf_prog_test_run_opts(feed, &options), "cannot run the feeder");
    const Nanos spent = cpu_time() - start;
    if (object_->bss->cursor != frames_ || object_->bss->undelivered != 0)
        throw Error("the feeder did not deliver every frame");
    return spent;
}

Nanos Feeder::feed(Program program, Stream &stream, std::uint64_t frames) {
    Nanos spent{};
    for (; frames != 0; frames -= frames_) {
        load(program, stream, static_cast<std::uint32_t>(std::min<std::uint64_t>(frames, BATCH_FRAMES)));
        spent += run();
    }
    return spent;
}

int bind_to_cpu(int cpu) {
    cpu_set_t only{};
    CPU_SET(cpu, &only);
    return ::sched_setaffinity(0, sizeof(only), &only);
}

Nanos cpu_time() {
    timespec time{};
    check(::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time), "cannot read the CPU time");
    return std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec);
}

} // namespace rocetop::bench
