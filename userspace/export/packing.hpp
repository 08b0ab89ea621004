// Leaves out the zero bytes of a plain struct, which are most of a record.
//
// For each eight words there is a byte that says which are not zero. Each of those follows as a byte that says which
// of its bytes are not zero, and then those bytes.
#pragma once

#include <cstddef>
#include <span>

namespace rocetop {

// The room that pack() needs for `size` bytes.
constexpr std::size_t most_packed(std::size_t size) {
    return size + size / 8 + size / 64 + 2;
}

// The size of `plain` must be a multiple of 8. Gives the part of `room` that was used.
std::span<std::byte> pack(std::span<const std::byte> plain, std::span<std::byte> room);
// `packed` must be what pack() made of as many bytes as `plain` has.
void unpack(const std::byte *packed, std::span<std::byte> plain);

} // namespace rocetop
