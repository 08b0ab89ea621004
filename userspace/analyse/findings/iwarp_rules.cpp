#include "analyse/findings/stream.hpp"

namespace rocetop {
namespace {

// {sender} sent the Terminate.
std::string_view advice_on(const TerminateCause &cause) {
    switch (cause.layer << 4 | cause.type) {
    case 0x01:
    case 0x11:
        return "Check the STag, offset and length that {receiver} used against the memory region on {sender}, its "
               "access flags, and whether it was deregistered or invalidated.";
    case 0x02:
        return "Check that {sender} supports the operation that {receiver} asked for, and read its kernel log.";
    case 0x12:
        return "Check that {sender} posts receives in time and long enough, and that {receiver} has no more reads "
               "outstanding than {sender} allows (ORD and IRD). iWARP has no RNR retry.";
    case 0x20:
        return "Check for corruption on the path from {receiver}, and that both ends agree on CRCs, markers, the MPA "
               "revision, IRD and ORD.";
    default:
        return "Read the completion errors, asynchronous events and the kernel log on {sender}.";
    }
}

Finding terminated(const Subject &subject, const TerminateCause &cause) {
    return {
        FindingKind::terminate,
        Severity::critical,
        1,
        subject,
        {"{sender} ended the connection with a Terminate from its {layer} layer: {type}, {code}.", advice_on(cause)},
        {{"layer", text(cause.layer_name())},
         {"type", text(cause.type_name())},
         {"code", text(cause.code_name())},
         {"layer_number", number(cause.layer)},
         {"type_number", number(cause.type)},
         {"code_number", number(cause.code)}}};
}

// What is lost before the observation point comes late, and what is lost after it comes twice.
Finding tcp_loss(const Subject &subject, const Tally &sent) {
    const std::uint64_t resent = sent.resent + sent.late;
    const double share = percent(resent, sent.packets);
    return {FindingKind::packet_loss,
            severity_of_loss(share),
            share,
            subject,
            {"{resent_packets} of {packets:TCP segment} resent or late ({resent_percent}%), with {psn_gaps:gap} here.",
             "Check discard and CRC counters from {sender} to {receiver}. Gaps point to the path before the "
             "observation point, and resends without gaps to the path after it."},
            {{"where", text(sent.late == 0     ? "after"
                            : sent.resent == 0 ? "before"
                                               : "both")},
             {"packets", number(sent.packets)},
             {"resent_packets", number(resent)},
             {"resent_percent", share},
             {"psn_gaps", number(sent.gaps)}}};
}

Finding out_of_sync(const Subject &subject, const Tally &total) {
    return {
        FindingKind::lost_sync,
        Severity::notice,
        static_cast<double>(total.bytes),
        subject,
        {"The MPA framing from {sender} is not known, after {psn_gaps:gap} here, so its messages and payload are too "
         "low.",
         "Packets and bytes are still counted. Check the mirror port or the capture for drops and truncation; "
         "with neither, the handshake was missed, or the sender's framing or markers are at fault."},
        {{"psn_gaps", number(total.gaps)}}};
}

} // namespace

void examine_iwarp(const Sample &sample, const Activity &activity, std::vector<Finding> &findings) {
    for (const std::size_t way : {to_server, to_client}) {
        const FlowSample &flow = sample.flows[way];
        if (flow.terminate)
            findings.push_back(terminated(Subject::of(sample, way), *flow.terminate));
        if (activity[way].resent + activity[way].late != 0)
            findings.push_back(tcp_loss(Subject::of(sample, way), activity[way]));
        if (flow.lost_sync)
            findings.push_back(out_of_sync(Subject::of(sample, way), flow.totals));
    }
}

} // namespace rocetop
