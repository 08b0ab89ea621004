// A picture made of character cells. Everything is drawn on one, which then goes to the terminal or to a pipe.
#pragma once

#include "analyse/findings/finding.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rocetop {

// What text means. The terminal chooses the colours.
enum class Style : std::uint8_t {
    plain,
    dim,
    strong,
    title,
    forward,  // S2D
    backward, // D2S
    good,
    notice,
    warning,
    critical,
    bar,    // column headings and the key bar
    chosen, // the sort column, the open tab, a key
    alert,
};
constexpr std::size_t style_count = static_cast<std::size_t>(Style::alert) + 1;

Style style_of(Severity severity);
Style style_of_way(std::size_t way);

struct Cell {
    char32_t glyph = U' ';
    Style style = Style::plain;
    bool selected = false;
};

using Cells = std::vector<Cell>;

// In cells, of which each character takes one.
int width_of(std::string_view text);
// With an ellipsis for its start if it is wider, since addresses differ most at their ends.
std::string shortened(const std::string &text, int width);
// The nearest in ASCII.
char ascii_for(char32_t glyph);

// Writes along one line. What does not fit is cut off, with an ellipsis.
class Pen {
public:
    explicit Pen(Cells &cells) : cells_(cells.data()), end_(static_cast<int>(cells.size())) {}

    Pen &put(std::string_view text, Style style = Style::plain);
    // Padded to `width`.
    Pen &left(std::string_view text, int width, Style style = Style::plain);
    Pen &right(std::string_view text, int width, Style style = Style::plain);
    Pen &repeat(char32_t glyph, int count, Style style = Style::plain);
    Pen &fill(char32_t glyph, Style style) { return repeat(glyph, room(), style); }
    // At the right edge, if all of it fits. Later text stops short of it.
    Pen &at_end(std::string_view text, Style style = Style::plain);
    void select();

    int room() const { return end_ - position_; }

private:
    Cell *cells_;
    int position_ = 0;
    int end_;
};

class Canvas {
public:
    explicit Canvas(int width) : width_(std::max(width, 0)) {}

    int width() const { return width_; }
    int height() const { return static_cast<int>(lines_.size()); }
    const std::vector<Cells> &lines() const { return lines_; }

    // Adds a line at the bottom.
    Pen line() { return Pen(lines_.emplace_back(width_)); }
    void paragraph(std::string_view words, int indent, Style style = Style::plain);
    // Grows downwards if need be.
    void paste(const Canvas &other, int x, int y);
    void append(const Canvas &other) { paste(other, 0, height()); }
    // Keeps `count` lines from `first`, with blank ones for any that are missing.
    void crop(int first, int count);

    std::string text(bool ascii) const;

private:
    int width_;
    std::vector<Cells> lines_;
};

// The next of 1, 2, 5, 10 and so on that no value exceeds, so that a graph's scale seldom changes.
double round_ceiling(std::span<const float> values);

// A bar for each value, the last at the right edge. A value above 0 always shows, and NaN is blank.
Canvas bar_graph(std::span<const float> values, double ceiling, int width, int height, Style style);

// The latest rates that fit, with their scale to the right.
Canvas rate_graph(std::span<const float> bytes_per_s, int width, int height, Style style);

// At most four: 0, 0.5, 999, 1.2k, 34M.
std::string short_amount(double amount);
// At most five: 0.8µs, 25µs, 1.2ms, 12s.
std::string short_time(double microseconds);
// Three digits and a unit: 1.21 GB/s.
std::string with_unit(double amount, std::string_view unit);

} // namespace rocetop
