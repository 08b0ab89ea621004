// A queue pair of this host. These types are trivially copyable: they cross the control socket.
#pragma once

#include "base/host_port.hpp"
#include "model/port.hpp"
#include "model/session.hpp"

namespace rocetop {

// The kernel's enum ib_qp_type and enum ib_qp_state.
enum class QpType : std::uint8_t { smi, gsi, rc, uc, ud, raw_packet = 8, xrc_initiator, xrc_target, driver = 0xff };
enum class QpState : std::uint8_t { reset, init, rtr, rts, sqd, sqe, error };

constexpr auto qp_state_names = std::to_array<std::string_view>({"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"});

// What the connection manager knows, for the queue pairs that used it.
struct ManagedConnection {
    SocketAddress local;
    SocketAddress peer;
    bool disconnected = false;
    std::optional<bool> is_client = {};
};

// What the owner set up. Netlink leaves it out, so only the hooks know it.
struct QpPath {
    std::optional<Address> local;
    std::optional<Address> peer;
    flow_protocol protocol = PROTOCOL_NONE;
    std::optional<std::uint16_t> mtu;
    std::optional<std::uint8_t> gid_index;
    std::optional<std::uint8_t> traffic_class;
    std::optional<std::uint8_t> timeout; // 4.096 us times 2 to this power, or 0 for none
    std::optional<std::uint8_t> retries;

    // From sending a request to giving it up. Nothing if that is not known, or never happens.
    std::optional<Nanos> patience() const {
        return timeout > 0 && retries ? std::optional(Nanos(std::int64_t{4096} << (*timeout % 32)) * (*retries + 1))
                                      : std::nullopt;
    }
};

struct QpFacts {
    DeviceName device;
    std::uint32_t port = 0; // 0 until it has one
    std::uint32_t number = 0;
    std::optional<std::uint32_t> peer_number = {}; // RC and UC
    QpType type = QpType::rc;
    QpState state = QpState::reset;
    std::optional<ManagedConnection> managed = {};
    QpPath path = {};
    FixedText<16> subtype = {};                 // a driver's name for a type of its own, such as DCI
    bool is_devx = false;                       // the RDMA core does not know it
    std::optional<std::uint32_t> send_psn = {}; // each is the next one
    std::optional<std::uint32_t> receive_psn = {};

    bool is_xrc() const { return type == QpType::xrc_initiator || type == QpType::xrc_target; }
    bool has_one_peer() const { return type == QpType::rc || type == QpType::uc || is_xrc(); }
    bool is_connected() const { return has_one_peer() && state >= QpState::rtr && state != QpState::error; }
    std::optional<Address> local_address() const {
        return path.local || !managed ? path.local : managed->local.address;
    }
    std::optional<Address> peer_address() const { return path.peer || !managed ? path.peer : managed->peer.address; }
};

struct OwnedQp : QpFacts {
    Owner owner = {};
};

} // namespace rocetop
