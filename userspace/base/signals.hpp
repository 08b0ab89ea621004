#pragma once

#include <csignal>

namespace rocetop {

// For a thread that may start before the main one has blocked the signals that it waits for.
inline void leave_signals_to_others() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

} // namespace rocetop
