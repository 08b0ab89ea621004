#include "collect/capture/capture.hpp"

#include "base/error.hpp"
#include "collect/capture/erf.hpp"
#include "collect/capture/frame_source.hpp"
#include <algorithm>
#include <fmt/core.h>
#include <new>
#include <pcap/pcap.h>
#include <unistd.h>
#include <utility>

namespace rocetop {
namespace {

std::string name_of_input(const std::string &path) {
    if (path == "-" && ::isatty(STDIN_FILENO) != 0)
        throw Error("cannot read standard input: it is a terminal; pipe a capture into it, or name a file");
    return path == "-" ? "standard input" : path;
}

std::string why_unreadable(ByteStream &stream) {
    const bool is_empty = stream.peek(1).empty();
    if (!stream.failure().empty())
        return stream.failure();
    if (stream.is_cut_short())
        return "it is compressed, and cut short before its first packet";
    if (is_empty)
        return "it is empty; record one with tcpdump -w FILE udp port 4791";
    return "not a pcap or pcapng capture, nor one in gzip, xz or zstd; unpack it if it is an archive, or convert it "
           "with editcap -F pcap";
}

} // namespace

Capture::Capture(const std::string &path)
    : name_(name_of_input(path)), stream_(path, name_), format_(open_file_format(stream_)) {
    if (!format_)
        throw Error(fmt::format("cannot read {}: {}", name_, why_unreadable(stream_)));
    has_record_ = read_record();
    check_link_types();
}

void Capture::check_link_types() const {
    const std::vector<int> types = format_->link_types();
    const bool is_erf_of_infiniband = has_record_ && record_.link_type == DLT_ERF &&
                                      record_.bytes.size() >= ErfHeader::size &&
                                      ErfHeader(record_.bytes).is_infiniband();
    if (!is_erf_of_infiniband && (types.empty() || std::ranges::any_of(types, link_decoder)))
        return;
    if (is_erf_of_infiniband || types[0] == DLT_INFINIBAND || types[0] == DLT_IPOIB)
        throw Error(fmt::format(
            "cannot read {}: it holds native InfiniBand, which is not supported; capture RoCE on an Ethernet interface",
            name_));
    throw Error(fmt::format("cannot read {}: its link type is {}; capture Ethernet, Linux cooked or raw IP", name_,
                            pcap_datalink_val_to_description_or_dlt(types[0])));
}

bool Capture::read_record() {
    if (has_ended_)
        return false;
    try {
        if (format_->next(record_))
            return true;
        note_end();
    } catch (const Error &error) {
        damage_ = {false, fmt::format("cannot read {} past packet {}: {}; these figures cover what came before, and "
                                      "editcap -F pcap may be able to rewrite the rest",
                                      name_, frames_, error.what())};
    }
    has_ended_ = true;
    return false;
}

void Capture::note_end() {
    const bool has_rest = !stream_.peek(1).empty();
    if (!stream_.failure().empty())
        damage_ = {false, fmt::format("cannot read {} past packet {}: {}; these figures cover what came before", name_,
                                      frames_, stream_.failure())};
    else if (has_rest || stream_.is_cut_short())
        damage_ = {true, fmt::format("{} is cut short; these figures cover its first {} packets", name_, frames_)};
    else if (foreign_frames_ != 0)
        damage_ = {true, fmt::format("{} has {} packets of link types other than Ethernet and IP, which are left out",
                                     name_, foreign_frames_)};
    else if (format_->writer().starts_with("rocetop "))
        damage_ = {true, name_ + " has only the frames that rocectl packets kept, so counts are low, and its PSN gaps "
                                 "do not show where packets were lost"};
}

bool Capture::next(CapturedFrame &captured) {
    if (!std::exchange(has_record_, false) && !read_record())
        return false;
    frames_++;
    if (std::exchange(link_type_, record_.link_type) != record_.link_type)
        decode_ = link_decoder(link_type_);
    const Octets bytes = record_.bytes;
    captured.time = link_type_ == DLT_ERF && bytes.size() >= ErfHeader::size ? ErfHeader(bytes).time : record_.time;
    captured.point = record_.interface;
    foreign_frames_ += decode_ == nullptr ? 1 : 0;
    // Built in place: a copy would wait for the stores that it reads, which costs as much as parsing the frame.
    new (&captured.frame) native_frame(
        decode_ != nullptr ? decode_(bytes.data(), static_cast<std::uint32_t>(bytes.size())) : native_frame{});
    return true;
}

} // namespace rocetop
