#include "collect/table/storage_reading.hpp"

#include <bit>

namespace rocetop {
namespace {

// Where a mirror's two directions take different queues, a completion can overtake its command by this much.
constexpr std::chrono::milliseconds longest_overtaking{10};

StorageRecord storage_record_of(const flow_key &key, unsigned protocol, unsigned operation, WallTime time) {
    StorageRecord record{{static_cast<storage_protocol>(protocol), std::bit_cast<Address>(key.src),
                          std::bit_cast<Address>(key.dst), unless_zero(key.vlan), vni_of(key),
                          static_cast<storage_operation>(operation)}};
    record.time = time;
    return record;
}

StorageRecord changes_of(const TallyChange &change, const Viewpoint &view) {
    const auto &[key, now, before] = change;
    StorageRecord record = storage_record_of(key, key.dst_qp, key.src_qp, view.wall(Nanos(now.last_seen)));
    record.requests = now.requests - before.requests;
    record.bytes = now.bytes - before.bytes;
    record.errors = now.errors - before.errors;
    record.bytes_hidden = now.bytes_hidden - before.bytes_hidden;
    record.status_hidden = now.status_hidden - before.status_hidden;
    record.status = record.errors != 0 ? now.status : 0;
    for (std::size_t time = 0; time < STORAGE_TIMES; time++) {
        DurationCounts counts;
        std::ranges::transform(now.buckets[time], before.buckets[time], counts.begin(), std::minus());
        record.times[time].add(counts, static_cast<double>(now.sum_ns[time] - before.sum_ns[time]) / 1e3);
    }
    return record;
}

// The server's packets have gaps, or the client has acknowledged one that was never seen.
bool may_have_passed_unseen(const FlowTable &table, const StorageMaps &maps, const open_request &request) {
    const flow &server = table.at(table.peer_of(request.slot));
    const storage_queue queue = maps.read_queue(request.slot);
    return Nanos(queue.last_doubt) + longest_overtaking > Nanos(request.started) ||
           queue.gaps != static_cast<__u32>(server.counters.psn_gaps) ||
           ((server.flags & FLOW_HAS_REQUESTS) != 0 && psn_ahead(server.exchange.acked, server.next) >= 0);
}

} // namespace

void read_storage(FlowTable &table, const Viewpoint &view, Look look, StorageReading &reading) {
    StorageMaps *maps = table.storage();
    const storage_counts counts = maps != nullptr ? maps->read_counts(look) : storage_counts{};
    reading.no_room += counts.no_room;
    reading.cut_off += counts.cut_off;
    if (maps == nullptr || counts.queues == 0)
        return;
    maps->read_tallies(look,
                       [&](const TallyChange &change) { add_storage(reading.records, changes_of(change, view)); });

    for (const auto &[key, request] : maps->read_open_requests()) {
        const Nanos waited = view.moment.now - Nanos(request.started);
        const flow &client = table.at(request.slot);
        const bool has_session = client.serial == key.serial && client.state == FLOW_LIVE;
        if (has_session && waited < longest_service)
            continue;
        // One that the transport has not acknowledged is a stall of its session.
        const bool is_overdue = has_session && key.is_buffer == 0 && (request.message.traits & STORAGE_PROMPT) != 0 &&
                                table.peer_of(request.slot) != 0 && request.stage != STAGE_FETCHING &&
                                (request.stage != STAGE_SENT || psn_ahead(client.exchange.acked, request.psn) >= 0);
        const bool is_in_doubt = is_overdue && may_have_passed_unseen(table, *maps, request);
        reading.unjudged += is_in_doubt ? 1 : 0;
        if (look == Look::take && (is_in_doubt || key.is_buffer != 0 || (!has_session && waited >= longest_service)))
            table.forget_request(request.slot, key);
        if (!is_overdue || is_in_doubt)
            continue;
        const StorageRecord blank = storage_record_of(client.key, request.message.protocol, request.message.operation,
                                                      view.wall(view.moment.now));
        add_storage(reading.records, blank);
        StorageRecord &record = *std::ranges::lower_bound(reading.records, blank.key(), {}, &StorageRecord::key);
        record.overdue++;
        record.longest_wait_us = std::max(record.longest_wait_us.value_or(0), in_seconds(waited) * 1e6);
    }
}

} // namespace rocetop
