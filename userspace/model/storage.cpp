#include "model/storage.hpp"

#include "model/bucket_text.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

namespace rocetop {
namespace {

constexpr auto storage_protocol_names = std::to_array<std::string_view>({"nvme-of", "nfs", "iser"});
constexpr auto storage_operation_names = std::to_array<std::string_view>({"read", "write", "other", ""});
constexpr auto storage_time_names = std::to_array<std::string_view>({"latency", "network", "server"});

// The members of the key are those of a base class, which field() cannot reach from the row.
Columns<StorageRecord> storage_key_columns() {
    using K = StorageKey;
    const Columns<K> of_key = {word_field({"protocol", "Protocol", Kind::label}, &K::protocol, storage_protocol_names),
                               field({"client_ip", "Client", Kind::label}, &K::client),
                               field({"server_ip", "Server", Kind::label}, &K::server),
                               field({"vlan", "VLAN", Kind::id}, &K::vlan),
                               field({"vni", "VNI", Kind::id}, &K::vni),
                               word_field({"operation", "Op", Kind::label}, &K::operation, storage_operation_names)};
    Columns<StorageRecord> columns;
    for (const Column<K> &column : of_key)
        columns.push_back({column.info, column.value, {}, column.restore});
    return columns;
}

Column<StorageRecord> percentile_column(std::size_t time, unsigned percent) {
    constexpr auto headings = std::to_array<std::string_view>({"Latency", "Network", "Server"});
    return {{fmt::format("{}_us_p{}", storage_time_names.at(time), percent),
             fmt::format("{} p{}(us)", headings.at(time), percent)},
            [=](const StorageRecord &row) { return real(row.times.at(time).percentile(percent)); }};
}

} // namespace

double duration_floor_us(std::size_t bucket) {
    constexpr std::size_t steps = 1U << DURATION_STEP_BITS;
    const int octave = static_cast<int>(bucket / steps) + FIRST_DURATION_OCTAVE;
    return std::ldexp(static_cast<double>(steps + bucket % steps), octave - DURATION_STEP_BITS) / 1e3;
}

DurationCounts Durations::counts() const {
    DurationCounts all{};
    parse_buckets(buckets, all);
    return all;
}

void Durations::add(const DurationCounts &more, double more_us) {
    const DurationCounts before = counts();
    buckets.clear();
    for (std::size_t bucket = 0; bucket < more.size(); bucket++)
        if (const std::uint64_t count = before[bucket] + more[bucket]; count != 0)
            buckets += fmt::format("{}{}:{}", buckets.empty() ? "" : " ", bucket, count);
    sum_us += more_us;
}

std::uint64_t Durations::samples() const {
    const DurationCounts all = counts();
    return std::reduce(all.begin(), all.end());
}

std::optional<double> Durations::mean() const {
    const std::uint64_t count = samples();
    return count != 0 ? std::optional(sum_us / static_cast<double>(count)) : std::nullopt;
}

// The middle of the bucket of that rank. If all samples are in one bucket, their mean is nearer.
std::optional<double> Durations::percentile(unsigned percent) const {
    const DurationCounts all = counts();
    const std::uint64_t total = std::reduce(all.begin(), all.end());
    const std::uint64_t rank = (total * percent + 99) / 100;
    std::uint64_t below = 0;
    for (std::size_t bucket = 0; total != 0 && bucket < all.size(); bucket++)
        if (below += all[bucket]; below >= rank)
            return all[bucket] == total ? sum_us / static_cast<double>(total)
                                        : std::midpoint(duration_floor_us(bucket), duration_floor_us(bucket + 1));
    return std::nullopt;
}

void StorageRecord::add(const StorageRecord &later) {
    began = std::min(began, later.began);
    time = std::max(time, later.time);
    requests += later.requests;
    bytes += later.bytes;
    errors += later.errors;
    bytes_hidden += later.bytes_hidden;
    status_hidden += later.status_hidden;
    status = later.status != 0 ? later.status : status;
    for (std::size_t part = 0; part < times.size(); part++)
        times[part].add(later.times[part].counts(), later.times[part].sum_us);
    overdue = std::max(overdue, later.overdue);
    longest_wait_us = std::max(longest_wait_us, later.longest_wait_us);
}

void add_storage(std::vector<StorageRecord> &totals, const StorageRecord &later) {
    const auto place = std::ranges::lower_bound(totals, later.key(), {}, &StorageRecord::key);
    if (place != totals.end() && place->key() == later.key())
        place->add(later);
    else
        totals.insert(place, later);
}

std::string_view name_of(storage_protocol protocol) {
    return storage_protocol_names.at(protocol);
}

std::string_view name_of(storage_operation operation) {
    return storage_operation_names.at(operation);
}

// The names are a contract: add, but never rename or remove.
const Columns<StorageRecord> &storage_columns() {
    using R = StorageRecord;
    static const Columns<R> columns = [] {
        Columns<R> all = storage_key_columns();
        all.push_back(field({"requests", "Requests"}, &R::requests));
        all.push_back({{"bytes", "Bytes"}, [](const R &r) { return r.bytes_hidden == 0 ? number(r.bytes) : Value(); }});
        all.push_back({{"errors", "Errors"},
                       [](const R &r) { return r.status_hidden == 0 || r.errors != 0 ? number(r.errors) : Value(); }});
        for (std::size_t time = 0; time < STORAGE_TIMES; time++)
            for (const unsigned percent : {50, 99})
                all.push_back(percentile_column(time, percent));
        all.push_back({{"last_error", "Last error", Kind::label}, [](const R &r) {
                           return r.status != 0 ? text(status_in_words(r.protocol, r.status)) : Value();
                       }});
        all.push_back(null_if_zero(field({"last_status", "Last status", Kind::id}, &R::status)));
        all.push_back(field({"overdue", "Overdue"}, &R::overdue));
        all.push_back(field({"longest_wait_us", "Longest wait(us)"}, &R::longest_wait_us));
        return all;
    }();
    return columns;
}

const Columns<StorageRecord> &stored_storage_columns() {
    using R = StorageRecord;
    static const Columns<R> columns = [] {
        Columns<R> all = {field({"time", "", Kind::label}, &R::time), field({"began", "", Kind::label}, &R::began)};
        std::ranges::copy(storage_columns(), std::back_inserter(all));
        all.push_back(field({"known_bytes", ""}, &R::bytes));
        all.push_back(field({"known_errors", ""}, &R::errors));
        all.push_back(field({"requests_with_bytes_hidden", ""}, &R::bytes_hidden));
        all.push_back(field({"requests_with_status_hidden", ""}, &R::status_hidden));
        for (std::size_t time = 0; time < STORAGE_TIMES; time++) {
            const std::string name(storage_time_names.at(time));
            all.push_back(field_at<R>(
                {name + "_us_sum", ""}, [time](auto &row) -> auto & { return row.times.at(time).sum_us; }));
            all.push_back(field_at<R>(
                {name + "_buckets", "", Kind::label}, [time](auto &row) -> auto & {
                    return row.times.at(time).buckets;
                }));
        }
        return all;
    }();
    return columns;
}

} // namespace rocetop
