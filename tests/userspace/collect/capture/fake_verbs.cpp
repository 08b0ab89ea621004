// An adapter with a sniffer, to preload in front of libibverbs. It aborts a caller that breaks a rule of the manual
// pages. $FAKE_VERBS is its directory in sysfs. While it has a sniffer rule, it takes frames from the datagram socket
// "wire" there, each behind a timestamp of 8 bytes, and when all is given back it makes the file "closed".
//
// Its devices are "stamping" (48 bits at 156.25 MHz), "plain", "infiniband" and "ruleless".
#include <infiniband/verbs.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#undef ibv_reg_mr

namespace {

// Few, so that every buffer is used many times.
constexpr int most_receives = 64;

void insist(bool holds, const char *rule) {
    if (!holds) {
        (void)std::fprintf(stderr, "fake_verbs: %s\n", rule);
        std::abort();
    }
}

std::string directory() {
    const char *path = std::getenv("FAKE_VERBS");
    insist(path != nullptr, "FAKE_VERBS must be set");
    return path;
}

struct Receive {
    std::uint64_t id;
    std::vector<ibv_sge> pieces;
};

struct Completion {
    std::uint64_t id;
    ibv_wc_status status;
    std::uint32_t length;
    std::uint64_t stamp;
};

struct Adapter {
    std::string name;
    verbs_context verbs{};
    ibv_pd pd{};
    ibv_mr mr{};
    ibv_comp_channel channel{};
    ibv_cq_ex cq{};
    ibv_qp qp{};
    ibv_flow flow{};
    ibv_qp_cap limits{};
    int objects = 0;
    int wire = -1;
    std::thread port;

    std::mutex mutex;
    std::condition_variable posted;
    std::deque<Receive> receives;
    std::deque<Completion> completions;
    Completion current{};
    bool polling = false;
    bool armed = false;
    bool sniffing = false;
    unsigned unacknowledged = 0;
};

Adapter *adapter; // one is open at a time

template <typename Object>
Object *lend(Object &object) {
    object.context = &adapter->verbs.context;
    adapter->objects++;
    return &object;
}

int take_back(bool unused, const char *rule) {
    insist(unused, rule);
    adapter->objects--;
    return 0;
}

// Unlike a real port, it waits for a receive, so that a test on a busy machine loses nothing.
void run_port() {
    std::vector<char> datagram(65536);
    for (ssize_t size = 0; (size = ::recv(adapter->wire, datagram.data(), datagram.size(), 0)) >= 8;) {
        std::unique_lock lock(adapter->mutex);
        adapter->posted.wait(lock, [] { return !adapter->receives.empty() || !adapter->sniffing; });
        if (!adapter->sniffing)
            return;
        const Receive receive = adapter->receives.front();
        adapter->receives.pop_front();
        Completion done{receive.id, IBV_WC_SUCCESS, static_cast<std::uint32_t>(size - 8), 0};
        std::memcpy(&done.stamp, datagram.data(), 8);
        std::span<const char> rest(&datagram[8], done.length);
        for (const ibv_sge &piece : receive.pieces) {
            const std::size_t part = std::min<std::size_t>(piece.length, rest.size());
            std::memcpy(reinterpret_cast<void *>(piece.addr), rest.data(), part);
            rest = rest.subspan(part);
        }
        done.status = rest.empty() ? IBV_WC_SUCCESS : IBV_WC_LOC_LEN_ERR;
        insist(std::cmp_less(adapter->completions.size(), adapter->cq.cqe), "a CQ must not overrun");
        adapter->completions.push_back(done);
        if (std::exchange(adapter->armed, false))
            ::eventfd_write(adapter->channel.fd, 1);
    }
}

int post_recv(ibv_qp *qp, ibv_recv_wr *request, ibv_recv_wr ** /*refused*/) {
    const std::scoped_lock lock(adapter->mutex);
    insist(qp->state != IBV_QPS_RESET, "a QP in the reset state takes no receives");
    for (; request != nullptr; request = request->next) {
        const std::span pieces(request->sg_list, request->num_sge);
        insist(pieces.size() <= adapter->limits.max_recv_sge, "too many pieces");
        insist(adapter->receives.size() + adapter->completions.size() < adapter->limits.max_recv_wr, "queue overflow");
        const auto begin = reinterpret_cast<std::uintptr_t>(adapter->mr.addr);
        for (const ibv_sge &piece : pieces)
            insist(piece.lkey == adapter->mr.lkey && piece.addr >= begin &&
                       piece.addr + piece.length <= begin + adapter->mr.length,
                   "a receive must lie in its memory region");
        adapter->receives.push_back({request->wr_id, {pieces.begin(), pieces.end()}});
    }
    adapter->posted.notify_one();
    return 0;
}

int next_completion(bool starts) {
    const std::scoped_lock lock(adapter->mutex);
    insist(adapter->polling != starts, "a batch runs from a start_poll that succeeds to its end_poll");
    if (adapter->completions.empty())
        return ENOENT;
    adapter->polling = true;
    adapter->current = adapter->completions.front();
    adapter->completions.pop_front();
    adapter->cq.wr_id = adapter->current.id;
    adapter->cq.status = adapter->current.status;
    return 0;
}

ibv_cq_ex *create_cq(ibv_context * /*context*/, ibv_cq_init_attr_ex *wanted) {
    const bool stamps = (wanted->wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP) != 0;
    insist(!stamps || adapter->name == "stamping", "only a device with a clock has timestamps");
    ibv_cq_ex &cq = adapter->cq;
    cq.cqe = static_cast<int>(wanted->cqe);
    cq.channel = wanted->channel;
    cq.start_poll = [](ibv_cq_ex *, ibv_poll_cq_attr *) { return next_completion(true); };
    cq.next_poll = [](ibv_cq_ex *) { return next_completion(false); };
    cq.end_poll = [](ibv_cq_ex *) { insist(std::exchange(adapter->polling, false), "end_poll needs a batch"); };
    if ((wanted->wc_flags & IBV_WC_EX_WITH_BYTE_LEN) != 0)
        cq.read_byte_len = [](ibv_cq_ex *) { return adapter->current.length; };
    if (stamps)
        cq.read_completion_ts = [](ibv_cq_ex *) { return adapter->current.stamp; };
    return lend(cq);
}

ibv_flow *create_flow(ibv_qp *qp, ibv_flow_attr *rule) {
    insist(rule->type == IBV_FLOW_ATTR_SNIFFER && rule->num_of_specs == 0 && rule->size == sizeof(*rule) &&
               rule->port == 1 && qp->state == IBV_QPS_RTR,
           "a sniffer rule has no specifications, and a QP that is ready");
    if (adapter->name == "ruleless") {
        errno = EOPNOTSUPP;
        return nullptr;
    }
    sockaddr_un address{AF_UNIX, {}};
    (directory() + "/wire").copy(address.sun_path, sizeof(address.sun_path) - 1);
    adapter->wire = ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    insist(::bind(adapter->wire, reinterpret_cast<sockaddr *>(&address), sizeof(address)) == 0, "cannot bind");
    adapter->sniffing = true;
    adapter->port = std::thread(run_port);
    return lend(adapter->flow);
}

int destroy_flow(ibv_flow * /*flow*/) {
    std::unique_lock lock(adapter->mutex);
    adapter->sniffing = false;
    adapter->posted.notify_one();
    lock.unlock();
    ::shutdown(adapter->wire, SHUT_RDWR);
    adapter->port.join();
    ::close(adapter->wire);
    ::unlink((directory() + "/wire").c_str());
    return take_back(true, "");
}

int query_device(ibv_context * /*context*/, const ibv_query_device_ex_input * /*input*/, ibv_device_attr_ex *found,
                 std::size_t /*size*/) {
    *found = {};
    found->orig_attr.phys_port_cnt = 1;
    found->orig_attr.max_qp_wr = most_receives;
    found->orig_attr.max_cqe = 4 * most_receives;
    found->orig_attr.device_cap_flags = IBV_DEVICE_MANAGED_FLOW_STEERING;
    if (adapter->name == "stamping") {
        found->completion_timestamp_mask = (1ULL << 48) - 1;
        found->hca_core_clock = 156'250;
    }
    return 0;
}

} // namespace

ibv_device **ibv_get_device_list(int *count) {
    constexpr std::array<std::string_view, 4> names = {"stamping", "plain", "infiniband", "ruleless"};
    static std::array<ibv_device, names.size()> devices;
    static std::array<ibv_device *, names.size() + 1> list;
    for (std::size_t i = 0; i < names.size(); i++) {
        names[i].copy(devices[i].name, sizeof(devices[i].name) - 1);
        directory().copy(devices[i].ibdev_path, sizeof(devices[i].ibdev_path) - 1);
        list[i] = &devices[i];
    }
    *count = names.size();
    return list.data();
}

void ibv_free_device_list(ibv_device ** /*list*/) {}

ibv_context *ibv_open_device(ibv_device *device) {
    insist(adapter == nullptr, "the last device was never closed");
    adapter = new Adapter;
    adapter->name = device->name;
    verbs_context &verbs = adapter->verbs;
    verbs.sz = sizeof(verbs);
    verbs.query_device_ex = query_device;
    verbs.query_port = [](ibv_context *, std::uint8_t, ibv_port_attr *port, std::size_t) {
        port->link_layer = adapter->name == "infiniband" ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
        return 0;
    };
    verbs.create_cq_ex = create_cq;
    verbs.ibv_create_flow = create_flow;
    verbs.ibv_destroy_flow = destroy_flow;
    verbs.context.device = device;
    verbs.context.abi_compat = __VERBS_ABI_IS_EXTENDED;
    verbs.context.ops.post_recv = post_recv;
    verbs.context.ops.req_notify_cq = [](ibv_cq *, int) {
        const std::scoped_lock lock(adapter->mutex);
        adapter->armed = true;
        return 0;
    };
    return &verbs.context;
}

int ibv_close_device(ibv_context * /*context*/) {
    insist(adapter->objects == 0, "a device is closed last");
    delete std::exchange(adapter, nullptr);
    const std::ofstream mark(directory() + "/closed");
    return 0;
}

ibv_pd *ibv_alloc_pd(ibv_context * /*context*/) {
    return lend(adapter->pd);
}

int ibv_dealloc_pd(ibv_pd * /*pd*/) {
    return take_back(adapter->mr.pd == nullptr && adapter->qp.pd == nullptr, "a PD outlives its MRs and QPs");
}

ibv_mr *ibv_reg_mr(ibv_pd *pd, void *address, std::size_t length, int access) {
    insist((access & IBV_ACCESS_LOCAL_WRITE) != 0, "receives need local write access");
    adapter->mr = {nullptr, pd, address, length, 0, 0x1234, 0};
    return lend(adapter->mr);
}

int ibv_dereg_mr(ibv_mr *mr) {
    mr->pd = nullptr;
    return take_back(adapter->qp.pd == nullptr, "an MR outlives the receives in it");
}

ibv_comp_channel *ibv_create_comp_channel(ibv_context * /*context*/) {
    adapter->channel.fd = ::eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
    return lend(adapter->channel);
}

int ibv_destroy_comp_channel(ibv_comp_channel *channel) {
    ::close(channel->fd);
    return take_back(adapter->cq.channel == nullptr, "a channel outlives its CQs");
}

int ibv_get_cq_event(ibv_comp_channel *channel, ibv_cq **cq, void ** /*context*/) {
    eventfd_t one = 0;
    *cq = ibv_cq_ex_to_cq(&adapter->cq);
    adapter->unacknowledged++;
    return ::eventfd_read(channel->fd, &one);
}

void ibv_ack_cq_events(ibv_cq * /*cq*/, unsigned events) {
    adapter->unacknowledged -= events;
}

int ibv_destroy_cq(ibv_cq * /*cq*/) {
    adapter->cq.channel = nullptr;
    return take_back(adapter->qp.pd == nullptr && adapter->unacknowledged == 0 && !adapter->polling,
                     "a CQ outlives its QPs, its events and its batch");
}

ibv_qp *ibv_create_qp(ibv_pd *pd, ibv_qp_init_attr *wanted) {
    insist(wanted->qp_type == IBV_QPT_RAW_PACKET && wanted->send_cq != nullptr && wanted->recv_cq != nullptr &&
               wanted->cap.max_recv_wr <= most_receives,
           "a sniffer's QP is raw, with both CQs, and within the limits");
    adapter->limits = wanted->cap;
    adapter->qp.pd = pd;
    return lend(adapter->qp);
}

int ibv_modify_qp(ibv_qp *qp, ibv_qp_attr *wanted, int mask) {
    const std::scoped_lock lock(adapter->mutex);
    insist(wanted->qp_state == qp->state + 1 && mask == (IBV_QP_STATE | (qp->state == IBV_QPS_RESET ? IBV_QP_PORT : 0)),
           "a raw QP goes to INIT with a port, then to RTR with nothing");
    qp->state = wanted->qp_state;
    return 0;
}

int ibv_destroy_qp(ibv_qp *qp) {
    qp->pd = nullptr;
    return take_back(!adapter->sniffing, "a QP outlives its rules");
}
