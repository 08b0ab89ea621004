#include "analyse/findings/finding.hpp"

#include "base/text.hpp"
#include "model/json_writer.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <tuple>

namespace rocetop {
namespace {

std::string text_of(const Endpoint &end) {
    if (end.port)
        return fmt::format("{} port {}", end.ip.text(), *end.port);
    return end.qp ? fmt::format("{} QP {}", end.ip.text(), *end.qp) : end.ip.text();
}

std::string text_of_owner(std::string_view name, std::uint32_t pid) {
    return fmt::format("{} ({})", name, pid == 0 ? "kernel" : fmt::format("PID {}", pid));
}

std::string text_of(const Owner &owner) {
    std::string words = owner.is_known() ? text_of_owner(owner.name.text(), owner.pid)
                                         : fmt::format("{} (in another PID namespace)", owner.name.text());
    if (!owner.job.empty())
        words += fmt::format(" of job {}", owner.job.text());
    else if (!owner.pod.empty())
        words += " in pod " + owner.full_pod_name();
    return words;
}

std::string sentence_on(std::string_view role, const Process &process) {
    if (process == Process())
        return "";
    return fmt::format(" The {} is {}.", role, printable(text_of_owner(process.name.text(), process.pid)));
}

std::string text_of(const AdapterPart &part, const std::optional<Endpoint> &peer) {
    std::string words = fmt::format("{} port {}", part.device.text(), part.port);
    if (part.qp)
        words += fmt::format(" QP {} -> {}", *part.qp,
                             peer ? text_of(*peer) : fmt::format("QP {}", part.peer_qp.value_or(0)));
    if (const Owner &owner = part.owner; owner.is_known())
        words += ", " + text_of(owner);
    return words;
}

std::string expand_field(const Subject &subject, std::span<const Figure> figures, std::string_view field) {
    if (field == "sender")
        return subject.sender.value().ip.text();
    if (field == "receiver")
        return subject.receiver.value().ip.text();
    const std::size_t colon = field.find(':');
    const auto figure = std::ranges::find(figures, field.substr(0, colon), &Figure::name);
    if (figure == figures.end())
        throw std::logic_error(fmt::format("a finding's wording names {}, which is none of its figures", field));
    std::string shown = display(figure->value, Kind::amount);
    if (colon == std::string_view::npos)
        return shown;
    return fmt::format("{} {}{}", shown, field.substr(colon + 1), shown == "1" ? "" : "s");
}

std::string expand(const Subject &subject, std::span<const Figure> figures, std::string_view words) {
    std::string result;
    for (std::size_t open = words.find('{'); open != std::string_view::npos; open = words.find('{')) {
        const std::size_t close = words.find('}', open);
        result += words.substr(0, open);
        result += expand_field(subject, figures, words.substr(open + 1, close - open - 1));
        words.remove_prefix(close + 1);
    }
    return result.append(words);
}

constexpr auto kind_names =
    std::to_array<std::string_view>({"stalled",          "remote-error",       "terminate",
                                     "io-hang",          "io-error",           "link-down",
                                     "setup-failed",     "pause-storm",        "straggler",
                                     "slow-server",      "packet-loss",        "damaged-frames",
                                     "port-discards",    "connection-refused", "connection-unanswered",
                                     "congestion",       "receiver-not-ready", "ce-without-cnp",
                                     "latency-outlier",  "slow-pcie",          "path-imbalance",
                                     "version-mismatch", "dscp-mismatch",      "needless-resends",
                                     "capture-loss",     "lost-sync",          "one-direction-only",
                                     "qp-leak"});

} // namespace

std::string_view name_of(FindingKind kind) {
    return kind_names.at(static_cast<std::size_t>(kind));
}

Subject Subject::of(const Sample &sample, std::size_t way) {
    return {.session_id = sample.id,
            .sender = sample.ends[way],
            .receiver = sample.ends[1 - way],
            .vlan = sample.vlan,
            .sent_by_server = way == to_client,
            .vni = sample.vni,
            .sender_process = sample.processes[way],
            .receiver_process = sample.processes[1 - way]};
}

bool Subject::is_in(const Selection &selection) const {
    const Endpoint client = (sent_by_server ? receiver : sender).value_or(Endpoint());
    const Endpoint server = (sent_by_server ? sender : receiver).value_or(Endpoint());
    Session session;
    session.src_ip = client.ip;
    session.src_qp = client.qp;
    session.dst_ip = server.ip;
    session.dst_qp = server.qp.value_or(0);
    session.vlan = vlan;
    session.vni = vni;
    if (adapter)
        session.src_qp = adapter->qp;
    return selection.contains(session);
}

std::string Subject::text() const {
    std::string words;
    switch (type) {
    case Type::session:
    case Type::host_pair:
        words = text_of(sender.value()) + " -> " + text_of(receiver.value());
        break;
    case Type::host:
        words = text_of(receiver.value());
        break;
    case Type::interface:
        words = interface.empty() ? "the captured link" : printable(interface.text());
        break;
    case Type::port:
    case Type::queue_pair:
        words = printable(text_of(*adapter, receiver));
        break;
    case Type::process:
        words = printable(text_of(adapter->owner));
        break;
    case Type::switch_port:
        words = "switch " + agent.value().text() + (switch_port ? fmt::format(", ifIndex {}", *switch_port) : "");
        break;
    }
    if (vlan)
        words += fmt::format(", VLAN {}", *vlan);
    if (vni)
        words += fmt::format(", VNI {}", *vni);
    if (priority)
        words += fmt::format(", priority {}", *priority);
    return words;
}

Finding::Finding(FindingKind its_kind, Severity its_severity, double its_weight, Subject about, const Wording &wording,
                 std::span<const Figure> all)
    : kind(name_of(its_kind)), severity(its_severity), weight(its_weight), subject(std::move(about)),
      title(subject.text()),
      evidence(expand(subject, all, wording.evidence) + sentence_on("sender", subject.sender_process) +
               sentence_on("receiver", subject.receiver_process)),
      advice(expand(subject, all, wording.advice)), figures("{") {
    for (const Figure &figure : all) {
        figures.append(figures.size() == 1 ? "\"" : ",\"").append(figure.name).append("\":");
        append_json(figures, figure.value);
    }
    figures += '}';
}

std::string Finding::figure_text(std::initializer_list<const char *> names) const {
    const nlohmann::json all = nlohmann::json::parse(figures, nullptr, false);
    std::string words;
    for (const char *name : names)
        words += all.contains(name) ? all[name].dump() : "null";
    return words;
}

std::optional<Address> Finding::sender_address() const {
    if (subject.sender)
        return subject.sender->ip;
    const nlohmann::json all = nlohmann::json::parse(figures, nullptr, false);
    if (!all.contains("local_ip") || !all["local_ip"].is_string())
        return std::nullopt;
    return Prefix::parse(all["local_ip"].get<std::string>()).address;
}

void Finding::set_figure(const char *name, const Value &value) {
    nlohmann::ordered_json all = nlohmann::ordered_json::parse(figures, nullptr, false);
    std::string written;
    append_json(written, value);
    (all.is_object() ? all : all = nlohmann::ordered_json::object())[name] = nlohmann::ordered_json::parse(written);
    figures = all.dump();
}

// A kind that this release does not know comes last.
void rank(std::vector<Finding> &findings) {
    std::ranges::stable_sort(findings, {}, [](const Finding &finding) {
        return std::tuple(-static_cast<int>(finding.severity), std::ranges::find(kind_names, finding.kind),
                          -finding.weight);
    });
}

} // namespace rocetop
