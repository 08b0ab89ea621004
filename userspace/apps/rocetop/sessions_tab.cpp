#include "apps/rocetop/canvas.hpp"
#include "apps/rocetop/lines.hpp"
#include "apps/rocetop/pane.hpp"
#include "base/plural.hpp"
#include "base/text.hpp"

#include <fmt/format.h>

namespace rocetop {
namespace {

// A headline, and advice.
std::pair<std::string, std::string> why_no_sessions(const Snapshot &snapshot) {
    const Summary &around = snapshot.summary;
    if (!snapshot.rows.empty())
        return {"No session matches", "Esc clears the filter."};
    if (snapshot.replay)
        return {snapshot.replay->frame().seconds > 0 ? "No RDMA sessions in this frame" : "This time was not recorded",
                "Z makes the frames longer, and n goes to the next finding."};
    if (around.is_recording())
        return {around.at_end ? fmt::format("The {} has no RDMA sessions", around.recording)
                              : "No RDMA sessions so far in the capture",
                around.at_end ? "" : "Press + to play it faster."};
    if (around.hooks.empty() && !around.host.ports.empty())
        return {"Waiting for a connection",
                "No QP of this host is connected. To see packets too, run: sudo rocectl doctor"};
    if (around.hooks.empty())
        return {"Waiting for an interface", "roced is attached to none. Run: sudo rocectl attach IFACE"};
    const std::string headline = fmt::format("Waiting for RDMA packets on {}", fmt::join(around.hooks, ", "));
    if (snapshot.statistics().received_packets != 0)
        return {headline,
                "Some have come, but no session is active now. rocectl statistics shows what became of them."};
    return {headline, "None has come yet. A hardware NIC hides its own RoCE from the kernel. Run: sudo rocectl doctor"};
}

class SessionsTab final : public Tab {
public:
    explicit SessionsTab(Arrangement arrangement) : arrangement_(std::move(arrangement)) {}

    std::string_view name() const override { return "Sessions"; }

    std::pair<std::string, Style> badge(const Snapshot &snapshot) const override {
        return {std::to_string(snapshot.rows.size()), Style::dim};
    }

    std::string caption() const override {
        std::string words = zoom_ ? zoom_name_ + " · " : "";
        if (grouping().is_group || lines_.size() != snapshot_->rows.size())
            words += counted(lines_.size(), grouping().name) + " · ";
        return words + (arrangement_.totals ? "totals" : "per second");
    }

    void show(const Snapshot &snapshot, const Filter &filter) override {
        snapshot_ = &snapshot;
        filter_ = &filter;
        gather();
    }

    std::optional<std::uint64_t> selected_session() const override {
        if (grouping().is_group || lines_.size() == 0)
            return std::nullopt;
        return lines_[cursor_.row()].sample().id;
    }

    bool offers(Action action) const override {
        if (action == Action::open)
            return grouping().is_group && lines_.size() != 0;
        if (action == Action::back)
            return zoom_.has_value();
        constexpr std::array arranging = {Action::sort_left, Action::sort_right, Action::reverse, Action::group,
                                          Action::totals};
        return Cursor::moves(action) || std::ranges::find(arranging, action) != arranging.end();
    }

    void act(Action action) override {
        if (Cursor::moves(action)) {
            cursor_.move(action, lines_.size());
            remember_selection();
        } else if (action == Action::open) {
            zoom_in();
        } else if (action == Action::back) {
            const Zoom left = *zoom_;
            regroup(left.grouping, std::nullopt);
            select(left.key);
        } else if (action == Action::group) {
            regroup((arrangement_.grouping + 1) % groupings().size(), std::nullopt);
        } else if (action == Action::totals) {
            arrangement_.totals = !arrangement_.totals;
            gather();
        } else {
            reorder(action);
        }
    }

    Canvas draw(int width, int height) override {
        if (lines_.size() == 0) {
            const auto [headline, advice] = why_no_sessions(*snapshot_);
            return message(headline, advice, width, height);
        }
        const int page = std::max(height - 2, 1);
        Canvas canvas =
            table_.draw(lines_, arrangement_, cursor_.scroll(lines_.size(), page), page, cursor_.row(), width);
        canvas.crop(0, page + 1);
        Pen footer = canvas.line();
        footer.at_end(fmt::format(" {}/{} ", cursor_.row() + 1, lines_.size()), Style::dim);
        if (const Finding *worst = lines_[cursor_.row()].worst)
            footer.put(fmt::format(" {}: ", worst->kind), style_of(worst->severity)).put(printable(worst->evidence));
        return canvas;
    }

    Canvas print(int width, std::size_t limit) override {
        if (lines_.size() == 0) {
            Canvas canvas(width);
            canvas.paragraph(why_no_sessions(*snapshot_).first, 1);
            return canvas;
        }
        Canvas canvas = table_.draw(lines_, arrangement_, 0, limit, std::nullopt, width);
        if (lines_.size() > limit)
            canvas.line().put(fmt::format("   and {} more", lines_.size() - limit));
        return canvas;
    }

private:
    const Grouping &grouping() const { return groupings()[arrangement_.grouping]; }

    void gather() {
        lines_.gather(*snapshot_, *filter_, zoom_, arrangement_);
        find_selection();
    }

    void remember_selection() {
        if (lines_.size() != 0)
            selected_ = lines_[cursor_.row()].key;
    }

    // If its line has gone, the cursor stays where it was.
    void find_selection() {
        const std::size_t last = std::max<std::size_t>(lines_.size(), 1) - 1;
        cursor_.follow(cursor_.follows_its_row() ? lines_.place_of(selected_).value_or(std::min(cursor_.row(), last))
                                                 : 0);
        remember_selection();
    }

    void select(const LineKey &key) {
        cursor_.move(Action::up, lines_.size());
        selected_ = key;
        find_selection();
    }

    void reorder(Action action) {
        const auto &columns = arrangement_.columns();
        if (action == Action::reverse) {
            arrangement_.reverse = !arrangement_.reverse;
        } else {
            const std::size_t step = action == Action::sort_right ? 1 : columns.size() - 1;
            arrangement_.sort = columns[(arrangement_.sort_column() + step) % columns.size()].info.name;
            arrangement_.reverse = false;
        }
        lines_.sort(arrangement_);
        find_selection();
    }

    void regroup(std::size_t grouping, const std::optional<Zoom> &zoom) {
        arrangement_.grouping = grouping;
        zoom_ = zoom;
        cursor_ = {};
        table_.forget_widths();
        gather();
    }

    void zoom_in() {
        const Line &line = lines_[cursor_.row()];
        zoom_name_ = grouping().name;
        for (const LineColumn &column : grouping().columns)
            if (column.drop_rank == 0 && column.info.kind == Kind::label)
                zoom_name_ += ' ' + column.text_of(line);
        regroup(0, Zoom{arrangement_.grouping, line.key});
    }

    const Snapshot *snapshot_ = nullptr;
    const Filter *filter_ = nullptr;
    Arrangement arrangement_;
    std::optional<Zoom> zoom_;
    std::string zoom_name_;
    Lines lines_;
    Table table_;
    Cursor cursor_;
    LineKey selected_{};
};

} // namespace

std::unique_ptr<Tab> make_sessions_tab(const Arrangement &arrangement) {
    return std::make_unique<SessionsTab>(arrangement);
}

} // namespace rocetop
