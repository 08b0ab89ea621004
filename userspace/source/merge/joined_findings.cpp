#include "source/merge/joined_findings.hpp"

#include "analyse/findings/finding_log.hpp"
#include "base/plural.hpp"
#include "base/text.hpp"
#include "rocetop/psn.h"

#include <fmt/format.h>

#include <map>

namespace rocetop {
namespace {

// An end is noticed at a poll, and by its own host's clock.
constexpr std::chrono::seconds same_instant{1};

std::optional<JoinedSessions::Found> session_of(const Finding &finding, const JoinedSessions &sessions) {
    const Subject &subject = finding.subject;
    if (!subject.receiver || (subject.type != Subject::Type::session && subject.type != Subject::Type::queue_pair))
        return std::nullopt;
    const Endpoint &to = *subject.receiver;
    const std::optional<Address> sender = finding.sender_address();
    if (!sender)
        return std::nullopt;
    const Endpoint from = subject.sender.value_or(Endpoint{*sender, {}});
    const std::uint32_t qp = to.port ? *to.port : to.qp.value_or(0);
    const auto found = sessions.find({from.ip, to.ip, qp}, finding);
    return found ? found : sessions.find({from.ip, to.ip, qp, from.port ? *from.port : from.qp.value_or(0)}, finding);
}

Subject subject_of(const JoinedSession &session, std::size_t way) {
    return Subject::of(sample_of(session.detail().session, Scope::whole), way);
}

void name_stretch(Finding &finding, std::string_view from, std::string_view to) {
    finding.set_figure("from_observer", text(from));
    finding.set_figure("to_observer", text(to));
}

// `seen` is the worst finding of any one observer.
Finding loss_on(const PathSegment &segment, const JoinedSession &session, const Finding &seen) {
    Finding finding = seen;
    finding.subject = subject_of(session, segment.way);
    finding.title = finding.subject.text();
    finding.observer.clear();
    const std::uint64_t lost = *segment.lost_packets;
    const std::string from = printable(segment.from_observer);
    const std::string to = printable(segment.to_observer);
    finding.evidence = fmt::format("{} passed {} and never reached {}.", counted(lost, "packet"), from, to);
    finding.advice = fmt::format(
        "Check discard and CRC counters between {} and {}, and that PFC covers this traffic's priority there.", from,
        to);
    finding.set_figure("where", text("between"));
    name_stretch(finding, segment.from_observer, segment.to_observer);
    finding.set_figure("lost_packets", number(lost));
    return finding;
}

// A session's loss is one finding for each stretch that lost packets. If none did, they were lost beyond the observers.
void add_losses(const JoinedSession &session, std::span<const Finding> seen, std::vector<Finding> &findings) {
    Finding worst =
        *std::ranges::max_element(seen, [](const Finding &a, const Finding &b) { return !is_as_bad(a, b); });
    for (const Finding &finding : seen) {
        worst.began = std::min(worst.began, finding.began);
        worst.ended = std::max(worst.ended, finding.ended);
    }
    const std::size_t before = findings.size();
    for (const PathSegment &segment : session.segments)
        if (segment.lost_packets > 0U)
            findings.push_back(loss_on(segment, session, worst));
    const bool is_on_a_stretch = findings.size() != before;

    for (const std::size_t way : {to_server, to_client}) {
        const std::string &first = (way == to_server ? session.views.front() : session.views.back()).observer->name;
        const std::string &last = (way == to_server ? session.views.back() : session.views.front()).observer->name;
        std::optional<Finding> unplaced;
        bool is_placed = false;
        for (Finding finding : seen) {
            if (finding.subject.sent_by_server != (way == to_client))
                continue;
            const std::string where = finding.figure_text({"where"});
            const bool is_before = finding.observer == first && (where == R"("before")" || where == R"("both")");
            // What is resent for a loss on the way passes the last observer twice too, if the loss was of an ACK.
            const bool is_after = finding.observer == last && where == R"("after")" && !is_on_a_stretch;
            if (is_before || is_after) {
                name_stretch(finding, is_before ? "" : last, is_before ? first : "");
                findings.push_back(finding);
                is_placed = true;
            } else if (!unplaced || is_as_bad(finding, *unplaced)) {
                unplaced = finding;
            }
        }
        if (unplaced && !is_placed && !is_on_a_stretch)
            findings.push_back(*unplaced);
    }
}

void name_slow_stretch(Finding &finding, const JoinedSession &session) {
    const std::size_t way = finding.subject.sent_by_server ? to_client : to_server;
    const Detail whole = session.detail();
    const Direction *direction = whole.session.direction(way);
    for (const PathSegment &segment : session.segments) {
        if (direction == nullptr || segment.way != way || segment.round_trip_us <= direction->timing.p50 / 2)
            continue;
        name_stretch(finding, segment.from_observer, segment.to_observer);
        finding.set_figure("round_trip_us", *segment.round_trip_us);
        finding.evidence +=
            fmt::format(" Of its usual round trip, {:.0f} us are between {} and {}.", *segment.round_trip_us,
                        printable(segment.from_observer), printable(segment.to_observer));
    }
}

// One end of a session, as its own host has it.
struct QpEnd {
    const Observation *host = nullptr; // null if none of them does
    const Session *session = nullptr;
    std::optional<WallTime> ended = {}; // on the common clock

    bool has_stood_still() const {
        return !ended && session->state == SessionState::active &&
               host->ended() - session->last_seen >= least_standstill;
    }
};

// The one that sends in this direction.
QpEnd end_of(const JoinedSession &joined, std::size_t way) {
    for (const JoinedSession::View &view : joined.views) {
        const Direction *sent = view.session().direction(way);
        if (sent == nullptr || (!sent->sender_psn && !sent->sender_qp_ended))
            continue;
        QpEnd end = {view.observer, &view.session(), sent->sender_qp_ended};
        if (end.ended)
            *end.ended -= view.observer->clock_offset;
        return end;
    }
    return {};
}

void say_which_end_failed_first(Finding &finding, const JoinedSession &session, std::size_t way) {
    const QpEnd own = end_of(session, way);
    const QpEnd peer = end_of(session, 1 - way);
    if (!own.ended || peer.host == nullptr)
        return;
    const Subject ends = subject_of(session, way);
    const std::string peers_host = printable(peer.host->name);
    const Nanos lead = peer.ended.value_or(peer.host->ended() - peer.host->clock_offset) - *own.ended;
    Value first;
    if (lead > same_instant) {
        first = ends.sender->ip;
        finding.evidence += fmt::format(" This end failed first: its peer's QP on {} lived on.", peers_host);
    } else if (peer.ended && lead < -same_instant) {
        first = ends.receiver->ip;
        finding.evidence +=
            fmt::format(" Its peer's QP on {} had ended {:.1f} s before.", peers_host, -in_seconds(lead));
        finding.advice = fmt::format(
            "This only follows from that. Find out why the process on {} closed its QP or died.", peers_host);
    } else if (peer.ended) {
        finding.evidence += fmt::format(" Its peer's QP on {} ended at about the same time.", peers_host);
    }
    finding.set_figure("first_to_fail", first);
}

// On an idle QP, the receiver expects just the PSN that the sender will use next.
std::optional<Finding> unreceived_requests(const JoinedSession &session, std::size_t way) {
    const QpEnd sender = end_of(session, way);
    const QpEnd receiver = end_of(session, 1 - way);
    if (sender.host == nullptr || receiver.host == nullptr || sender.host == receiver.host ||
        sender.session->service == SERVICE_UC || !sender.has_stood_still() || !receiver.has_stood_still())
        return std::nullopt;
    const std::optional<std::uint32_t> sent = sender.session->direction(way)->sender_psn;
    const Direction *arriving = receiver.session->direction(way);
    const int ahead =
        sent && arriving != nullptr && arriving->receiver_psn ? psn_ahead(*sent, *arriving->receiver_psn) : 0;
    // The sender's PSN must not have moved while the receiver's host had already stopped reporting.
    const WallTime since = sender.session->last_seen - sender.host->clock_offset;
    const WallTime until = std::min(sender.host->ended() - sender.host->clock_offset,
                                    receiver.host->ended() - receiver.host->clock_offset);
    if (ahead <= 0 || until - since < least_standstill)
        return std::nullopt;
    Finding finding(
        FindingKind::stalled, Severity::critical, in_seconds(until - since), subject_of(session, way),
        {"The QP on {sender} has used {psns_ahead:PSN} that {receiver} has not taken in, and neither has moved for "
         "{waited_s} s.",
         "It is not idle. Check the path from {sender} to {receiver} and its MTU, and that the process on {receiver} "
         "posts receives."},
        {{"cause", text("not-received")}, {"psns_ahead", number(ahead)}, {"waited_s", in_seconds(until - since)}});
    finding.began = finding.first_time = since;
    finding.ended = finding.last_time = until;
    return finding;
}

bool is_of_its_observer(const Subject &subject) {
    using Type = Subject::Type;
    return subject.type == Type::interface || subject.type == Type::port || subject.type == Type::queue_pair ||
           subject.type == Type::process;
}

} // namespace

std::vector<Finding> join_findings(Observations &observations, const JoinedSessions &sessions) {
    std::map<std::string, Finding> by_fault;
    std::map<const JoinedSession *, std::vector<Finding>> losses;
    for (Observation &observation : observations) {
        for (Finding &finding : std::exchange(observation.summary.findings, {})) {
            if (finding.is(FindingKind::straggler))
                continue;
            const auto found = session_of(finding, sessions);
            finding.observer = observation.name;
            finding.stream.reset();
            finding.subject.session_id.reset();
            if (is_of_its_observer(finding.subject)) {
                finding.title = printable(observation.name) + ": " + finding.title;
                if (found)
                    say_which_end_failed_first(finding, *found->session, found->way);
            } else {
                finding.evidence = fmt::format("Seen at {}: {}", printable(observation.name), finding.evidence);
            }
            if (found && finding.subject.type == Subject::Type::session) {
                finding.subject = subject_of(*found->session, found->way);
                finding.title = finding.subject.text();
                if (finding.is(FindingKind::latency_outlier))
                    name_slow_stretch(finding, *found->session);
                if (finding.is(FindingKind::packet_loss) && found->session->views.size() > 1) {
                    losses[found->session].push_back(std::move(finding));
                    continue;
                }
            }
            // What a capture lacks is a fault of that capture.
            const bool is_own = finding.is(FindingKind::capture_loss) || finding.is(FindingKind::one_direction_only);
            const std::string fault =
                fmt::format("{}\n{}\n{}\n{}\n{}", finding.kind, finding.title, finding.subject.session_id.value_or(0),
                            finding.figure_text({"direction", "service_port", "call"}), is_own ? observation.name : "");
            Finding &kept = by_fault.try_emplace(fault, finding).first->second;
            const auto [began, ended] =
                std::pair(std::min(kept.began, finding.began), std::max(kept.ended, finding.ended));
            if (!is_as_bad(kept, finding))
                kept = std::move(finding);
            kept.began = began;
            kept.ended = ended;
        }
    }

    std::vector<Finding> findings;
    findings.reserve(by_fault.size());
    for (auto &[fault, finding] : by_fault)
        findings.push_back(std::move(finding));
    for (const auto &[session, seen] : losses)
        add_losses(*session, seen, findings);
    for (const JoinedSession &session : sessions.all())
        for (const std::size_t way : {to_server, to_client})
            if (std::optional<Finding> finding = unreceived_requests(session, way))
                findings.push_back(std::move(*finding));
    return findings;
}

} // namespace rocetop
