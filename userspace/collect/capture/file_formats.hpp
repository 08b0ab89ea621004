// pcap, pcapng and ERF files. libpcap refuses a pcapng file whose interfaces differ in link type or snap length.
#pragma once

#include "base/time.hpp"
#include "collect/capture/byte_stream.hpp"
#include <string>

namespace rocetop {

struct FileRecord {
    Nanos time{}; // since 1970
    Octets bytes; // they last until the next record is read
    int link_type = 0;
    std::uint32_t interface = 0;
};

class FileFormat {
public:
    virtual ~FileFormat() = default;

    // False when the stream has no further whole record. Throws an Error that names any damage.
    virtual bool next(FileRecord &record) = 0;
    // Of the interfaces that the file has described so far, as libpcap's DLT_ values.
    virtual std::vector<int> link_types() const = 0;
    // Empty if it has none.
    virtual std::string interface_name(std::uint32_t /*interface*/) const { return ""; }
    // The program that wrote it, if it says.
    virtual std::string writer() const { return ""; }
};

// Null if the stream starts like none of them. It must outlast the result.
std::unique_ptr<FileFormat> open_file_format(ByteStream &stream);

} // namespace rocetop
