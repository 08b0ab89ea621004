// Mailboxes are composed here by the byte offsets of the words, and so apart from the bit offsets that read them.
#include "host/mlx5.h"
#include "support/host.hpp"
#include <gtest/gtest.h>

namespace rocetop::test {
namespace {

class Mlx5 : public testing::Test, public PlayedHost { // NOLINT(misc-multiple-inheritance)
protected:
    static void put(__u8 *bytes, std::size_t offset, std::uint32_t word) {
        for (std::size_t i = 0; i < 4; i++)
            bytes[offset + i] = static_cast<__u8>(word >> (24 - 8 * i));
    }

    // False if it tells nothing.
    bool command(std::uint32_t opcode, std::uint32_t user_context = 7) {
        put(boxes.command, 0, opcode << 16 | user_context);
        put(opcode == MLX5_CREATE_QP ? boxes.answer : boxes.command, 8, 0xff000123);
        qp_event told = event(QP_MADE, 0);
        if (!mlx5_is_wanted(boxes.command) || !mlx5_read_command(&boxes, &told))
            return false;
        if (opcode == MLX5_TO_RTR) { // as HookReader looks it up
            told.gid_type = GID_TYPE_ROCEV2;
            std::ranges::copy(address("192.0.2.1").bytes, told.local.gid);
        }
        table.add(HookNews{told, opcode == MLX5_CREATE_QP ? process(100) : nullptr});
        settle();
        boxes = {};
        return true;
    }

    mlx5_mailboxes boxes{};
};

TEST_F(Mlx5, ADevxQpHasItsLifePeerAndLastAcknowledgedPsn) {
    ASSERT_TRUE(command(MLX5_CREATE_QP));
    put(boxes.context, 0x08, 5U << 29);
    put(boxes.context, 0x14, 0xaa000456);
    put(boxes.context, 0x20, 3 << 16 | 64);
    std::ranges::copy(address("192.0.2.9").bytes, &boxes.context[0x28]);
    put(boxes.context, 0x38, 26 << 16 | 0xc000);
    put(boxes.context, 0x3c, 1 << 16);
    ASSERT_TRUE(command(MLX5_TO_RTR));
    put(boxes.context, 0x20, 20U << 27);
    put(boxes.context, 0x70, 7 << 16 | 6 << 13);
    put(boxes.context, 0x78, 1000);
    ASSERT_TRUE(command(MLX5_TO_RTS));

    const QpTable::Life life = table.live().at({"dev0", 0x123});
    const QpPath &path = life->path;
    EXPECT_EQ(std::tuple(life->is_devx, life->owner->pid, life->state, life->peer_number, path.peer),
              std::tuple(true, 100U, QpState::rts, 0x456U, address("192.0.2.9")));
    EXPECT_EQ(std::tuple(path.mtu, path.gid_index, path.traffic_class, path.timeout, path.retries),
              std::tuple(4096, 3, 26 << 2, 20, 7));
    std::vector<Session> listed;
    sessions.visit(0, SIZE_MAX, [&](const Session &session) { listed.push_back(session); });
    ASSERT_EQ(listed.size(), 1U);
    EXPECT_TRUE(listed[0].s2d.lacks_derived); // nobody can ask for its PSNs

    for (const std::uint32_t last_acked : {1063, 1060}) {
        put(boxes.context, 0x00, 3U << 28);
        put(boxes.context, 0x78, 1064);
        put(boxes.context, 0x88, last_acked);
        ASSERT_TRUE(command(MLX5_QUERY_QP, 0));
        EXPECT_EQ(life->awaits_ack, last_acked != 1063);
    }
    ASSERT_TRUE(command(MLX5_DESTROY_QP));
    EXPECT_TRUE(table.live().empty());
}

TEST_F(Mlx5, OtherCommandsAndThoseThatFailedTellNothing) {
    EXPECT_FALSE(command(0x400));
    EXPECT_FALSE(command(MLX5_CREATE_QP, 0));
    boxes.answer[0] = 3;
    EXPECT_FALSE(command(MLX5_CREATE_QP));
}

TEST_F(Mlx5, TheFirmwaresOwnNumberForQp1IsNoQp) {
    put(boxes.context, 0x00, 3U << 28 | 8 << 16);
    ASSERT_TRUE(command(MLX5_QUERY_QP, 0));
    EXPECT_TRUE(table.live().empty());
}

TEST_F(Mlx5, OfCommandsThatAreNotWaitedForOnlyADevxQpsDestructionCounts) {
    for (const std::uint32_t word : {0x05010007, 0x05010000, 0x05000007, 0x050b0000, 0x02000007}) {
        put(boxes.command, 0, word);
        EXPECT_EQ(mlx5_is_destruction(boxes.command), word == 0x05010007) << word;
    }
}

TEST_F(Mlx5, ALongSendQueueThatIsRefusedIsNoWantOfRoom) {
    EXPECT_TRUE(mlx5_may_have_refused_size(-ENOMEM, 16384));
    EXPECT_FALSE(mlx5_may_have_refused_size(-ENOMEM, 385));
    EXPECT_FALSE(mlx5_may_have_refused_size(-EAGAIN, 16384));
}

TEST_F(Mlx5, AQpThatTheRdmaCoreTellsOfTooIsOneQp) {
    ASSERT_TRUE(command(MLX5_CREATE_QP));
    connect(0x123, 40, 100);
    ASSERT_EQ(table.live().size(), 1U);
    EXPECT_FALSE(table.live().begin()->second->is_devx);
}

} // namespace
} // namespace rocetop::test
