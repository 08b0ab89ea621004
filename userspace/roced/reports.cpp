#include "roced/reports.hpp"

#include <nlohmann/json.hpp>

namespace rocetop {

void Reports::direct_to(const std::string &report_file) {
    if (report_file.empty()) {
        drain();
        sink_.reset();
        spool_.reset();
        std::filesystem::remove(spool_file_);
        return;
    }
    if (!spool_)
        spool_ = std::make_unique<Spool>(spool_file_, journal_.totals().records);
    sink_.reset();
    sink_ = std::make_unique<JsonLinesSink>(report_file, *spool_, journal_.stream(), &host_records_);
}

std::function<void(const Record &)> Reports::hook() {
    if (!sink_)
        return {};
    return [this](const Record &record) { spool_->put(record); };
}

void Reports::publish() {
    if (sink_)
        spool_->publish(journal_.totals().records);
}

std::uint64_t Reports::drain() {
    if (!sink_)
        return 0;
    publish();
    spool_->wait_until_empty();
    const Spool::Progress progress = spool_->progress();
    if (progress.pending == 0 && sink_->failure().empty())
        host_records_.wait_until_empty(std::chrono::seconds(1));
    return progress.pending + progress.dropped;
}

nlohmann::json Reports::status() const {
    if (!sink_)
        return nlohmann::json::array();
    const Spool::Progress progress = spool_->progress();
    const std::string failure = sink_->failure();
    const bool stalled = progress.pending >= Spool::capacity;
    return {{{"name", "json-lines"},
             {"target", sink_->path()},
             {"state", !failure.empty() ? "failing"
                       : stalled        ? "stalled"
                                        : "ok"},
             {"written", progress.written},
             {"pending", progress.pending},
             {"dropped", progress.dropped + host_records_.dropped()},
             {"error", failure.empty() ? nlohmann::json() : nlohmann::json(failure)}}};
}

} // namespace rocetop
