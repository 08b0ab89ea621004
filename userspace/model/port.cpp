#include "model/port.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace rocetop {
namespace {

using Count = std::optional<std::uint64_t>;

Count find(const NamedCounts &counts, std::string_view name) {
    const auto entry = counts.find(name);
    return entry != counts.end() ? Count(entry->second) : std::nullopt;
}

Count sum(Count a, Count b) {
    return a && b ? Count(*a + *b) : std::nullopt;
}

Count sum_of_known(Count a, Count b) {
    return a || b ? Count(a.value_or(0) + b.value_or(0)) : std::nullopt;
}

PortFigure operator+(const PortFigure &a, const PortFigure &b) {
    return {sum(a.total, b.total), sum(a.change, b.change), a.saturated || b.saturated};
}

bool exists(const PortFigure &figure) {
    return figure.total || figure.saturated;
}

class Comparison {
public:
    Comparison(const NamedCounts &now, const NamedCounts *before) : now_(now), before_(before) {
        packets_ = sum(best(Metric::tx_packets).first.change, best(Metric::rx_packets).first.change);
    }

    // The first source that works, else one that is saturated; and its place in the list. Drivers borrow each other's
    // names, so a later sum wins if the port has more of its terms.
    std::pair<PortFigure, std::optional<std::uint8_t>> best(Metric metric) const {
        const auto &sources = metrics()[static_cast<std::size_t>(metric)].sources;
        std::pair<PortFigure, std::optional<std::uint8_t>> found;
        std::size_t most_terms = 0;
        for (std::size_t index = 0; index < sources.size(); index++) {
            const std::vector<std::string_view> terms = terms_of(sources[index]);
            PortFigure figure = counter(terms.front());
            std::size_t present = 1;
            for (const std::string_view term : std::span(terms).subspan(1)) {
                if (const PortFigure more = counter(term); exists(more)) { // a driver's version may lack it
                    figure = figure + more;
                    present++;
                }
            }
            if (exists(figure) && (!found.first.total || (figure.total && most_terms > 0 && present > most_terms))) {
                found = {figure, static_cast<std::uint8_t>(index)};
                most_terms = terms.size() > 1 ? present : 0;
            }
        }
        return found;
    }

    PortFigure counter(std::string_view name) const {
        const Count value = find(now_, name);
        if (!value || value == ceiling_of(name))
            return {.total = {}, .change = {}, .saturated = value.has_value()};
        const Count earlier = before_ != nullptr ? find(*before_, name) : std::nullopt;
        const Count steps = earlier ? distance(name, *earlier, *value) : std::nullopt;
        return {*value * scale_of(name), steps ? Count(*steps * scale_of(name)) : std::nullopt};
    }

private:
    // A counter that falls was reset, unless it is one of mlx5's 32-bit ones and wrapped. Those count packets, so a
    // wrap is believed only if the port had that many.
    Count distance(std::string_view name, std::uint64_t from, std::uint64_t to) const {
        if (to >= from)
            return to - from;
        const std::uint64_t wrapped = static_cast<std::uint32_t>(to - from);
        const bool may_wrap = name.starts_with("hw_counters/") && from >> 31 == 1;
        return may_wrap && wrapped <= packets_.value_or(0) ? Count(wrapped) : std::nullopt;
    }

    const NamedCounts &now_;
    const NamedCounts *before_;
    Count packets_;
};

// "ethtool/eth0/" for each interface that has statistics.
std::set<std::string> ethtool_prefixes(const NamedCounts &counts) {
    std::set<std::string> prefixes;
    for (const auto &[name, value] : counts)
        if (name.starts_with("ethtool/"))
            prefixes.insert(name.substr(0, name.rfind('/') + 1));
    return prefixes;
}

// A bond's members pause apart from each other: their frames add up, and the time is that of the worst.
void add_member(PauseFigures &port, const PauseFigures &member) {
    if (!exists(member.frames) && !exists(member.microseconds))
        return;
    port.frames = exists(port.frames) ? port.frames + member.frames : member.frames;
    const auto rank = [](const PortFigure &time) { return std::pair(time.change, time.total); };
    port.microseconds = std::ranges::max(port.microseconds, member.microseconds, {}, rank);
}

PauseClasses pauses_of(const Comparison &comparison, const std::set<std::string> &prefixes, std::string_view way) {
    PauseClasses classes;
    for (const std::string &prefix : prefixes) {
        for (std::size_t priority = 0; priority < classes.size(); priority++) {
            const auto read = [&](std::string_view pattern) {
                return comparison.counter(prefix + fmt::format(fmt::runtime(pattern), way, priority));
            };
            for (const PauseNames &names : pause_names)
                add_member(classes[priority], priority == whole_link
                                                  ? PauseFigures{read(names.link_frames), read(names.link_microseconds)}
                                                  : PauseFigures{read(names.frames), read(names.microseconds)});
        }
    }
    return classes;
}

void add_change(PortFigure &later, const PortFigure &earlier) {
    later.change = sum_of_known(later.change, earlier.change);
}

void add_changes(PauseClasses &later, const PauseClasses &earlier) {
    for (std::size_t priority = 0; priority < later.size(); priority++) {
        add_change(later[priority].frames, earlier[priority].frames);
        add_change(later[priority].microseconds, earlier[priority].microseconds);
    }
}

} // namespace

std::string_view Port::source(Metric metric) const {
    const auto index = static_cast<std::size_t>(metric);
    return sources[index] ? std::string_view(metrics()[index].sources.at(*sources[index])) : "";
}

std::optional<double> Port::rate(const PortFigure &figure) const {
    return figure.change && seconds > 0 ? std::optional(static_cast<double>(*figure.change) / seconds) : std::nullopt;
}

std::optional<double> Port::percent_paused(const PauseFigures &pauses) const {
    const auto microseconds = rate(pauses.microseconds);
    return microseconds ? std::optional(100 * std::min(*microseconds / 1e6, 1.0)) : std::nullopt;
}

std::optional<std::uint64_t> Port::packets() const {
    return sum((*this)[Metric::tx_packets].total, (*this)[Metric::rx_packets].total);
}

bool Port::changed() const {
    const auto moved = [](const PortFigure &figure) { return figure.change.value_or(0) != 0; };
    const auto paused = [&](const PauseFigures &pauses) { return moved(pauses.frames) || moved(pauses.microseconds); };
    return std::ranges::any_of(figures, moved) || std::ranges::any_of(pauses_received, paused) ||
           std::ranges::any_of(pauses_sent, paused);
}

void Port::count_from_zero() {
    for (PortFigure &figure : figures)
        figure.total = figure.change;
    for (PauseClasses *classes : {&pauses_received, &pauses_sent})
        for (PauseFigures &pauses : *classes)
            for (PortFigure *figure : {&pauses.frames, &pauses.microseconds})
                figure->total = figure->change;
}

Port interpret(const PortSample &now, const PortSample *before) {
    const Comparison comparison(now.counts, before != nullptr ? &before->counts : nullptr);
    Port port;
    port.status = now.status;
    port.seconds = before != nullptr ? in_seconds(now.time - before->time) : 0;
    for (std::size_t metric = 0; metric < metric_count; metric++)
        std::tie(port.figures[metric], port.sources[metric]) = comparison.best(static_cast<Metric>(metric));
    const std::set<std::string> prefixes = ethtool_prefixes(now.counts);
    port.pauses_received = pauses_of(comparison, prefixes, "rx");
    port.pauses_sent = pauses_of(comparison, prefixes, "tx");
    return port;
}

Port combine(const Port &earlier, Port later) {
    later.seconds += earlier.seconds;
    for (std::size_t metric = 0; metric < metric_count; metric++)
        add_change(later.figures[metric], earlier.figures[metric]);
    add_changes(later.pauses_received, earlier.pauses_received);
    add_changes(later.pauses_sent, earlier.pauses_sent);
    return later;
}

void add_port(std::vector<Port> &ports, const Port &later) {
    const auto same =
        std::ranges::find(ports, later.status.name(), [](const Port &port) { return port.status.name(); });
    if (same == ports.end())
        ports.push_back(later);
    else
        *same = combine(*same, later);
}

} // namespace rocetop
