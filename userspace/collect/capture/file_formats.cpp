#include "collect/capture/file_formats.hpp"

#include "base/error.hpp"
#include "base/fixed_text.hpp"
#include "collect/capture/erf.hpp"
#include <algorithm>
#include <cmath>
#include <cstring>
#include <fmt/core.h>
#include <pcap/dlt.h>

namespace rocetop {
namespace {

using namespace std::chrono_literals;

// The year 2116. Later stamps are damage, and would overflow nanoseconds.
constexpr std::uint64_t latest_second = 4'600'000'000;
constexpr std::uint32_t largest_packet = 1 << 20;
constexpr std::uint32_t largest_block = 16 << 20;

// Numbers in the byte order of the file's writer.
struct Fields {
    Octets bytes;
    bool swapped;

    std::uint32_t word(std::size_t offset) const {
        std::uint32_t value = 0;
        std::memcpy(&value, &bytes[offset], sizeof(value));
        return swapped ? __builtin_bswap32(value) : value;
    }
    std::uint16_t half(std::size_t offset) const {
        std::uint16_t value = 0;
        std::memcpy(&value, &bytes[offset], sizeof(value));
        return swapped ? __builtin_bswap16(value) : value;
    }
    std::uint64_t double_word(std::size_t offset) const {
        std::uint64_t value = 0;
        std::memcpy(&value, &bytes[offset], sizeof(value));
        return swapped ? __builtin_bswap64(value) : value;
    }
};

// Raw IP is the one link type of ours that files number otherwise than libpcap does.
int dlt_of(std::uint32_t number) {
    constexpr std::uint32_t raw_ip = 101;
    return number == raw_ip ? DLT_RAW : static_cast<int>(number);
}

// draft-ietf-opsawg-pcap.
class Pcap final : public FileFormat {
public:
    static constexpr std::size_t header_size = 24;
    static constexpr std::uint32_t in_microseconds = 0xa1b2c3d4;
    static constexpr std::uint32_t in_nanoseconds = 0xa1b23c4d;
    static constexpr std::uint32_t with_long_records = 0xa1b2cd34;

    // The upper half of the link type's word is about the FCS.
    Pcap(ByteStream &stream, const Fields &header)
        : stream_(stream), swapped_(header.swapped), unit_(header.word(0) == in_nanoseconds ? 1ns : 1us),
          record_size_(header.word(0) == with_long_records ? 24 : 16), link_type_(dlt_of(header.word(20) & 0xffff)) {
        stream_.skip(header_size);
    }

    bool next(FileRecord &record) override {
        const Fields header = {stream_.peek(record_size_), swapped_};
        if (header.bytes.size() < record_size_)
            return false;
        const Nanos time = std::chrono::seconds(header.word(0)) + header.word(4) * unit_;
        const std::uint32_t size = header.word(8);
        if (size > largest_packet)
            throw Error(fmt::format("a packet claims {} bytes", size));
        const Octets whole = stream_.peek(record_size_ + size);
        if (whole.size() < record_size_ + size)
            return false;
        stream_.skip(whole.size());
        record = {time, whole.subspan(record_size_), link_type_};
        return true;
    }

    std::vector<int> link_types() const override { return {link_type_}; }

private:
    ByteStream &stream_;
    bool swapped_;
    Nanos unit_;
    std::size_t record_size_;
    int link_type_;
};

// draft-ietf-opsawg-pcapng.
class Pcapng final : public FileFormat {
public:
    static constexpr std::uint32_t section_block = 0x0a0d0d0a;
    static constexpr std::uint32_t byte_order_magic = 0x1a2b3c4d;

    explicit Pcapng(ByteStream &stream) : stream_(stream) {}

    bool next(FileRecord &record) override {
        for (;;) {
            const Octets start = stream_.peek(least_block);
            if (start.size() < least_block)
                return false;
            const std::uint32_t type = Fields{start, swapped_}.word(0);
            if (type == section_block) {
                swapped_ = Fields{start, false}.word(8) != byte_order_magic;
                interfaces_.clear();
            }
            const std::uint32_t size = Fields{start, swapped_}.word(4);
            if (size < least_block || size % 4 != 0 || size > largest_block)
                throw Error(fmt::format("a block claims {} bytes", size));
            const Fields block = {stream_.peek(size), swapped_};
            if (block.bytes.size() < size)
                return false;
            if (block.word(size - 4) != size)
                throw Error("a block's two lengths differ");
            stream_.skip(size);
            if (read_block(type, {block.bytes.subspan(8, size - least_block), swapped_}, record))
                return true;
        }
    }

    std::vector<int> link_types() const override {
        std::vector<int> types(interfaces_.size());
        std::ranges::transform(interfaces_, types.begin(), &Interface::link_type);
        return types;
    }

    std::string interface_name(std::uint32_t interface) const override {
        return interface < interfaces_.size() ? interfaces_[interface].name : "";
    }

    std::string writer() const override { return writer_; }

private:
    enum : std::uint32_t { interface_block = 1, old_packet_block = 2, simple_packet_block = 3, packet_block = 6 };
    static constexpr std::size_t least_block = 12;

    struct Interface {
        int link_type;
        std::uint32_t snap_length;
        std::uint64_t ticks_per_second = 1'000'000;
        std::uint64_t added_seconds = 0;
        std::string name = {};

        Nanos time_of(std::uint64_t ticks) const {
            const std::uint64_t seconds = std::min(ticks / ticks_per_second + added_seconds, latest_second);
            const double fraction =
                static_cast<double>(ticks % ticks_per_second) / static_cast<double>(ticks_per_second);
            return std::chrono::seconds(seconds) + Nanos(std::llround(fraction * 1e9));
        }
    };

    static void require(bool holds) {
        if (!holds)
            throw Error("a block is shorter than what it holds");
    }

    // A power of ten, or with the top bit a power of two.
    static std::uint64_t resolution_of(std::uint8_t code) {
        const unsigned exponent = code & 0x7fU;
        if (exponent > (code == exponent ? 19 : 63))
            throw Error("an interface's clock is finer than any");
        std::uint64_t ticks = 1;
        for (unsigned i = 0; i < exponent; i++)
            ticks *= code == exponent ? 10 : 2;
        return ticks;
    }

    static std::string text_of(const Fields &option) {
        return std::string(
            FixedText<64>({reinterpret_cast<const char *>(option.bytes.data()), option.bytes.size()}).text());
    }

    // Calls `visit` with the code and the value of each option from `at` on.
    template <typename Visitor>
    static void for_each_option(const Fields &body, std::size_t at, Visitor visit) {
        constexpr std::uint16_t end_of_options = 0;
        while (at + 4 <= body.bytes.size() && body.half(at) != end_of_options) {
            const std::size_t size = body.half(at + 2);
            require(at + 4 + size <= body.bytes.size());
            visit(body.half(at), Fields{body.bytes.subspan(at + 4, size), body.swapped});
            at += 4 + (size + 3) / 4 * 4;
        }
    }

    void add_interface(const Fields &body) {
        enum : std::uint16_t { name = 2, resolution = 9, time_offset = 14 };
        constexpr std::size_t most_interfaces = 65536;
        require(body.bytes.size() >= 8);
        if (interfaces_.size() == most_interfaces)
            throw Error(fmt::format("it has more than {} interfaces", most_interfaces));
        Interface added = {dlt_of(body.half(0)), body.word(4)};
        for_each_option(body, 8, [&](std::uint16_t code, const Fields &value) {
            if (code == resolution && value.bytes.size() == 1)
                added.ticks_per_second = resolution_of(value.bytes[0]);
            else if (code == time_offset && value.bytes.size() == 8)
                added.added_seconds = value.double_word(0);
            else if (code == name)
                added.name = text_of(value);
        });
        interfaces_.push_back(added);
    }

    const Interface &interface_at(std::size_t index) const {
        if (index >= interfaces_.size())
            throw Error(fmt::format("a packet is of interface {}, which the file has not described", index));
        return interfaces_[index];
    }

    // True if the block is a packet. A simple one has no time, and so gets that of the one before.
    bool read_block(std::uint32_t type, const Fields &body, FileRecord &record) {
        constexpr std::uint16_t application = 4;
        if (type == section_block)
            for_each_option(body, 16, [this](std::uint16_t code, const Fields &value) {
                if (code == application)
                    writer_ = text_of(value);
            });
        if (type == interface_block)
            add_interface(body);
        if (type == simple_packet_block) {
            require(body.bytes.size() >= 4);
            const Interface &only = interface_at(0);
            const auto size = std::min<std::size_t>(
                {body.word(0), only.snap_length != 0 ? only.snap_length : largest_block, body.bytes.size() - 4});
            record = {time_, body.bytes.subspan(4, size), only.link_type};
            return true;
        }
        if (type != packet_block && type != old_packet_block)
            return false;
        require(body.bytes.size() >= 20 && body.word(12) <= body.bytes.size() - 20);
        const std::uint32_t index = type == packet_block ? body.word(0) : body.half(0);
        const Interface &source = interface_at(index);
        time_ = source.time_of(std::uint64_t{body.word(4)} << 32 | body.word(8));
        record = {time_, body.bytes.subspan(20, body.word(12)), source.link_type, index};
        return true;
    }

    ByteStream &stream_;
    bool swapped_ = false;
    std::vector<Interface> interfaces_;
    std::string writer_;
    Nanos time_{};
};

// Nothing but records.
class Erf final : public FileFormat {
public:
    explicit Erf(ByteStream &stream) : stream_(stream) {}

    bool next(FileRecord &record) override {
        const Octets start = stream_.peek(ErfHeader::size);
        if (start.size() < ErfHeader::size)
            return false;
        const ErfHeader header(start);
        if (header.record_size < ErfHeader::size)
            throw Error(fmt::format("a record claims {} bytes", header.record_size));
        record = {header.time, stream_.peek(header.record_size), DLT_ERF};
        if (record.bytes.size() < header.record_size)
            return false;
        stream_.skip(header.record_size);
        return true;
    }

    std::vector<int> link_types() const override { return {DLT_ERF}; }

private:
    ByteStream &stream_;
};

} // namespace

std::unique_ptr<FileFormat> open_file_format(ByteStream &stream) {
    const Octets start = stream.peek(Pcap::header_size);
    if (start.size() < Pcap::header_size)
        return nullptr;
    for (const Fields fields : {Fields{start, false}, Fields{start, true}}) {
        const std::uint32_t magic = fields.word(0);
        if (magic == Pcap::in_microseconds || magic == Pcap::in_nanoseconds || magic == Pcap::with_long_records)
            return std::make_unique<Pcap>(stream, fields);
        if (magic == Pcapng::section_block && fields.word(8) == Pcapng::byte_order_magic)
            return std::make_unique<Pcapng>(stream);
    }
    return ErfHeader(start).is_plausible() ? std::make_unique<Erf>(stream) : nullptr;
}

} // namespace rocetop
