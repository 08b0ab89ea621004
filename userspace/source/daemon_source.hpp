#pragma once

#include "source/source.hpp"

#include <filesystem>

namespace rocetop {

// The running daemon. Each call is a request of its own, and throws DaemonAbsent if there is none.
class DaemonSource final : public Source {
public:
    explicit DaemonSource(std::filesystem::path socket) : socket_(std::move(socket)) {}

    Overview overview() override;
    void for_each_session(const Selection &selection, const std::function<void(const Session &)> &visitor) override;
    LinkList links() override;
    HostEvidence host() override;

private:
    std::filesystem::path socket_;
};

} // namespace rocetop
