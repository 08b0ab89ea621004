#include "model/session_columns.hpp"

#include "base/error.hpp"
#include "model/bucket_text.hpp"
#include "model/direction_fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace rocetop {
namespace {

constexpr std::array<std::string_view, 5> protocols = {"", "rocev1", "rocev2", "rocev2-ipsec", "iwarp"};
constexpr std::array<std::string_view, SERVICE_DC + 1> services = {"", "RC", "UC", "RD", "UD", "", "XRC", "MRC", "DC"};
constexpr std::array<std::string_view, 3> states = {"active", "closed", "aged"};
constexpr std::array<std::string_view, 6> pairings = {"", "cm", "psn", "deth", "host", "tcp"};
constexpr std::array<std::string_view, 5> reasons = {"interval", "closed", "aged", "cleared", "shutdown"};

ColumnInfo under_direction(ColumnInfo info, std::size_t way) {
    info.name.insert(0, way == to_server ? "s2d." : "d2s.");
    info.heading.insert(0, way == to_server ? "S2D " : "D2S ");
    return info;
}

Value value_in(const DirectionField &field, const Session &session, const Direction *direction) {
    return direction != nullptr && (field.needs & ~needs_met_by(session)) == 0 ? field.column.value(*direction)
                                                                               : Value();
}

void add_to_record(Columns<Record> &columns, const DirectionField &field, std::size_t way) {
    Column<Record> &column = columns.emplace_back(
        Column<Record>{under_direction(field.column.info, way), [field, way](const Record &record) {
                           return value_in(field, record.session, record.session.direction(way));
                       }});
    if (field.column.restore)
        column.restore = [field, way](Record &record, const Value &value) {
            Session &session = record.session;
            if (way == to_client && !session.d2s)
                session.d2s.emplace().lacks_derived = true;
            field.column.restore(way == to_server ? session.s2d : *session.d2s, value);
            session.loss_analysed |= (field.needs & needs::loss_analysis) != 0;
        };
}

Column<Record> buckets_column(std::size_t way) {

    return {under_direction({"rtt_buckets", "", Kind::label, false, 1}, way),
            [=](const Record &record) {
                const Direction *direction = record.session.direction(way);
                return direction != nullptr && direction->timing.samples != 0
                           ? Value(Buckets{record.rtt_buckets[way].data(), RTT_BUCKETS})
                           : Value();
            },
            {},
            [way](Record &record, const Value &value) { parse_buckets(stored_text(value), record.rtt_buckets[way]); }};
}

Columns<Sampling> sampling_columns() {
    return {
        {{"estimated_by", "Estimated by", Kind::label}, [](const Sampling &) { return text("sflow"); }},
        field({"agent", "Agent", Kind::label}, &Sampling::agent),
        field({"switch_port_in", "Port(I)", Kind::id}, &Sampling::port_in),
        field({"switch_port_out", "Port(O)", Kind::id}, &Sampling::port_out),
        field({"sampling_rate", "1 in", Kind::id}, &Sampling::rate),
        field({"samples", "Samples"}, &Sampling::samples),
    };
}

Column<Session> seen_by_column() {
    return {{.name = "seen_by", .heading = "Seen by", .kind = Kind::label, .edition = 1, .is_list = true},
            [](const Session &s) {
                if (s.sampling)
                    return text(s.seen_by_host ? "host,sflow" : "sflow");
                return text(s.host_only ? "host" : s.seen_by_host ? "packets,host" : "packets");
            },
            {},
            [](Session &s, const Value &value) {
                s.seen_by_host = stored_text(value).find("host") != std::string_view::npos;
                s.host_only = stored_text(value) == "host";
            }};
}

Columns<Session> make_identity_columns() {
    using S = Session;
    Columns<Session> columns = {
        field({"id", "ID", Kind::id}, &S::id),
        word_field({"protocol", "Protocol", Kind::label}, &S::protocol, protocols),
        word_field({"service", "Service", Kind::label}, &S::service, services),
        word_field({"state", "State", Kind::label}, &S::state, states),
        word_field({"paired_by", "Paired by", Kind::label}, &S::paired_by, pairings),
        field({"created", "Flow created at", Kind::label}, &S::created),
        field({"last_seen", "Last seen", Kind::label}, &S::last_seen),
        field({"src_ip", "Src IP", Kind::label}, &S::src_ip),
        field({"src_qp", "Src QP", Kind::id}, &S::src_qp),
        field({"dst_ip", "Dst IP", Kind::label}, &S::dst_ip),
        null_if_zero(field({"dst_qp", "Dst QP", Kind::id}, &S::dst_qp)),
        field({"src_port", "Src port", Kind::id}, &S::src_port),
        field({"dst_port", "Dst port", Kind::id}, &S::dst_port),
        field({"vlan", "VLAN", Kind::id}, &S::vlan),
        field({"vni", "VNI", Kind::id}, &S::vni),
        field({"service_port", "Service port", Kind::id}, &S::service_port),
        field({"path_mtu", "MTU", Kind::id}, &S::path_mtu),
        field({"mpa_revision", "MPA revision", Kind::id}, &S::mpa_revision),
        field({"mpa_crc", "MPA CRC", Kind::label}, &S::mpa_crc),
    };
    add_part(columns, owner_columns(), &S::src_owner, "src_", "Src ");
    add_part(columns, owner_columns(), &S::dst_owner, "dst_", "Dst ");
    add_part(columns, sampling_columns(), &S::sampling);
    columns.push_back(seen_by_column());
    columns.push_back(field({"summed_sessions", "Sessions", Kind::amount, false, 1}, &S::summed_sessions));
    columns.push_back(
        {{.name = "observers", .heading = "Observers", .kind = Kind::label, .edition = 2, .is_list = true},
         [](const S &s) { return text(s.observers.text()); }});
    return columns;
}

// An owner has one name, which is its command or its kernel module.
Column<Owner> name_column(ColumnInfo info, bool of_kernel) {
    return {std::move(info),
            [of_kernel](const Owner &owner) { return owner.is_kernel == of_kernel ? value_of(owner.name) : Value(); },
            {},
            [of_kernel](Owner &owner, const Value &value) {
                restore(owner.name, value);
                owner.is_kernel = of_kernel;
            }};
}

} // namespace

std::string_view name_of(Mode mode) {
    return mode == Mode::single ? "single" : "bidir";
}

std::string_view name_of(transport_service service) {
    return services.at(service);
}

const Columns<Owner> &owner_columns() {
    static const Columns<Owner> columns = {
        null_if_zero(field({"pid", "PID", Kind::id}, &Owner::pid)),
        name_column({"command", "Command", Kind::label}, false),
        field({"cgroup", "Cgroup", Kind::label}, &Owner::cgroup),
        name_column({"kernel_owner", "Kernel owner", Kind::label}, true),
        field({"job", "Job", Kind::label, false, 1}, &Owner::job),
        field({"pod", "Pod", Kind::label, false, 1}, &Owner::pod),
        field({"namespace", "Namespace", Kind::label, false, 1}, &Owner::pod_namespace),
    };
    return columns;
}

const Columns<Session> &identity_columns() {
    static const Columns<Session> columns = make_identity_columns();
    return columns;
}

const Columns<Side> &direction_columns() {
    static const Columns<Side> columns = [] {
        Columns<Side> all;
        for (const DirectionField &field : direction_fields()) {
            all.push_back(
                {field.column.info, [&field](const Side &s) { return value_in(field, s.session, &s.direction); }});
            if (field.column.is_remote)
                all.back().is_remote = [&field](const Side &s) { return field.column.is_remote(s.direction); };
        }
        return all;
    }();
    return columns;
}

const Column<Side> &direction_column(std::string_view name) {
    const Columns<Side> &columns = direction_columns();
    return columns.at(std::ranges::find(columns, name, [](const auto &c) { return c.info.name; }) - columns.begin());
}

Column<Session> of_direction(const Column<Side> &column, std::size_t way) {
    const auto on_side = [way](const auto &of_side) {
        return [way, of_side](const Session &session) {
            const Direction *direction = session.direction(way);
            return direction != nullptr ? of_side({session, *direction}) : decltype(of_side({session, session.s2d}))();
        };
    };
    Column<Session> result = {column.info, on_side(column.value)};
    if (column.is_remote)
        result.is_remote = on_side(column.is_remote);
    return result;
}

Columns<Session> session_columns(Mode mode) {
    Columns<Session> columns = identity_columns();
    for (const std::size_t way : {to_server, to_client}) {
        for (const Column<Side> &column : direction_columns()) {
            ColumnInfo &info = columns.emplace_back(of_direction(column, way)).info;
            if (mode == Mode::bidir)
                info = under_direction(info, way);
        }
        if (mode == Mode::single)
            break;
    }
    return by_edition(std::move(columns));
}

Columns<Record> record_columns() {
    Columns<Record> columns = {
        {{"type", "Type", Kind::label}, [](const Record &) { return text("session"); }},
        field({"stream", "Stream", Kind::id}, &Record::stream),
        field({"sequence", "Sequence", Kind::id}, &Record::sequence),
        field({"time", "Time", Kind::label}, &Record::time),
        word_field({"reason", "Reason", Kind::label}, &Record::reason, reasons),
    };
    add_part(columns, identity_columns(), &Record::session);
    std::erase_if(columns, [](const Column<Record> &column) {
        return column.info.name == "summed_sessions" || column.info.name == "observers";
    });
    // All of a record is about its interval, so of the interval's own fields it needs only the length.
    for (const std::size_t way : {to_server, to_client})
        for (const DirectionField &field : direction_fields())
            if (const std::string &name = field.column.info.name;
                !name.starts_with("interval.") || name == "interval.seconds")
                add_to_record(columns, field, way);
    return by_edition(std::move(columns));
}

Columns<Record> stored_record_columns() {
    Columns<Record> columns = record_columns();
    std::erase_if(columns, [](const Column<Record> &column) {
        return column.info.name == "type" || column.info.name.ends_with("_per_s");
    });
    columns.push_back(
        null_if_zero(field({"qp_failed", "", Kind::label, false, 1}, &Record::session, &Session::qp_failed)));
    for (const std::size_t way : {to_server, to_client}) {
        columns.push_back(buckets_column(way));
        for (const DirectionField &field : stored_direction_fields())
            add_to_record(columns, field, way);
    }
    return by_edition(std::move(columns));
}

Columns<Record> rolled_up_record_columns() {
    Columns<Record> columns = stored_record_columns();
    columns.push_back(field({"summed_sessions", ""}, &Record::session, &Session::summed_sessions));
    return columns;
}

Record blank_stored_record() {
    Record record;
    record.session.loss_analysed = false;
    record.session.s2d.lacks_derived = true;
    return record;
}

void complete_stored_record(Record &record) {
    double seconds = 0;
    const auto complete = [&](Direction &direction) {
        const Counters &counters = direction.counters;
        seconds = std::max(seconds, direction.interval.seconds);
        direction.interval = {direction.interval.seconds,
                              counters.packets,
                              counters.bytes,
                              counters.retransmitted_packets,
                              total_naks(counters),
                              counters.rnr_naks,
                              counters.ce_packets,
                              counters.cnps,
                              direction.timing};
    };
    complete(record.session.s2d);
    if (record.session.d2s)
        complete(*record.session.d2s);
    constexpr double a_century = 3.2e9;
    record.began = record.time - std::chrono::round<Nanos>(std::chrono::duration<double>(std::min(seconds, a_century)));
}

Columns<Session> find_columns(std::string_view name, Mode mode) {
    static const std::map<std::string, std::string> aliases = {{"rtt", "rtt_us_mean"},
                                                               {"rtt_us", "rtt_us_mean"},
                                                               {"rpt", "read_kilobytes_per_s"},
                                                               {"spt", "send_write_kilobytes_per_s"},
                                                               {"wpt", "send_write_kilobytes_per_s"}};
    std::string wanted = flat_name(name);
    const std::size_t skip = wanted.starts_with("s2d_") || wanted.starts_with("d2s_") ? 4 : 0;
    if (const auto alias = aliases.find(wanted.substr(skip)); alias != aliases.end())
        wanted.replace(skip, std::string::npos, alias->second);

    Columns<Session> found = session_columns(mode);
    std::erase_if(found, [&](const Column<Session> &column) {
        const std::string flat = flat_name(column.info.name);
        return flat != wanted && flat != "s2d_" + wanted && flat != "d2s_" + wanted;
    });
    if (found.empty())
        throw UsageError(fmt::format("there is no column '{}'; rocectl cache --list-columns names them", name));
    return found;
}

} // namespace rocetop
