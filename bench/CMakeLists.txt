add_bpf_skeleton(feed feed.bpf.c)
add_bpf_skeleton(reference reference.bpf.c)

add_executable(benchmark
    audit.cpp contenders.cpp feeder.cpp main.cpp peer.cpp per_packet.cpp report.cpp stream.cpp two_cpus.cpp)
target_link_libraries(benchmark PRIVATE rocetop_model feed_skeleton reference_skeleton CLI11::CLI11 Threads::Threads)
