// Histograms are stored as text, such as "12:3 13:40": each bucket that has samples, and their number.
#pragma once

#include <array>
#include <charconv>
#include <string_view>

namespace rocetop {

template <typename Count, std::size_t size>
void parse_buckets(std::string_view words, std::array<Count, size> &counts) {
    std::size_t bucket = 0;
    for (const char *next = words.begin(); next < words.end(); next++) {
        next = std::from_chars(next, words.end(), bucket).ptr;
        if (next != words.end() && bucket < size)
            next = std::from_chars(next + 1, words.end(), counts[bucket]).ptr;
    }
}

} // namespace rocetop
