#include "analyse/findings/finding.hpp"
#include "base/plural.hpp"
#include "base/text.hpp"
#include "present/reports.hpp"
#include "present/rows.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <sstream>

namespace rocetop {
namespace {

void print_paragraph(std::ostream &out, std::string_view label, std::string_view words, std::size_t width) {
    constexpr std::size_t indent = 10;
    for (const std::string &line : wrapped(words, std::max(width, 3 * indent) - indent))
        out << fmt::format("{:>{}}  {}\n", std::exchange(label, ""), indent - 2, line);
}

void print_entry(std::ostream &out, std::string_view label, std::string_view title,
                 const std::vector<std::string> &paragraphs, std::size_t width) {
    constexpr std::size_t readable = 100;
    print_paragraph(out, label, printable(title), width);
    for (const std::string &paragraph : paragraphs)
        print_paragraph(out, "", paragraph, std::min(width, readable));
}

} // namespace

std::vector<std::string> wrapped(std::string_view words, std::size_t width) {
    std::stringstream text;
    print_wrapped(text, words, width);
    std::vector<std::string> lines;
    for (std::string line; std::getline(text, line);)
        lines.push_back(line);
    return lines;
}

// Each kind has figures of its own, so they are no columns.
void print_findings_as_json(std::ostream &out, std::span<const Finding> findings,
                            std::span<const BlindSpot> blind_spots) {
    const Columns<Finding> columns = finding_columns();
    const JsonWriter writer(infos_of(columns));
    std::vector<Value> values;
    out << R"({"findings":[)";
    for (const Finding &finding : findings) {
        std::string line = &finding == findings.data() ? "\n" : ",\n";
        evaluate(columns, finding, values);
        writer.append(line, values);
        line.back() = ',';
        const auto figures = nlohmann::ordered_json::parse(finding.figures, nullptr, false);
        out << line << R"("figures":)" << (figures.is_object() ? figures.dump(-1, ' ', true) : "null") << '}';
    }
    print_json_rows(out << (findings.empty() ? "" : "\n") << R"(],"blind_spots":)", blind_spot_columns(), blind_spots);
    out << "}\n";
}

std::vector<std::string> describe(const FindingGroup &group) {
    constexpr std::size_t most_named = 4;
    const Finding &worst = group.worst();
    if (group.members.size() == 1)
        return {group.when(), printable(worst.evidence)};
    std::vector<std::string_view> others;
    for (std::size_t i = 1; i < std::min(group.members.size(), most_named); i++)
        others.emplace_back(group.members[i]->title);
    const std::size_t unnamed = group.members.size() - 1 - others.size();
    return {group.when(), printable(fmt::format("The worst is {}. {}", worst.title, worst.evidence)),
            printable(fmt::format("Also {}{}.", fmt::join(others, "; "),
                                  unnamed != 0 ? fmt::format("; and {} more", unnamed) : ""))};
}

void print_finding_groups(std::ostream &out, std::span<const FindingGroup> groups, std::size_t width) {
    for (const FindingGroup &group : groups) {
        const Finding &worst = group.worst();
        std::vector<std::string> paragraphs = describe(group);
        paragraphs.push_back("Next: " + printable(worst.advice));
        print_entry(out << (&group == groups.data() ? "" : "\n"), name_of(worst.severity),
                    worst.kind + ": " + group.title(), paragraphs, width);
    }
}

std::string title_of(const BlindSpot &spot) {
    return printable(fmt::format("{}{}{}", name_of(spot.kind), spot.subject.empty() ? "" : ": ", spot.subject));
}

std::string describe(const BlindSpot &spot) {
    // A capture with no frame has no time.
    if (spot.ended == WallTime())
        return printable(spot.reason);
    const std::string began = local_time(spot.began);
    const std::string ended = local_time(spot.ended);
    return fmt::format("{} ({}{})", printable(spot.reason),
                       began == ended ? "at " + began : fmt::format("from {} to {}", began, ended),
                       spot.packets ? ", " + counted(*spot.packets, "packet") : "");
}

void print_blind_spots(std::ostream &out, std::span<const BlindSpot> blind_spots, std::size_t width) {
    for (const BlindSpot &spot : blind_spots)
        print_entry(out << '\n', "blind", title_of(spot), {describe(spot)}, width);
}

} // namespace rocetop
