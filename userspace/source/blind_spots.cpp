#include "source/window_maker.hpp"

#include <fmt/format.h>

namespace rocetop {
namespace {

using Spot = BlindSpotKind;

// Fewer may be a port's own management traffic, or fall just beside the window.
constexpr std::uint64_t least_hidden_packets = 100;
// Every flow is unpaired until its first answer, so one that is younger and smaller than this is no blind spot yet.
constexpr std::chrono::milliseconds least_unpaired_age{100};
constexpr std::uint64_t least_unpaired_packets = 32;

constexpr auto uncounted_reasons = std::to_array<std::pair<not_counted_reason, std::string_view>>({
    {NOT_COUNTED_TRUNCATED, "Packets end before their transport headers do and are not counted; capture with a snap "
                            "length of 128 or more, or 256 for tunnels."},
    {NOT_COUNTED_UNKNOWN_OPCODE,
     "Packets have an opcode that is not known, such as a vendor's own, and are in no session."},
    {NOT_COUNTED_MALFORMED, "Packets have headers or lengths that make no sense, and are in no session."},
    {NOT_COUNTED_FRAGMENT, "Packets are IP fragments, and are in no session."},
});

std::vector<std::string_view> lacking_counters(const Port &port, bool has_ethtool) {
    std::vector<std::string_view> lacking;
    const auto require = [&](std::string_view what, std::initializer_list<Metric> any_of) {
        if (std::ranges::none_of(any_of, [&](Metric metric) { return port[metric].total.has_value(); }))
            lacking.push_back(what);
    };
    require("packet loss", {Metric::sequence_naks_received, Metric::out_of_sequence, Metric::ack_timeouts});
    require("exhausted retries", {Metric::retries_exceeded});
    require("RNR NAKs", {Metric::rnr_naks_received, Metric::out_of_buffer});
    if (port.status.link_layer.text() == "InfiniBand")
        return lacking;
    require("congestion marks", {Metric::ce_packets, Metric::cnps_received, Metric::cnps_sent});
    if (has_ethtool && std::ranges::none_of(port.pauses_received,
                                            [](const PauseFigures &pauses) { return pauses.frames.total.has_value(); }))
        lacking.emplace_back("pause frames");
    return lacking;
}

} // namespace

void note_uncounted_packets(Window &window) {
    const auto note = [&](Spot kind, std::string_view subject, std::string_view reason, std::uint64_t packets) {
        if (packets != 0)
            window.blind_spots.push_back(
                {kind, std::string(subject), std::string(reason), window.began, window.ended, packets});
    };
    const Statistics &statistics = window.statistics;
    const auto &missed = statistics.not_counted.packets;
    note(Spot::table_full, "",
         "The table of flows was full, or a burst outran its growth, so new sessions were not counted. Lower "
         "inactive-timeout or set a filter, and unset max-flows if it was lowered.",
         missed[NOT_COUNTED_TABLE_FULL]);
    note(Spot::filtered, "", "The filter left sessions out.", missed[NOT_COUNTED_FILTERED]);
    for (const auto &[reason, words] : uncounted_reasons)
        note(Spot::not_counted, name_of(reason), words, missed[reason]);
    note(Spot::source_drops, "",
         "libpcap or a sniffer dropped frames, so counts are low, and PSN gaps are not the network's.",
         statistics.source_drops.value_or(0));

    const SflowCounts sflow = statistics.sflow.value_or(SflowCounts());
    note(Spot::source_drops, "sFlow",
         "Datagrams were lost or damaged, or agents dropped samples, so estimates are low.",
         sflow.lost_datagrams + sflow.bad_datagrams + sflow.dropped_samples);
    note(Spot::source_drops, "sFlow", "Datagrams were refused, since their agents are not in sflow-agents.",
         sflow.refused_datagrams);
}

void note_policy(Window &window, const Policy &policy) {
    if (policy.mode == Mode::single || !policy.loss_analysis)
        window.blind_spots.push_back({Spot::analysis_off, "",
                                      policy.mode == Mode::single
                                          ? "The mode is single, so NAKs, timeouts and round trips are not followed."
                                          : "loss-analysis is off, so NAKs and timeouts are not followed.",
                                      window.began, window.ended});
}

void note_ports(Window &window, const std::vector<Port> &ports, bool has_ethtool, bool watches_packets) {
    for (const Port &port : ports) {
        const auto note = [&](Spot kind, std::string reason) {
            window.blind_spots.push_back({kind, port.status.name(), std::move(reason), window.began, window.ended});
        };
        if (port.status.has_slow_bus())
            window.slow_buses.push_back(port.status);
        if (port.changed())
            window.ports.push_back(port);
        if (const auto lacking = lacking_counters(port, has_ethtool);
            !lacking.empty() && port.status.state.text() != "DOWN")
            note(Spot::missing_counters,
                 fmt::format("It has no counter that can be read of: {}.", fmt::join(lacking, ", ")));
        const std::uint64_t packets =
            port[Metric::tx_packets].change.value_or(0) + port[Metric::rx_packets].change.value_or(0);
        if (watches_packets && window.statistics.received_packets == 0 && packets >= least_hidden_packets)
            note(Spot::hidden_traffic, "It carried packets, and none of them was seen. A hardware adapter hides its "
                                       "own; rocectl doctor says what to do.");
    }
}

BlindSpot host_only_sessions() {
    return {Spot::not_analysed, "sessions that only the host shows",
            "Their packets are not seen, so their loss and round trips are known only by their ports' counters."};
}

std::optional<BlindSpot> not_analysed(const Record &record) {
    const Session &session = record.session;
    const std::uint64_t packets = session.s2d.counters.packets + (session.d2s ? session.d2s->counters.packets : 0);
    const auto spot = [&](const char *subject, const char *reason) {
        return packets != 0 ? std::optional(BlindSpot{Spot::not_analysed, subject, reason, {}, {}, packets})
                            : std::nullopt;
    };
    if (session.host_only)
        return host_only_sessions();
    if (session.sampling)
        return spot("sFlow", "Samples do not show a session's loss or round trips.");
    if (session.protocol == PROTOCOL_ROCEV2_IPSEC)
        return spot("encrypted sessions",
                    "Their transport headers are hidden, so their loss and round trips are not known.");
    if (session.service == SERVICE_UC || session.service == SERVICE_UD)
        return spot("UC and UD sessions", "Nothing is acknowledged or resent on them, so their loss cannot be told.");
    const bool may_pair_soon = record.reason == ReportReason::interval && packets < least_unpaired_packets &&
                               record.time - session.created < least_unpaired_age;
    if (!session.d2s && session.loss_analysed && !may_pair_soon)
        return spot(
            "unpaired flows",
            "Their answers were not seen or could not be matched, so their NAKs and round trips are not known.");
    return std::nullopt;
}

void note_silence(std::vector<BlindSpot> &spots, WallTime began, WallTime ended) {
    const auto explains = [&](const BlindSpot &spot) {
        return spot.leaves_counts_low() && spot.began <= began + std::chrono::seconds(1) && spot.ended >= ended;
    };
    if (std::ranges::none_of(spots, explains))
        spots.push_back({Spot::no_packets, "", "No packet of any RDMA session was counted, so no session was judged.",
                         began, ended});
}

} // namespace rocetop
