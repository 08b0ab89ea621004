#include "source/merge/joined_session.hpp"

#include "source/session_sums.hpp"

#include <set>

namespace rocetop {
namespace {

// Views of the same flow that are further apart are of different sessions.
constexpr std::chrono::seconds largest_clock_difference{30};

struct Candidate {
    FlowName name; // the same for both directions
    std::uint64_t network;
    std::size_t observer;
    Observation::View *view;

    Session &session() const { return view->session; }
};

std::uint64_t network_of(const auto &tagged) {
    return (std::uint64_t{tagged.vni.value_or(0)} << 16) + tagged.vlan.value_or(0);
}

bool has_flow(const Direction *direction) {
    return direction != nullptr && direction->flow_id;
}

// One observer may not have paired the flows that another has.
std::vector<Candidate> candidates_of(Observations &observations) {
    std::unordered_map<FlowName, FlowName, BytesHash> reverse_of;
    for (const Observation &observation : observations) {
        for (const Observation::View &view : observation.views) {
            const auto out = flow_name(view.session, to_server);
            if (const auto back = flow_name(view.session, to_client); out && back) {
                reverse_of.try_emplace(*out, *back);
                reverse_of.try_emplace(*back, *out);
            }
        }
    }
    std::vector<Candidate> candidates;
    for (std::size_t observer = 0; observer < observations.size(); observer++) {
        for (Observation::View &view : observations[observer].views) {
            const auto out = flow_name(view.session, to_server);
            const auto back = flow_name(view.session, to_client);
            FlowName name = out ? *out : back.value_or(FlowName{view.session.src_ip, view.session.dst_ip});
            if (const auto reverse = reverse_of.find(name); reverse != reverse_of.end())
                name = std::min(name, out && back ? *back : reverse->second);
            candidates.push_back({name, network_of(view.session), observer, &view});
        }
    }
    return candidates;
}

void turn_round(Observation::View &view) {
    Session &s = view.session;
    std::swap(s.src_ip, s.dst_ip);
    std::swap(s.src_port, s.dst_port);
    std::swap(s.src_owner, s.dst_owner);
    const std::uint32_t dst_qp = std::exchange(s.dst_qp, s.src_qp.value_or(0));
    s.src_qp = dst_qp != 0 ? std::optional(dst_qp) : std::nullopt;
    std::swap(s.s2d, s.d2s ? *s.d2s : s.d2s.emplace());
    if (view.histograms)
        std::swap((*view.histograms)[0], (*view.histograms)[1]);
}

// Packets are counted, a host's QP gives only PSNs, and sFlow only estimates.
int quality_of(const Session &session) {
    return session.sampling ? 0 : session.host_only ? 1 : 2;
}

// CM knows the client. Else the earliest packets of both directions tell it best.
void turn_alike(std::span<const Candidate> group) {
    const Session &model = std::ranges::min(group, {}, [](const Candidate &c) {
                               const Session &s = c.session();
                               return std::tuple(!s.service_port, !s.d2s, -quality_of(s), s.created);
                           }).session();
    const auto out = flow_name(model, to_server);
    const auto back = flow_name(model, to_client);
    for (const Candidate &candidate : group) {
        const auto own = flow_name(candidate.session(), to_server);
        if (candidate.session().src_ip != model.src_ip || (own && own != out && own == back))
            turn_round(*candidate.view);
    }
}

// Of one observer, whose session aged and came again, or was not paired.
void add_view(Observation::View &sum, const Observation::View &later) {
    Session total = later.session;
    const Session &earlier = sum.session;
    for (const std::size_t way : {to_server, to_client}) {
        const Direction *before = earlier.direction(way);
        if (!has_flow(before))
            continue;
        Direction &direction = way == to_server ? total.s2d : total.d2s ? *total.d2s : total.d2s.emplace();
        if (!direction.flow_id) {
            direction = *before;
        } else {
            add_counts(*before, direction);
            add_timing(direction.timing, before->timing);
            set_rates(direction, in_seconds(total.last_seen - earlier.created));
        }
        if (sum.histograms)
            std::ranges::transform((*sum.histograms)[way], (*later.histograms)[way], (*sum.histograms)[way].begin(),
                                   std::plus());
    }
    keep_owners(earlier, total);
    total.src_qp = total.src_qp ? total.src_qp : earlier.src_qp;
    total.dst_qp = total.dst_qp != 0 ? total.dst_qp : earlier.dst_qp;
    total.created = std::min(total.created, earlier.created);
    total.last_seen = std::max(total.last_seen, earlier.last_seen);
    total.qp_failed |= earlier.qp_failed;
    sum.session = total;
}

// An observer's estimate or host session stands beside its packets, and is no part of their sum.
JoinedSession join(std::span<Candidate> group, const Observations &observations) {
    turn_alike(group);
    std::ranges::stable_sort(group, {},
                             [](const Candidate &c) { return std::pair(c.observer, -quality_of(c.session())); });
    JoinedSession joined;
    const Candidate *first = nullptr;
    for (const Candidate &candidate : group) {
        if (first == nullptr || first->observer != candidate.observer) {
            first = &candidate;
            joined.views.push_back({&observations[candidate.observer], candidate.view});
        } else if (quality_of(first->session()) == quality_of(candidate.session())) {
            add_view(*first->view, *candidate.view);
        }
    }
    return joined;
}

// Tenants reuse addresses. That shows where one observer has the same flow in two networks.
bool has_tenants(std::span<const Candidate> group) {
    std::set<std::tuple<std::size_t, std::optional<FlowName>, std::uint64_t>> seen;
    std::set<std::pair<std::size_t, std::optional<FlowName>>> flows;
    for (const Candidate &c : group) {
        seen.emplace(c.observer, flow_name(c.session(), to_server), c.network);
        flows.emplace(c.observer, flow_name(c.session(), to_server));
    }
    return seen.size() > flows.size();
}

// Calls `visit` with each run of candidates that `belong` with those before them.
template <typename Belongs, typename Visitor>
void for_each_run(std::span<Candidate> candidates, Belongs belongs, Visitor visit) {
    while (!candidates.empty()) {
        std::size_t size = 1;
        while (size < candidates.size() && belongs(candidates[size - 1], candidates[size]))
            size++;
        visit(std::exchange(candidates, candidates.subspan(size)).first(size));
    }
}

void join_by_time(std::span<Candidate> group, const Observations &observations, std::vector<JoinedSession> &sessions) {
    std::ranges::stable_sort(group, {}, [](const Candidate &c) { return c.session().created; });
    WallTime ended;
    const auto overlaps = [&](const Candidate &before, const Candidate &next) {
        // An idle QP lives on.
        const Session &session = before.session();
        const bool lives = session.host_only && session.state == SessionState::active;
        ended = std::max(ended, lives ? observations[before.observer].ended() : session.last_seen);
        return next.session().created <= ended + largest_clock_difference;
    };
    for_each_run(group, overlaps, [&](std::span<Candidate> run) {
        const bool is_shared =
            std::ranges::any_of(run, [&](const Candidate &c) { return c.observer != run[0].observer; });
        for (std::size_t i = 0; i < (is_shared ? 1 : run.size()); i++)
            sessions.push_back(join(is_shared ? run : run.subspan(i, 1), observations));
    });
}

void fill_in(Session &session, const Session &other) {
    const auto keep = [&](auto Session::*member) {
        session.*member = session.*member ? session.*member : other.*member;
    };
    keep(&Session::src_qp);
    keep(&Session::dst_qp);
    keep(&Session::service_port);
    keep(&Session::path_mtu);
    for (Owner Session::*end : {&Session::src_owner, &Session::dst_owner})
        if ((session.*end).name.empty() && !(session.*end).is_known())
            session.*end = other.*end;
    session.created = std::min(session.created, other.created);
    session.last_seen = std::max(session.last_seen, other.last_seen);
    session.seen_by_host |= other.seen_by_host;
    session.qp_failed |= other.qp_failed;
    if (other.state == SessionState::closed)
        session.state = other.state;
}

} // namespace

// Each direction's counters are those of the view that has the most, and its round trips are from nearest its sender.
Detail JoinedSession::detail() const {
    const auto worth = [](const Session &session, std::size_t way) {
        const Direction *direction = session.direction(way);
        const Counters counters = has_flow(direction) ? direction->counters : Counters();
        return std::tuple(quality_of(session), has_flow(direction), counters.packets,
                          !has_flow(direction) || !direction->lacks_derived, counters.psns);
    };
    const auto best_for = [&](std::size_t way) -> const Session & {
        return std::ranges::max(views, {}, [&](const View &view) { return worth(view.session(), way); }).session();
    };
    Detail result{best_for(to_server)};
    Session &session = result.session;
    session.d2s = best_for(to_client).d2s;
    session.id = id;
    std::string names;
    for (std::size_t i = 0; i < views.size(); i++) {
        fill_in(session, views[i].session());
        if (i == 0 || views[i].observer->name != views[i - 1].observer->name)
            names.append(i == 0 ? "" : ",").append(views[i].observer->name);
    }
    session.observers = ObserverList(names);

    for (const std::size_t way : {to_server, to_client}) {
        if (!has_flow(session.direction(way)))
            continue;
        Direction &direction = way == to_server ? session.s2d : *session.d2s;
        direction.flow_id = 2 * id - 1 + way;
        for (std::size_t i = 0; i < views.size(); i++) {
            const Observation::View &view = *views[way == to_server ? i : views.size() - 1 - i].seen;
            if (const Direction *timed = view.session.direction(way); timed != nullptr && timed->timing.samples != 0) {
                direction.timing = timed->timing;
                result.histograms[way] = view.histograms ? (*view.histograms)[way] : Histogram();
                break;
            }
        }
    }
    return result;
}

JoinedSessions::JoinedSessions(Observations &observations) {
    std::vector<Candidate> candidates = candidates_of(observations);
    std::ranges::stable_sort(candidates, {}, [](const Candidate &c) { return std::tie(c.name, c.network); });
    const auto same_name = [](const Candidate &a, const Candidate &b) { return a.name == b.name; };
    for_each_run(candidates, same_name, [&](std::span<Candidate> group) {
        const bool by_network = group.front().network != group.back().network && has_tenants(group);
        for_each_run(
            group, [&](const Candidate &a, const Candidate &b) { return !by_network || a.network == b.network; },
            [&](std::span<Candidate> tenant) { join_by_time(tenant, observations, sessions_); });
    });

    for (std::size_t place = 0; place < sessions_.size(); place++) {
        JoinedSession &session = sessions_[place];
        session.id = place + 1;
        trace_path(session);
        for (const std::size_t way : {to_server, to_client}) {
            const auto view = std::ranges::find_if(
                session.views, [&](const auto &v) { return flow_name(v.session(), way).has_value(); });
            if (view != session.views.end())
                by_flow_.emplace(*flow_name(view->session(), way), std::pair(place, way));
        }
    }
}

std::optional<JoinedSessions::Found> JoinedSessions::find(const FlowName &flow, const Finding &finding) const {
    const WallTime time = finding.began;
    std::optional<Found> best;
    std::pair<bool, Nanos> least = {true, Nanos::max()};
    for (auto [next, end] = by_flow_.equal_range(flow); next != end; ++next) {
        const auto [place, way] = next->second;
        const Session &session = sessions_[place].views[0].session();
        const std::pair distance(network_of(finding.subject) != network_of(session),
                                 std::max({session.created - time, time - session.last_seen, Nanos(0)}));
        if (distance < least) {
            least = distance;
            best = {&sessions_[place], way};
        }
    }
    return best;
}

} // namespace rocetop
