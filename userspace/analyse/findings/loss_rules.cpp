// Whether resends mean loss, and where.
#include "analyse/findings/stream.hpp"

namespace rocetop {
namespace {

constexpr std::uint64_t gaps_per_loss = 8;

enum class Place : std::uint8_t { before, after, both, unknown, hidden };

// What is lost before the observation point leaves a gap there. What is lost after it is seen twice.
Place place_of_loss(const Tally &lost, std::uint64_t events, bool seen_to_be_lost) {
    if (lost.gaps == 0 && lost.late == 0)
        return seen_to_be_lost ? Place::after : Place::unknown;
    return 2 * std::max(lost.gaps, lost.late) >= events ? Place::before : Place::both;
}

constexpr std::array<std::string_view, 5> place_names = {"before", "after", "both", "", ""};

#define LOSS_FIGURES                                                                                                   \
    "{resent_packets} of {packets:packet} resent ({resent_percent}%), after {sequence_naks:sequence NAK} and "         \
    "{timeouts:timeout}. "
constexpr std::array<Wording, 5> loss_wordings = {{
    {LOSS_FIGURES "With {psn_gaps:PSN gap} here, they were lost before the observation point.",
     "Check discard and CRC counters from {sender} to here, and that PFC covers this traffic's priority on each hop."},
    {LOSS_FIGURES "The first copies passed here, so they were lost after the observation point.",
     "Check discard and CRC counters from here to {receiver}, its NIC included, and that PFC covers this traffic's "
     "priority on each hop."},
    {LOSS_FIGURES "With only {psn_gaps:PSN gap} here, they were lost both before and after the observation point.",
     "Check discard and CRC counters from {sender} to {receiver}, and that PFC covers this traffic's priority on each "
     "hop."},
    {LOSS_FIGURES "No gap shows here: either they were lost after the observation point, or their answers were lost.",
     "Check discard and CRC counters both ways between {sender} and {receiver}, and that the QP's timeout is longer "
     "than the longest round trip."},
    {LOSS_FIGURES "The fabric reorders, so the gaps here do not show where they were lost.",
     "Check discard and CRC counters on every path from {sender} to {receiver}, and that the receiver accepts packets "
     "out of order."},
}};
#undef LOSS_FIGURES

// For a paired session.
std::uint64_t loss_events(const Stream &s) {
    const std::uint64_t naks = sequence_naks_for_loss(s.back.sequence_naks, s.out.gaps == 0 ? s.back.rnr_naks : 0);
    // A responder that refuses all the time drops what follows in silence, and now and then its requester times out.
    constexpr std::uint64_t rnr_naks_per_timeout = 10;
    const bool are_refused = s.out.gaps == 0 && s.back.rnr_naks >= rnr_naks_per_timeout * s.out.lost_timeouts;
    // A mirror that drops requests also drops some of the answers that would show a timeout needless.
    const bool seem_needless = s.out.gaps > s.out.late && s.out.repeated_answers >= s.out.lost_timeouts;
    return naks == 0 && (are_refused || seem_needless) ? 0 : naks + s.out.lost_timeouts;
}

} // namespace

Verdict packet_loss(const Stream &s) {
    const bool sees_naks = s.sample.is_paired() && s.sample.loss_analysed;
    const std::uint64_t events =
        sees_naks ? loss_events(s)
                  : s.out.lost_timeouts + sequence_naks_for_loss(s.back.sequence_naks, s.back.rnr_naks);
    if (s.sample.is_iwarp() || s.change.is_stalled(s.way) || (s.sample.loss_analysed ? events : s.out.resent) == 0)
        return {};

    // A reader asks again with no NAK. The packets that it lacks are then the responses, which travel the other way.
    const bool responses_lost = sees_naks && s.back.sequence_naks == 0 && s.back.resent + s.back.late != 0;
    const Tally &lost = responses_lost ? s.back : s.out;
    const std::size_t way = responses_lost ? 1 - s.way : s.way;
    // Where most gaps draw no NAK and are filled, they and the late packets are reordering.
    const bool is_sprayed = sees_naks && std::min(lost.gaps, lost.late) > gaps_per_loss * events;
    // NAKs alone cannot tell a place: the gaps would be among the requests.
    const bool has_only_naks = lost.packets == 0 && s.back.sequence_naks != 0;
    const auto place = static_cast<std::size_t>(
        is_sprayed || has_only_naks
            ? Place::hidden
            : place_of_loss(lost, sees_naks ? events : 0, responses_lost || s.back.sequence_naks != 0));
    // RNR NAKs and needless timeouts have their share of the resends.
    const std::uint64_t other_events = sees_naks ? s.back.rnr_naks + s.out.repeated_answers : 0;
    const std::uint64_t all_resent = lost.resent + (is_sprayed ? 0 : lost.late);
    const std::uint64_t resent =
        other_events == 0 ? all_resent : std::max(all_resent * events / (events + other_events), events);
    const double share = lost.packets != 0 ? percent(resent, lost.packets) : 0;
    Wording wording = loss_wordings[place];
    if (lost.packets == 0)
        wording.evidence = has_only_naks ? "{receiver} asked for lost packets again with {sequence_naks:sequence NAK}."
                                         : "Packets were resent just before this interval.";
    else if (!s.sample.loss_analysed)
        wording.evidence = "{resent_packets} of {packets:packet} resent ({resent_percent}%), with {psn_gaps:PSN gap} "
                           "here. NAKs are not followed for this flow, so RNR NAKs may be the cause.";
    else if (!sees_naks)
        wording.evidence = "{resent_packets} of {packets:packet} resent ({resent_percent}%), with {psn_gaps:PSN gap} "
                           "here. The flow is unpaired, and no RNR NAKs that passed here explain that.";
    return Finding{FindingKind::packet_loss,
                   severity_of_loss(share),
                   share,
                   Subject::of(s.sample, way),
                   wording,
                   {{"where", text(place_names[place])},
                    {"packets", number(lost.packets)},
                    {"resent_packets", number(resent)},
                    {"resent_percent", share},
                    {"sequence_naks", sees_naks || s.back.sequence_naks != 0 ? number(s.back.sequence_naks) : Value()},
                    {"timeouts", sees_naks ? number(s.out.lost_timeouts) : Value()},
                    {"psn_gaps", number(lost.gaps)},
                    {"udp_src_port", number(s.sample.flows[way].udp_src_port)}}};
}

Verdict needless_resends(const Stream &s) {
    if (!s.sample.is_paired() || s.out.repeated_answers == 0 || s.out.timeouts == 0 || s.change.is_stalled(s.way) ||
        loss_events(s) != 0)
        return {};
    return Finding{
        FindingKind::needless_resends,
        Severity::notice,
        static_cast<double>(s.out.repeated_answers),
        s.subject(),
        {"{sender} resent after {timeouts:timeout}, and {receiver} answered both copies, so no request was lost.",
         "The adapter tries again sooner than the round trip takes, or answers are held up or lost between here and "
         "{sender}. Check its adaptive retransmission, and pauses on the way back."},
        {{"timeouts", number(s.out.repeated_answers)}}};
}

} // namespace rocetop
