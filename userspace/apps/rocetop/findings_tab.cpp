#include "apps/rocetop/canvas.hpp"
#include "apps/rocetop/pane.hpp"
#include "base/plural.hpp"
#include "base/text.hpp"
#include "present/reports.hpp"

#include <fmt/format.h>

#include <unordered_map>

namespace rocetop {
namespace {

constexpr int kind_width = 20;

// The same from one refresh to the next.
std::string identity_of(const FindingGroup &group) {
    const Finding &worst = group.worst();
    return worst.kind + (group.members.size() > 1 ? group.shared
                                                  : worst.title + std::to_string(worst.subject.session_id.value_or(0)));
}

bool matches_without_session(const Filter &filter, const Finding &finding) {
    std::vector<Endpoint> ends;
    for (const auto &end : {finding.subject.sender, finding.subject.receiver})
        if (end)
            ends.push_back(*end);
    std::string words = fmt::format(" {} {} {} ", lower_case(finding.title), finding.kind, name_of(finding.severity));
    std::erase(words, ',');
    return filter.matches(words, ends);
}

// Shortens the longest words, which are addresses, until all fit.
std::string with_short_words(std::string_view text, int width) {
    constexpr int shortest_address = 9;
    std::string result(text);
    for (int longest = std::min(width_of(text), width); width_of(result) > width && longest >= shortest_address;
         longest--) {
        result.clear();
        for (std::string_view rest = text; !rest.empty();)
            result.append(result.empty() ? "" : " ").append(shortened(std::string(take_until(rest, ' ')), longest));
    }
    return result;
}

// Its rows are the groups of findings, then the blind spots. Enter opens a group.
class FindingsTab final : public Tab {
public:
    std::string_view name() const override { return "Findings"; }

    std::pair<std::string, Style> badge(const Snapshot &snapshot) const override {
        const Summary &summary = snapshot.summary;
        if (summary.findings.empty())
            return {"0", summary.blind_spots.empty() ? Style::good : Style::notice};
        return {std::to_string(snapshot.groups.size()), style_of(summary.findings.front().severity)};
    }

    std::string caption() const override {
        const Summary &summary = snapshot_->summary;
        if (snapshot_->replay)
            return "in this frame";
        if (summary.is_recording())
            return fmt::format("the {}{}", summary.recording, summary.recording == "capture" ? " so far" : "");
        return fmt::format("the last {:.0f} s", in_seconds(snapshot_->statistics().time - summary.began));
    }

    void show(const Snapshot &snapshot, const Filter &filter) override {
        snapshot_ = &snapshot;
        filter_ = &filter;
        gather();
    }

    std::optional<std::uint64_t> selected_session() const override {
        return cursor_.row() < shown_.size() ? shown_[cursor_.row()].worst().subject.session_id : std::nullopt;
    }

    bool offers(Action action) const override {
        if (action == Action::open)
            return cursor_.row() < shown_.size() && shown_[cursor_.row()].members.size() > 1;
        return Cursor::moves(action) || (action == Action::back && opened_);
    }

    void act(Action action) override {
        if (Cursor::moves(action)) {
            cursor_.move(action, rows());
            return remember_selection();
        }
        opened_ = action == Action::open ? std::optional(selected_) : std::nullopt;
        cursor_ = {};
        gather();
    }

    Canvas draw(int width, int height) override {
        if (!snapshot_->groups.empty() && shown_.empty() && !filter_->is_empty())
            return message("No finding matches", "Esc clears the filter.", width, height);
        if (rows() == 0)
            return message("No findings", "Nothing is wrong with " + counted(snapshot_->rows.size(), "session") + '.',
                           width, height);

        Canvas explanation(width);
        explanation.line().fill(U'─', Style::dim);
        if (cursor_.row() < shown_.size())
            explain(explanation, shown_[cursor_.row()]);
        else
            explain(explanation, blind_spots()[cursor_.row() - shown_.size()]);
        // The list keeps its length as the cursor moves.
        const int page = std::max(height - 1 - std::max(explanation.height(), width < 120 ? 8 : 6), 1);
        Canvas canvas = list(cursor_.scroll(rows(), page), page, width);
        canvas.crop(0, page + 1);
        canvas.append(explanation);
        return canvas;
    }

    Canvas print(int width, std::size_t limit) override {
        Canvas canvas(width);
        for (std::size_t i = 0; i < std::min(limit, shown_.size()); i++)
            explain(canvas, shown_[i]);
        if (shown_.size() > limit)
            canvas.line().put(fmt::format("   and {} more", shown_.size() - limit));
        for (const BlindSpot &spot : blind_spots())
            explain(canvas, spot);
        return canvas;
    }

private:
    struct Entry {
        std::string kind;
        Style style;
        std::string subject;
        std::string evidence;
    };

    std::span<const BlindSpot> blind_spots() const {
        return opened_ ? std::span<const BlindSpot>() : snapshot_->summary.blind_spots;
    }
    std::size_t rows() const { return shown_.size() + blind_spots().size(); }

    // The findings of a session that is listed are shown if the session is.
    void gather() {
        std::unordered_map<std::uint64_t, bool> session_matches;
        for (const Row &row : snapshot_->rows)
            if (row.worst != nullptr && !filter_->is_empty())
                session_matches[row.sample.id] = filter_->matches(row.words(), row.sample.ends);
        const auto is_hidden = [&](const Finding *finding) {
            const auto session = session_matches.find(finding->subject.session_id.value_or(0));
            return !filter_->is_empty() &&
                   !(session != session_matches.end() ? session->second : matches_without_session(*filter_, *finding));
        };
        shown_.clear();
        for (FindingGroup group : snapshot_->groups) {
            const bool is_open = opened_ == identity_of(group);
            std::erase_if(group.members, is_hidden);
            for (const Finding *member : is_open ? group.members : std::vector<const Finding *>())
                shown_.push_back({{member}, ""});
            if (!opened_ && !group.members.empty())
                shown_.push_back(std::move(group));
        }
        find_selection();
    }

    Entry entry_at(std::size_t row) const {
        if (row >= shown_.size()) {
            const BlindSpot &spot = blind_spots()[row - shown_.size()];
            return {" ? blind spot", Style::notice, title_of(spot), printable(spot.reason)};
        }
        const Finding &worst = shown_[row].worst();
        return {fmt::format(" {} {}", mark_of(worst.severity), worst.kind), style_of(worst.severity),
                shown_[row].title(), printable(worst.evidence)};
    }

    Canvas list(std::size_t first, std::size_t count, int width) const {
        std::vector<Entry> page;
        int subject_width = 0;
        for (std::size_t row = first; row < std::min(first + count, rows()); row++)
            subject_width = std::max(subject_width, width_of(page.emplace_back(entry_at(row)).subject) + 2);
        constexpr int least_evidence = 30;
        subject_width = std::min(subject_width, width - kind_width - 3);
        const bool has_evidence = width - kind_width - subject_width >= least_evidence;

        Canvas canvas(width);
        canvas.line()
            .left("   Finding", kind_width + 3, Style::bar)
            .left("Subject", subject_width, Style::bar)
            .put(has_evidence ? "Evidence" : "", Style::bar)
            .fill(U' ', Style::bar);
        for (const Entry &entry : page) {
            Pen pen = canvas.line();
            pen.left(entry.kind, kind_width + 3, entry.style)
                .left(with_short_words(entry.subject, subject_width - 1), subject_width);
            if (has_evidence)
                pen.put(entry.evidence, Style::dim);
            if (first++ == cursor_.row())
                pen.select();
        }
        return canvas;
    }

    void remember_selection() { selected_ = cursor_.row() < shown_.size() ? identity_of(shown_[cursor_.row()]) : ""; }

    void find_selection() {
        std::size_t row = 0;
        if (cursor_.follows_its_row() && rows() != 0) {
            const auto found = std::ranges::find(shown_, selected_, identity_of);
            row = found != shown_.end() ? found - shown_.begin() : std::min(cursor_.row(), rows() - 1);
        }
        cursor_.follow(row);
        remember_selection();
    }

    const Snapshot *snapshot_ = nullptr;
    const Filter *filter_ = nullptr;
    std::vector<FindingGroup> shown_;
    std::optional<std::string> opened_; // the group whose members are listed
    Cursor cursor_;
    std::string selected_;
};

} // namespace

std::unique_ptr<Tab> make_findings_tab() {
    return std::make_unique<FindingsTab>();
}

} // namespace rocetop
