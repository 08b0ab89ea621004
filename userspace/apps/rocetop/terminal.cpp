#include "apps/rocetop/terminal.hpp"

#include "base/error.hpp"

#include <curses.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cwchar>
#include <filesystem>

namespace rocetop {
namespace {

constexpr std::array crashes = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
constexpr short usual = -1;

struct Colours {
    short foreground;
    short background = usual;
};

struct Theme {
    Colours rich; // of 256, chosen to read on dark and light backgrounds
    Colours basic;
    attr_t always = A_NORMAL;
    attr_t without_colour = A_NORMAL;
};

// In the order of Style.
const std::array<Theme, style_count> themes = {{
    {{usual}, {usual}},
    {{244}, {usual}, A_NORMAL, A_DIM},
    {{usual}, {usual}, A_BOLD},
    {{38}, {COLOR_CYAN}, A_BOLD},
    {{38}, {COLOR_CYAN}},
    {{140}, {COLOR_MAGENTA}},
    {{71}, {COLOR_GREEN}},
    {{69}, {COLOR_BLUE}},
    {{178}, {COLOR_YELLOW}, A_NORMAL, A_BOLD},
    {{203}, {COLOR_RED}, A_BOLD},
    {{252, 237}, {COLOR_BLACK, COLOR_WHITE}, A_NORMAL, A_UNDERLINE},
    {{16, 38}, {COLOR_BLACK, COLOR_CYAN}, A_NORMAL, A_REVERSE},
    {{231, 160}, {COLOR_WHITE, COLOR_RED}, A_BOLD, A_REVERSE},
}};
constexpr Colours rich_selection = {231, 18};

// The process is lost anyway, so it is worth calling what a signal handler should not.
extern "C" void restore_and_crash(int signal) {
    endwin(); // NOLINT(bugprone-signal-handler,cert-sig30-c)
    (void)std::signal(signal, SIG_DFL);
    (void)std::raise(signal);
}

std::optional<Key> translate(int code) {
    constexpr int escape = 0x1b;
    constexpr int rub_out = 0x7f;
    constexpr auto named = std::to_array<std::pair<int, Key>>({
        {KEY_UP, key::up},
        {KEY_DOWN, key::down},
        {KEY_LEFT, key::left},
        {KEY_RIGHT, key::right},
        {KEY_PPAGE, key::page_up},
        {KEY_NPAGE, key::page_down},
        {KEY_HOME, key::home},
        {KEY_END, key::end},
        {KEY_ENTER, key::enter},
        {'\n', key::enter},
        {escape, key::escape},
        {KEY_BACKSPACE, key::backspace},
        {rub_out, key::backspace},
        {'\b', key::backspace},
        {KEY_BTAB, key::back_tab},
        {KEY_F(1), key::f1},
    });
    for (const auto &[from, to] : named)
        if (code == from)
            return to;
    return code < rub_out ? std::optional<Key>(code) : std::nullopt;
}

// The archive's ncurses names its folders in hexadecimal, so it cannot read the host's descriptions.
void offer_bundled_terminals() {
    std::error_code absent;
    const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", absent);
    const std::filesystem::path bundled = program.parent_path() / "../lib/rocetop/terminfo";
    if (!absent && std::filesystem::exists(bundled, absent))
        ::setenv("TERMINFO", bundled.c_str(), 1);
}

} // namespace

// Standard input may be a capture.
Terminal::Terminal(bool ascii)
    : ascii_(ascii),
      keyboard_(::isatty(STDIN_FILENO) != 0 ? ::fdopen(::dup(STDIN_FILENO), "r") : std::fopen("/dev/tty", "re"),
                std::fclose) {
    if (!keyboard_)
        throw SystemError("cannot open the terminal for keys", errno, "use --batch");
    offer_bundled_terminals();
    screen_ = newterm(nullptr, stdout, keyboard_.get());
    if (screen_ == nullptr) {
        const char *type = std::getenv("TERM");
        throw Error(fmt::format("cannot draw on a terminal of type '{}'; set TERM, or use --batch",
                                type != nullptr ? type : ""));
    }
    for (const int signal : crashes)
        (void)std::signal(signal, restore_and_crash);
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(25);
    choose_looks();
}

Terminal::~Terminal() {
    endwin();
    for (const int signal : crashes)
        (void)std::signal(signal, SIG_DFL);
    delscreen(screen_);
}

void Terminal::choose_looks() {
    const char *no_colour = std::getenv("NO_COLOR");
    const bool coloured = (no_colour == nullptr || *no_colour == '\0') && has_colors() && start_color() == OK &&
                          use_default_colors() == OK;
    const bool rich = coloured && COLORS >= 256;
    short pairs = 0;
    const auto pair_of = [&](Colours colours) {
        init_pair(++pairs, colours.foreground, colours.background);
        return pairs;
    };
    for (std::size_t style = 0; style < style_count; style++) {
        const Theme &theme = themes[style];
        Look &look = looks_[0][style];
        look.attributes = theme.always;
        if (coloured)
            look.pair = pair_of(rich ? theme.rich : theme.basic);
        if (!coloured || (!rich && theme.basic.foreground == usual))
            look.attributes |= theme.without_colour;

        const short ink = theme.rich.foreground == usual ? rich_selection.foreground : theme.rich.foreground;
        looks_[1][style] = rich ? Look{theme.always, pair_of({ink, rich_selection.background})} : Look{A_REVERSE, 0};
    }
}

std::optional<Key> Terminal::read_key() {
    constexpr int control_l = 0x0c;
    set_term(screen_);
    for (int code = wgetch(stdscr); code != ERR; code = wgetch(stdscr)) {
        if (code == control_l)
            clearok(curscr, true);
        else if (const auto key = translate(code))
            return key;
    }
    return std::nullopt;
}

void Terminal::follow_size() {
    winsize size{};
    if (::ioctl(input(), TIOCGWINSZ, &size) == 0 && size.ws_row != 0 && size.ws_col != 0)
        resizeterm(size.ws_row, size.ws_col);
}

int Terminal::width() {
    return COLS;
}

int Terminal::height() {
    return LINES;
}

void Terminal::show(const Canvas &canvas) const {
    std::vector<cchar_t> line(canvas.width());
    for (int y = 0; y < canvas.height(); y++) {
        for (int x = 0; x < canvas.width(); x++) {
            const Cell &cell = canvas.lines()[y][x];
            const Look &look = looks_[cell.selected ? 1 : 0][static_cast<std::size_t>(cell.style)];
            std::array<wchar_t, 2> glyph = {static_cast<wchar_t>(cell.glyph), L'\0'};
            if (ascii_ || ::wcwidth(glyph[0]) != 1)
                glyph[0] = static_cast<unsigned char>(ascii_for(cell.glyph));
            setcchar(&line[x], glyph.data(), look.attributes, look.pair, nullptr);
        }
        mvwadd_wchnstr(stdscr, y, 0, line.data(), canvas.width());
    }
    wrefresh(stdscr);
}

} // namespace rocetop
