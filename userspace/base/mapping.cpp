#include "base/mapping.hpp"

#include "base/error.hpp"

#include <fcntl.h>
#include <linux/mman.h> // an old glibc lacks MADV_POPULATE_WRITE
#include <sys/mman.h>

#include <algorithm>

namespace rocetop {
namespace {

void *mapped(void *address, std::size_t size) {
    if (address == MAP_FAILED)
        throw SystemError("cannot map " + std::to_string(size) + " bytes of memory");
    return address;
}

} // namespace

Mapping Mapping::anonymous(std::size_t size) {
    Mapping mapping;
    mapping.grow(size);
    return mapping;
}

Mapping Mapping::of_zeros(std::size_t size) {
    Mapping mapping;
    mapping.address_ = mapped(::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
    mapping.size_ = size;
    return mapping;
}

Mapping Mapping::of_map(int fd, std::size_t size) {
    Mapping mapping;
    mapping.address_ = mapped(::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0), size);
    mapping.size_ = size;
    return mapping;
}

Mapping Mapping::of_file(const std::filesystem::path &path, std::size_t size) {
    Mapping mapping;
    mapping.path_ = path;
    mapping.file_ = Fd(check(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "cannot open " + path.string()));
    mapping.grow(std::max<std::size_t>(size, std::filesystem::file_size(path)));
    return mapping;
}

Mapping::~Mapping() {
    if (address_ != nullptr)
        ::munmap(address_, size_);
}

void Mapping::grow(std::size_t size) {
    if (size <= size_)
        return;
    if (const int failure =
            file_ ? ::posix_fallocate(file_.get(), static_cast<off_t>(size_), static_cast<off_t>(size - size_)) : 0)
        throw SystemError("cannot extend " + path_.string(), failure, "free some space there");
    const int kind = file_ ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    address_ = mapped(address_ != nullptr ? ::mremap(address_, size_, size, MREMAP_MAYMOVE)
                                          : ::mmap(nullptr, size, PROT_READ | PROT_WRITE, kind, file_.get(), 0),
                      size);
    if (const std::size_t from = size_ - size_ % ::getpagesize(); file_) // one call, and not a fault for each page
        ::madvise(static_cast<char *>(address_) + from, size - from, MADV_POPULATE_WRITE);
    size_ = size;
}

void Mapping::shrink(std::size_t size) {
    if (size >= size_)
        return;
    address_ = mapped(::mremap(address_, size_, size, 0), size);
    size_ = size;
    if (file_)
        check(::ftruncate(file_.get(), static_cast<off_t>(size)), "cannot shorten " + path_.string());
}

void Mapping::blank(std::size_t offset, std::size_t size) { // NOLINT(readability-make-member-function-const)
    check(::madvise(as<char>() + offset, size, MADV_DONTNEED), "cannot give memory back");
}

void Mapping::lay_over(std::size_t offset, std::size_t size,
                       int map) { // NOLINT(readability-make-member-function-const)
    mapped(map >= 0 ? ::mmap(as<char>() + offset, size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED | MAP_POPULATE,
                             map, 0)
                    : ::mmap(as<char>() + offset, size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
           size);
}

void Mapping::swap(Mapping &other) noexcept {
    std::swap(address_, other.address_);
    std::swap(size_, other.size_);
    std::swap(file_, other.file_);
    std::swap(path_, other.path_);
}

} // namespace rocetop
