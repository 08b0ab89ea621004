// An adapter's own sniffer: a raw-packet QP that a flow rule of type IBV_FLOW_ATTR_SNIFFER gives a copy of every frame
// of a port. See ibv_create_flow(3) and ibv_create_cq_ex(3).
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/mapping.hpp"
#include "base/text.hpp"
#include "collect/capture/adapter_clock.hpp"
#include "collect/capture/frame_source.hpp"
#include "collect/host/verbs.hpp"

#include <fmt/core.h>
#include <infiniband/verbs.h>
#include <poll.h>

#include <array>
#include <numeric>
#include <span>

namespace rocetop {
namespace {

constexpr int deepest_queue = 32768;
// A frame that does not fit its receive puts the QP in the error state. So each receive has a slot of its own for the
// headers, and all share one for the rest, which nobody reads.
constexpr std::uint32_t overflow_size = 16384;
constexpr std::size_t polled_at_a_time = 1024;

template <typename Object>
using Verb = std::unique_ptr<Object, int (*)(Object *)>;

class Sniffer final : public FrameSource {
public:
    Sniffer(std::string name, const std::string &device, std::uint8_t port) : name_(std::move(name)), port_(port) {
        open_device(device);
        inspect();
        make_queues();
        start();
    }

    void receive(FrameBatch &batch, std::chrono::milliseconds patience) override {
        if (take_completions(batch))
            return;
        // What completed before the queue was armed raises no event, so it is polled once more.
        demand(ibv_req_notify_cq(cq_.get(), 0), "cannot ask for completions");
        pollfd ready{channel_->fd, POLLIN, 0};
        if (take_completions(batch) || ::poll(&ready, 1, static_cast<int>(patience.count())) <= 0)
            return;
        ibv_cq *which = nullptr;
        void *context = nullptr;
        check(ibv_get_cq_event(channel_.get(), &which, &context), "the adapter has gone");
        ibv_ack_cq_events(which, 1);
        take_completions(batch);
    }

    // The port's count of packets that found no receive, on any QP. It has 32 bits.
    std::optional<std::uint64_t> drops() override {
        try {
            const auto count = parse_number(trimmed(read_file(drop_counter_, 64).value_or("")));
            if (!count)
                return std::nullopt;
            drops_ += static_cast<std::uint32_t>(*count - last_count_.value_or(*count));
            last_count_ = count;
            return drops_;
        } catch (const Error &) {
            drop_counter_.clear(); // each try can put a line in the kernel's log
            return std::nullopt;
        }
    }

    std::string note() const override {
        return fmt::format("{} buffers, {} timestamps", depth_, clock_ ? "hardware" : "software");
    }

private:
    [[noreturn]] void refuse(std::string_view why) const { throw Error(fmt::format("cannot open {}: {}", name_, why)); }

    static void demand(int error, std::string_view what) {
        if (error != 0)
            throw SystemError(what, error);
    }

    void require(int error, std::string_view what) const {
        if (error != 0)
            throw SystemError(fmt::format("cannot open {}: cannot {}", name_, what), error,
                              error == EPERM || error == EACCES ? "it needs root, or CAP_NET_RAW"
                              : error == ENOMEM                 ? "it needs CAP_IPC_LOCK, or ulimit -l 16384"
                                                                : "use a mirror port or sFlow instead");
    }

    template <typename Object>
    Object *made(Object *object, std::string_view what) const {
        require(object != nullptr ? 0 : errno != 0 ? errno : EIO, what);
        return object;
    }

    void open_device(const std::string &device) {
        if (!verbs_problem().empty())
            refuse(verbs_problem() + "; install libibverbs and its providers");
        context_ = open_verbs_device(device);
        if (!context_ && errno == ENODEV)
            refuse("libibverbs has no such device; rocectl devices lists them, and ibverbs-providers has the drivers");
        const ibv_device *opened = made(context_.get(), "open the device")->device;
        drop_counter_ = fmt::format("{}/ports/{}/hw_counters/out_of_buffer", opened->ibdev_path, port_);
    }

    void inspect() {
        ibv_device_attr_ex adapter{};
        require(ibv_query_device_ex(context_.get(), nullptr, &adapter), "query the device");
        const ibv_device_attr &limits = adapter.orig_attr;
        if (port_ > limits.phys_port_cnt)
            refuse(fmt::format("its ports end at {}", limits.phys_port_cnt));
        ibv_port_attr port{};
        require(ibv_query_port(context_.get(), port_, &port), "query the port");
        if (port.link_layer != IBV_LINK_LAYER_ETHERNET)
            refuse("its port is native InfiniBand, which is not supported");
        if ((limits.device_cap_flags & IBV_DEVICE_MANAGED_FLOW_STEERING) == 0)
            refuse("it has no sniffer, since it steers no flows; for Soft-RoCE attach its Ethernet interface, and for "
                   "other adapters use a mirror port or sFlow");

        // Providers add one to a CQ's size and round it up to a power of two.
        depth_ = std::min({deepest_queue, limits.max_qp_wr, limits.max_cqe}) - 1;
        if (adapter.completion_timestamp_mask != 0 && adapter.hca_core_clock != 0)
            clock_.emplace(adapter.hca_core_clock, adapter.completion_timestamp_mask);
    }

    void make_queues() {
        pd_.reset(made(ibv_alloc_pd(context_.get()), "make a protection domain"));
        slots_ = Mapping::anonymous(depth_ * snap_length + overflow_size);
        // NOLINTNEXTLINE(readability-redundant-parentheses): they keep a macro off, which needs a newer libibverbs
        mr_.reset(made((ibv_reg_mr)(pd_.get(), slots_.as<void>(), slots_.size(), IBV_ACCESS_LOCAL_WRITE),
                       "register its buffers"));
        channel_.reset(made(ibv_create_comp_channel(context_.get()), "make a completion channel"));

        ibv_cq_init_attr_ex completions{};
        completions.cqe = depth_;
        completions.channel = channel_.get();
        completions.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | (clock_ ? IBV_WC_EX_WITH_COMPLETION_TIMESTAMP : 0);
        polled_ = made(ibv_create_cq_ex(context_.get(), &completions), "make a completion queue");
        cq_.reset(ibv_cq_ex_to_cq(polled_));

        ibv_qp_init_attr queue{};
        queue.send_cq = queue.recv_cq = cq_.get();
        queue.cap.max_recv_wr = depth_;
        queue.cap.max_recv_sge = 2;
        queue.qp_type = IBV_QPT_RAW_PACKET;
        qp_.reset(made(ibv_create_qp(pd_.get(), &queue), "make a raw-packet QP"));
    }

    // The rule comes last, so that the first frame finds a receive.
    void start() {
        ibv_qp_attr state{};
        state.qp_state = IBV_QPS_INIT;
        state.port_num = port_;
        require(ibv_modify_qp(qp_.get(), &state, IBV_QP_STATE | IBV_QP_PORT), "initialise the QP");
        std::vector<std::uint64_t> all(depth_);
        std::iota(all.begin(), all.end(), 0);
        require(post(all), "post receives");
        state.qp_state = IBV_QPS_RTR;
        require(ibv_modify_qp(qp_.get(), &state, IBV_QP_STATE), "make the QP ready");

        drops();
        ibv_flow_attr rule{};
        rule.type = IBV_FLOW_ATTR_SNIFFER;
        rule.size = sizeof(rule);
        rule.port = port_;
        flow_.reset(made(ibv_create_flow(qp_.get(), &rule), "add a sniffer rule"));
    }

    std::uint8_t *slot(std::uint64_t index) const { return slots_.as<std::uint8_t>() + index * snap_length; }

    // As one list, which rings the adapter's doorbell once.
    int post(std::span<const std::uint64_t> indexes) {
        pieces_.resize(indexes.size());
        requests_.resize(indexes.size());
        for (std::size_t i = 0; i < indexes.size(); i++) {
            pieces_[i] = {{{reinterpret_cast<std::uintptr_t>(slot(indexes[i])), snap_length, mr_->lkey},
                           {reinterpret_cast<std::uintptr_t>(slot(depth_)), overflow_size, mr_->lkey}}};
            requests_[i] = {indexes[i], i + 1 < indexes.size() ? &requests_[i + 1] : nullptr, pieces_[i].data(), 2};
        }
        ibv_recv_wr *refused = nullptr;
        return ibv_post_recv(qp_.get(), requests_.data(), &refused);
    }

    // False if there were none.
    bool take_completions(FrameBatch &batch) {
        ibv_poll_cq_attr none{};
        int result = ibv_start_poll(polled_, &none);
        if (result == ENOENT)
            return false;
        demand(result, "cannot poll for frames");

        const Nanos began = monotonic_now();
        ibv_wc_status status = IBV_WC_SUCCESS;
        used_.clear();
        while (result == 0 && (status = polled_->status) == IBV_WC_SUCCESS) {
            batch.add(clock_ ? clock_->time_of(ibv_wc_read_completion_ts(polled_), began) : monotonic_now(),
                      decode_ethernet(slot(polled_->wr_id), std::min(ibv_wc_read_byte_len(polled_), snap_length)));
            used_.push_back(polled_->wr_id);
            result = used_.size() < polled_at_a_time ? ibv_next_poll(polled_) : ENOENT;
        }
        ibv_end_poll(polled_);
        if (status != IBV_WC_SUCCESS)
            throw Error(fmt::format("a receive failed: {}", ibv_wc_status_str(status)));
        demand(result != ENOENT ? result : 0, "cannot poll for frames");
        demand(post(used_), "cannot post receives");
        return true;
    }

    std::string name_;
    std::uint8_t port_;
    std::uint32_t depth_ = 0;
    std::optional<AdapterClock> clock_;
    std::filesystem::path drop_counter_;
    std::optional<std::uint64_t> last_count_;
    std::uint64_t drops_ = 0;
    std::vector<std::uint64_t> used_;
    std::vector<std::array<ibv_sge, 2>> pieces_;
    std::vector<ibv_recv_wr> requests_;

    // Each is destroyed before those that it uses.
    Mapping slots_;
    VerbsDevice context_{nullptr, ibv_close_device};
    Verb<ibv_pd> pd_{nullptr, ibv_dealloc_pd};
    Verb<ibv_mr> mr_{nullptr, ibv_dereg_mr};
    Verb<ibv_comp_channel> channel_{nullptr, ibv_destroy_comp_channel};
    Verb<ibv_cq> cq_{nullptr, ibv_destroy_cq};
    ibv_cq_ex *polled_ = nullptr; // the same queue
    Verb<ibv_qp> qp_{nullptr, ibv_destroy_qp};
    Verb<ibv_flow> flow_{nullptr, ibv_destroy_flow};
};

} // namespace

std::unique_ptr<FrameSource> open_sniffer(const std::string &device_and_port) {
    const std::string name = std::string(sniffer_prefix) + device_and_port;
    const std::size_t colon = device_and_port.find(':');
    const std::uint64_t port =
        colon == std::string::npos ? 1 : parse_number(device_and_port.substr(colon + 1)).value_or(0);
    if (port == 0 || port > UINT8_MAX)
        throw Error(fmt::format("cannot open {}: write rdma:DEVICE, or rdma:DEVICE:PORT with a port from 1", name));
    return std::make_unique<Sniffer>(name, device_and_port.substr(0, colon), static_cast<std::uint8_t>(port));
}

std::string warning_about_source(std::string_view name) {
    if (!name.starts_with(sniffer_prefix))
        return "";
    return fmt::format("{} copies every frame of its port to this host, which slows RDMA traffic; this route is "
                       "untried on hardware",
                       name);
}

} // namespace rocetop
