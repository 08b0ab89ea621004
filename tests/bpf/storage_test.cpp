// Which storage requests are counted, and as what.
#include "storage_case.hpp"
#include "support/feed.hpp"
#include "support/tunnel.hpp"

#include <fmt/core.h>

#include <random>

namespace rocetop::test {
namespace {

using StorageCounts = StorageCase;
ON_EVERY_HOOK(StorageCounts);

// A queue pair of its own for each, whose PSNs would otherwise let either pair with the other.
StorageSession session_of(StorageWire wire) {
    const auto number = static_cast<std::uint32_t>(wire);
    return StorageSession(wire, Connection(18 + number, 24 + number, {.src = ip(fmt::format("192.0.2.1{}", number))}));
}

TEST_P(StorageCounts, ReadsWritesAndErrorsOfEachProtocolWithNoSightOfTheConnect) {
    for (const StorageWire wire : every_storage_wire) {
        SCOPED_TRACE(static_cast<int>(wire));
        StorageSession session = session_of(wire);
        feed(session.exchange({.id = 1, .bytes = 4096}));
        feed(session.exchange({.id = 2, .bytes = 512}));
        feed(session.exchange({.id = 3, .status = 5}));
        feed(session.exchange({.id = 4, .is_write = true, .bytes = 8192}));
        const std::vector<StorageRecord> all = rows();
        ASSERT_EQ(all.size(), 2);
        EXPECT_EQ(name_of(all[0].protocol), wire == StorageWire::nvme   ? "nvme-of"
                                            : wire == StorageWire::iser ? "iser"
                                                                        : "nfs");
        EXPECT_EQ(all[0].server, ip("192.0.2.2"));
        EXPECT_EQ(std::tuple(all[0].operation, all[0].requests, all[0].bytes, all[0].errors),
                  std::tuple(STORAGE_READ, 3, 4608, 1));
        EXPECT_EQ(all[0].status, wire == StorageWire::iser ? 0x205 : 5);
        EXPECT_EQ(std::tuple(all[1].operation, all[1].requests, all[1].bytes, all[1].errors),
                  std::tuple(STORAGE_WRITE, 1, 8192, 0));
        EXPECT_EQ(all[0].times[TIME_SERVER].samples() + all[1].times[TIME_SERVER].samples(), 4);
        EXPECT_TRUE(rows().empty());
    }
}

TEST_P(StorageCounts, AThousandAtOnceThatCompleteInAnyOrder) {
    StorageSession session;
    std::vector<Request> requests;
    for (std::uint32_t tag = 0; tag < 1000; tag++) // Linux has a generation in the top four bits
        feed(session.command(requests.emplace_back(Request{.id = tag % 2 << 12 | tag / 2, .bytes = 512})));
    feed(session.server_ack());
    std::ranges::shuffle(requests, std::mt19937(requests.size()));
    for (const Request &request : requests)
        feed(session.completion(request));
    const StorageRecord reads = row();
    EXPECT_EQ(reads.requests, 1000);
    EXPECT_EQ(reads.times[TIME_SERVER].samples(), 1000);
    EXPECT_TRUE(datapath_->table().storage()->read_open_requests().empty());
}

// The queue holds the first requests itself, so this one's id is at first in the shared map and then in the queue.
TEST_P(StorageCounts, AnIdThatComesAgainReplacesItsRequestWhereverThatIs) {
    StorageSession session;
    for (std::uint32_t id = 0; id <= HELD_REQUESTS; id++)
        feed(session.command({.id = id, .bytes = 512}));
    feed(session.server_ack());
    for (std::uint32_t id = 0; id < HELD_REQUESTS; id++)
        feed(session.completion({.id = id, .bytes = 512}));
    EXPECT_EQ(datapath_->table().storage()->read_open_requests().size(), 1);
    feed(session.exchange({.id = HELD_REQUESTS, .bytes = 1024}));
    EXPECT_EQ(row().bytes, HELD_REQUESTS * 512 + 1024);
    EXPECT_TRUE(datapath_->table().storage()->read_open_requests().empty());
}

TEST_P(StorageCounts, ForgottenRequestsAreGoneFromTheQueueAndFromTheSharedMap) {
    StorageSession session;
    for (std::uint32_t id = 0; id < 2 * HELD_REQUESTS; id++)
        feed(session.command({.id = id, .bytes = 512}));
    FlowTable &table = datapath_->table();
    const auto open = table.storage()->read_open_requests();
    EXPECT_EQ(open.size(), 2 * HELD_REQUESTS);
    for (const auto &[key, request] : open)
        table.forget_request(request.slot, key);
    EXPECT_TRUE(table.storage()->read_open_requests().empty());
}

// Only a few of a flow's Sends are looked at after its first, unless it is known to be storage.
TEST_P(StorageCounts, AnAdoptedSessionLosesNoLaterRequest) {
    StorageSession session;
    NativeTable earlier(8);
    for (std::uint32_t id = 0; id < 20; id++)
        for (const Packet &packet : session.exchange({.id = id}))
            test::feed(earlier, packet);
    datapath_->table().adopt(earlier, 1);
    datapath_->table().adopt(earlier, 2);
    feed(session.exchange({.id = 20}));
    EXPECT_EQ(row().requests, 1);
}

TEST_P(StorageCounts, ResentPacketsCountOnceThoughTheIdIsInUseAgain) {
    StorageSession session;
    const std::vector<Packet> first = session.exchange({.id = 7});
    feed(first);
    feed(session.command({.id = 7, .is_write = true}));
    feed(first);
    EXPECT_EQ(row().requests, 1);
    feed(session.completion({.id = 7}));
    EXPECT_EQ(row().operation, STORAGE_WRITE);
}

TEST_P(StorageCounts, OnAVlanOverIpv6AndInsideAMirrorsTunnel) {
    StorageSession session(StorageWire::nfs4,
                           Connection(18, 24, {.vlans = {100}, .src = ip("2001:db8::1"), .dst = ip("2001:db8::2")}));
    for (const Packet &packet : session.exchange({}))
        feed(Tunnel{.type = Tunnel::erspan_iii}.wrap(packet));
    const StorageRecord reads = row();
    EXPECT_EQ(std::tuple(reads.client, reads.vlan, reads.bytes), std::tuple(ip("2001:db8::1"), 100, 4096));
}

TEST_P(StorageCounts, AShortSnapLengthHidesWhatItCuts) {
    for (const StorageWire wire : {StorageWire::nvme, StorageWire::nfs4}) {
        StorageSession session = session_of(wire);
        for (const Packet &packet : session.exchange({}))
            feed(packet.frame(128));
        const StorageRecord seen = row();
        const bool is_whole = wire == StorageWire::nvme;
        EXPECT_EQ(seen.requests, 1);
        EXPECT_EQ(seen.operation, is_whole ? STORAGE_READ : STORAGE_UNKNOWN);
        EXPECT_EQ(seen.bytes_hidden, is_whole ? 0 : 1);
        EXPECT_EQ(seen.status_hidden, is_whole ? 0 : 1);
    }
}

TEST_P(StorageCounts, ASnapLengthThatHidesWhetherItIsStorageIsCounted) {
    for (const StorageWire wire : every_storage_wire) {
        StorageSession session = session_of(wire);
        for (const Packet &packet : session.exchange({}))
            feed(packet.frame(wire == StorageWire::nvme ? 80 : 104));
        const StorageReading reading = tracker_->storage(Look::take);
        EXPECT_TRUE(reading.records.empty());
        EXPECT_NE(reading.cut_off, 0) << static_cast<int>(wire);
    }
    feed(client.send(0, 64));
    feed(client.send(1, 1000).frame(80));
    EXPECT_EQ(tracker_->storage(Look::take).cut_off, 0);
}

TEST_P(StorageCounts, AnNfsReadAtTheEndOfAFileHasTheBytesOfItsReply) {
    for (const StorageWire wire : {StorageWire::nfs3, StorageWire::nfs4}) {
        StorageSession session = session_of(wire);
        feed({session.command({.bytes = 4096}), session.server_ack(), session.completion({.bytes = 100})});
        EXPECT_EQ(row().bytes, 100);
        feed(session.exchange({.status = 10008})); // "try again later"
        const StorageRecord delayed = row();
        EXPECT_EQ(std::tuple(delayed.requests, delayed.bytes, delayed.errors), std::tuple(1, 0, 0));
    }
}

TEST_P(StorageCounts, ALogPageOfTheAdminQueueIsNoRead) {
    StorageSession session;
    Bytes log_page = storage_command(StorageWire::nvme, {.bytes = 512});
    log_page[42] = 512 / 4 - 1;
    Bytes of_admin_queue = storage_completion(StorageWire::nvme, {});
    of_admin_queue[10] = 0;
    feed({session.client_sends(log_page), session.server_ack(), session.server_sends(of_admin_queue)});
    EXPECT_EQ(row().operation, STORAGE_OTHER);
    // The same bytes on another queue are the address of a block.
    feed({session.client_sends(log_page), session.server_ack(), session.completion({})});
    EXPECT_EQ(row().operation, STORAGE_READ);
}

// SPDK's target gives 0 for the queue in every completion.
TEST_P(StorageCounts, AReadIsNoLogPageForWantOfAQueueNumber) {
    StorageSession session;
    const auto outcome = [&](std::uint32_t bytes, std::uint32_t status, std::size_t snap_length) {
        Bytes read = storage_command(StorageWire::nvme, {.bytes = bytes});
        read[42] = static_cast<std::uint8_t>(bytes / 4 - 1); // a block whose address looks like a log page's size
        read[43] = static_cast<std::uint8_t>((bytes / 4 - 1) >> 8);
        Bytes completion = storage_completion(StorageWire::nvme, {.status = status});
        completion[10] = 0;
        feed(session.client_sends(read).frame(snap_length));
        feed({session.server_ack(), session.server_sends(completion)});
        const StorageRecord seen = row();
        return std::pair(seen.operation, seen.status);
    };
    EXPECT_EQ(outcome(4096, 0, 128), std::pair(STORAGE_READ, 0U));
    EXPECT_EQ(outcome(512, 0, 96), std::pair(STORAGE_READ, 0U));
    for (const std::size_t snap_length : {96, 128}) {
        EXPECT_EQ(outcome(512, 0x281, snap_length), std::pair(STORAGE_READ, 0x281U));
        EXPECT_EQ(outcome(512, 0x006, snap_length), std::pair(STORAGE_READ, 0x006U));
        EXPECT_EQ(outcome(512, 0x109, snap_length), std::pair(STORAGE_OTHER, 0U)); // no such log page
    }
}

// SPDK lists the pieces of a scattered buffer after the command.
Bytes with_list_of_buffers(const Request &request, std::uint32_t pieces) {
    Bytes capsule = storage_command(StorageWire::nvme, request);
    Request piece = request;
    piece.bytes /= pieces;
    for (std::uint32_t i = 0; i < pieces; i++, piece.id++) {
        const Bytes alone = storage_command(StorageWire::nvme, piece);
        capsule.insert(capsule.end(), alone.begin() + 24, alone.begin() + 40);
        capsule.back() = 0x40;
    }
    std::fill_n(capsule.begin() + 24, 16, 0);
    capsule[32] = static_cast<std::uint8_t>(16 * pieces);
    capsule[33] = static_cast<std::uint8_t>(16 * pieces >> 8);
    capsule[39] = 0x31;
    return capsule;
}

TEST_P(StorageCounts, AnNvmeCommandWithAListOfBuffersHasTheBytesOfAll) {
    StorageSession session;
    for (const std::uint32_t pieces : {2, 16}) {
        const Request write = {.is_write = true, .bytes = 8192};
        feed({session.client_sends(with_list_of_buffers(write, pieces)), session.server_ack()});
        feed(session.data(write));
        feed(session.completion(write));
        const StorageRecord writes = row();
        EXPECT_EQ(std::tuple(writes.operation, writes.requests, writes.bytes), std::tuple(STORAGE_WRITE, 1, 8192));
        EXPECT_TRUE(datapath_->table().storage()->read_open_requests().empty());
    }
    feed(session.client_sends(with_list_of_buffers({}, 2)).frame(128));
    feed({session.server_ack(), session.completion({})});
    const StorageRecord reads = row();
    EXPECT_EQ(std::tuple(reads.operation, reads.bytes, reads.bytes_hidden), std::tuple(STORAGE_READ, 0, 1));
}

TEST_P(StorageCounts, ProtectionInformationIsNoDataAndAZoneAppendIsAWrite) {
    StorageSession session;
    Bytes append = storage_command(StorageWire::nvme, {.is_write = true, .bytes = 4096 + 8 * 8});
    append[0] = 0x7d;
    feed({session.client_sends(append), session.server_ack(), session.completion({})});
    const StorageRecord writes = row();
    EXPECT_EQ(std::tuple(writes.operation, writes.bytes), std::tuple(STORAGE_WRITE, 4096));
}

class StorageAnswers : public StorageCase {
protected:
    // The status that is counted for a request that moved no data.
    std::uint32_t status_of(StorageSession &session, const Bytes &command, const Bytes &completion) {
        feed({session.client_sends(command), session.server_ack(), session.server_sends(completion)});
        const StorageRecord seen = row();
        EXPECT_EQ(std::tuple(seen.requests, seen.bytes, seen.errors), std::tuple(1, 0, seen.status != 0 ? 1 : 0));
        return seen.status;
    }
};
ON_EVERY_HOOK(StorageAnswers);

TEST_P(StorageAnswers, NvmeThatHasTheHostAskAgainIsNoError) {
    StorageSession session;
    const auto counted = [&](std::uint32_t status) {
        return status_of(session, storage_command(StorageWire::nvme, {}),
                         storage_completion(StorageWire::nvme, {.status = status}));
    };
    EXPECT_EQ(counted(0x302), 0);
    EXPECT_EQ(counted(0x303), 0);
    EXPECT_EQ(counted(0x021), 0);
    EXPECT_EQ(counted(0x4303), 0x303); // with "do not retry"
    EXPECT_EQ(counted(0x4302), 0x302);
    EXPECT_EQ(counted(0x301), 0x301);
}

TEST_P(StorageAnswers, ASeekBeyondTheLastDataIsNoError) {
    StorageSession session(StorageWire::nfs4);
    const Bytes read = storage_command(StorageWire::nfs4, {});
    Bytes seek = read;
    std::uint8_t &operation = seek.at(seek.size() - 29);
    ASSERT_EQ(std::exchange(operation, 69), 25);
    EXPECT_EQ(status_of(session, seek, storage_completion(StorageWire::nfs4, {.status = 6})), 0);
    EXPECT_EQ(status_of(session, seek, storage_completion(StorageWire::nfs4, {.status = 5})), 5);
    EXPECT_EQ(status_of(session, read, storage_completion(StorageWire::nfs4, {.status = 6})), 6);
}

TEST_P(StorageAnswers, AKerberosContextThatHasEndedIsNoError) {
    StorageSession session(StorageWire::nfs4);
    const auto counted = [&](std::uint32_t fault) {
        Bytes denial;
        for (const std::uint32_t word : {1U, 1U, 128U, 0U, 0U, 0U, 0U, 1U, 1U, 1U, 1U, fault})
            put(denial, word, 4);
        return status_of(session, storage_command(StorageWire::nfs4, {}), denial);
    };
    EXPECT_EQ(counted(13), 0);
    EXPECT_EQ(counted(14), 0);
    EXPECT_EQ(counted(5), STATUS_RPC_DENIED | 1); // too weak
}

TEST_P(StorageAnswers, ScsiThatHasTheInitiatorAskAgainIsNoError) {
    StorageSession session(StorageWire::iser);
    const Bytes read = storage_command(StorageWire::iser, {});
    for (const int busy_or_full : {0x08, 0x28}) {
        Bytes response = storage_completion(StorageWire::iser, {});
        response[31] = static_cast<std::uint8_t>(busy_or_full);
        EXPECT_EQ(status_of(session, read, response), 0);
    }
    for (const bool has_descriptors : {false, true}) {
        Bytes not_ready = storage_completion(StorageWire::iser, {.status = 2});
        const std::size_t code = has_descriptors ? 80 : 90;
        not_ready[78] = has_descriptors ? 0x72 : 0x70;
        not_ready[79] = has_descriptors ? 2 : 0;
        not_ready[code] = 0x04;
        not_ready[code + 1] = 0x0a; // the path is changing its state
        EXPECT_EQ(status_of(session, read, not_ready), 0);
        not_ready[code + 1] = 0x03; // it needs an operator
        EXPECT_EQ(status_of(session, read, not_ready), 0x202);
    }
}

TEST_P(StorageAnswers, AScsiFlushOfEitherSizeCanFail) {
    StorageSession session(StorageWire::iser);
    for (const int operation : {0x35, 0x91}) {
        Bytes flush = storage_command(StorageWire::iser, {.bytes = 0});
        flush[0] = 0x10;
        flush[29] = 0x81;
        flush[60] = static_cast<std::uint8_t>(operation);
        EXPECT_EQ(status_of(session, flush, storage_completion(StorageWire::iser, {.status = 3})), 0x203);
    }
}

TEST_P(StorageCounts, OtherSendsOfTheSameSizesAreNotStorageAndTakeNoRoom) {
    StorageSession session;
    std::mt19937 random(static_cast<unsigned>(GetParam()));
    for (std::size_t i = 0; i < 600; i++) {
        Bytes request(i % 2 == 0 ? 64 : 128, static_cast<std::uint8_t>(i % 3 == 0 ? 0 : 0x40));
        if (i % 3 == 2)
            std::ranges::generate(request, random);
        feed({session.client_sends(request), session.server_ack(), session.server_sends(Bytes(16))});
    }
    EXPECT_TRUE(rows().empty());
    for (Slot slot = 1; slot <= table_capacity; slot++)
        ASSERT_EQ(static_cast<unsigned>(datapath_->table().at(slot).storage), STORAGE_NONE);
}

TEST_P(StorageCounts, ASessionIsRecognisedAfterManySendsOfNoKnownKind) {
    StorageSession session;
    for (int i = 0; i < 100; i++)
        feed({session.client_sends(Bytes(64)), session.server_ack()});
    for (std::uint32_t id = 0; id < 100; id++)
        feed(session.exchange({.id = id, .bytes = 512}));
    EXPECT_GE(row().requests, 100 - 64);
}

} // namespace
} // namespace rocetop::test
