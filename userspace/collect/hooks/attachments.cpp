#include "collect/hooks/attachments.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "collect/hooks/interface.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace rocetop {
namespace {

constexpr std::size_t most_interfaces = 1024;
constexpr std::size_t largest_list = most_interfaces * 8192;

template <typename Entries>
auto entry_named(Entries &entries, const std::string &name) {
    return std::ranges::find(entries, name, [](const Attachments::Entry &entry) { return entry.request.name; });
}

bool satisfies(const HookPlan &plan, HookRequest request) {
    return request == HookRequest::automatic || name_of(request) == name_of(plan.ingress) ||
           (request == HookRequest::tc && plan.ingress == plan.egress);
}

InterfaceName shown_name(const AttachRequest &request) {
    InterfaceName name(request.name);
    name.remote = request.vantage == Vantage::remote;
    return name;
}

} // namespace

Attachments::Attachments(std::filesystem::path list, std::filesystem::path pins)
    : list_(std::move(list)), pins_(std::move(pins)) {
    try {
        load();
    } catch (const nlohmann::json::exception &error) {
        throw Error(fmt::format("cannot read {}: {}; remove it, then attach again", list_.string(), error.what()));
    }
}

// A list from another network namespace is about other interfaces, whatever their names and indexes.
void Attachments::load() {
    const auto text = read_file(list_, largest_list);
    const nlohmann::json saved = text ? nlohmann::json::parse(*text) : nlohmann::json();
    if (!text || saved.at("namespace") != network_namespace())
        return;
    for (const nlohmann::json &item : saved.at("interfaces")) {
        Entry &entry = entries_.emplace_back();
        entry.request = {item.at("name"), parse_hook_request(item.at("request").get<std::string>()),
                         item.at("sysfs").get<std::string>(), item.at("consented"), item.at("vantage")};
        entry.made_promiscuous = item.at("made_promiscuous");
        if (!item.contains("index"))
            continue;
        const HookPlan plan = {parse_hook(item.at("ingress").get<std::string>()),
                               parse_hook(item.at("egress").get<std::string>()),
                               entry.request.hook == HookRequest::automatic, item.at("note"), std::nullopt};
        entry.attachment = std::make_unique<Attachment>(item.at("index"), plan, pins_, item.at("made_qdisc"));
    }
}

void Attachments::save() {
    if (entries_.empty()) {
        std::filesystem::remove(list_);
        saved_.clear();
        return;
    }
    nlohmann::json interfaces;
    for (const auto &[request, attachment, is_up, trouble, made_promiscuous] : entries_) {
        nlohmann::json item = {{"name", request.name},
                               {"request", rocetop::name_of(request.hook)},
                               {"sysfs", request.sysfs.string()},
                               {"consented", request.consented},
                               {"vantage", request.vantage},
                               {"made_promiscuous", made_promiscuous}};
        if (attachment)
            item.update({{"index", attachment->ifindex()},
                         {"ingress", rocetop::name_of(attachment->plan().ingress)},
                         {"egress", rocetop::name_of(attachment->plan().egress)},
                         {"note", attachment->plan().note},
                         {"made_qdisc", attachment->made_qdisc()}});
        interfaces.push_back(item);
    }
    const nlohmann::json saved = {{"namespace", network_namespace()}, {"interfaces", interfaces}};
    std::string text = saved.dump(1, ' ', false, nlohmann::json::error_handler_t::replace);
    if (text != saved_)
        PendingFile(list_, text).commit();
    saved_ = std::move(text);
}

// Listed before it is done, for the same reason as in start(). An interface that was promiscuous is left so.
void Attachments::keep_promiscuous(Entry &entry) {
    if (entry.request.vantage == Vantage::direct || is_set_promiscuous(entry.attachment->ifindex()))
        return;
    entry.made_promiscuous = true;
    save();
    set_promiscuous(entry.attachment->ifindex(), true);
}

void Attachments::stop(Entry &entry) {
    if (!entry.attachment)
        return;
    entry.attachment->detach();
    if (entry.made_promiscuous)
        set_promiscuous(entry.attachment->ifindex(), false);
    entry.made_promiscuous = false;
    entry.attachment = nullptr;
}

// It is listed first, so that no kill leaves a program that the next daemon does not know of.
void Attachments::start(Entry &entry, const Interface &interface, const HookPlan &plan, const Programs &programs) {
    entry.attachment = std::make_unique<Attachment>(interface.index, plan, pins_);
    entry.is_up = interface.is_up;
    if (names_.size() > 2 * most_interfaces)
        names_.erase(names_.begin());
    names_[interface.index] = shown_name(entry.request);
    try {
        save();
        entry.attachment->run(programs);
        keep_promiscuous(entry);
        save();
    } catch (const Error &error) {
        stop(entry);
        throw Error(fmt::format("cannot attach to {}: {}", interface.name, error.what()));
    }
}

std::optional<std::string> Attachments::attach(AttachRequest request, const Programs &programs) {
    const Interface interface = find_interface(request.name);
    request.name = interface.name; // not one of its alternative names
    if (const auto old = entry_named(entries_, request.name); old != entries_.end()) {
        if (old->attachment)
            require_same_vantage(request.name, old->request.vantage, request.vantage);
        if (old->attachment && satisfies(old->attachment->plan(), request.hook))
            return std::nullopt;
        if (old->attachment)
            throw Error(fmt::format("{0} is attached with {1}; to change that, first run rocectl detach {0}",
                                    request.name, rocetop::name_of(old->attachment->plan().ingress)));
        entries_.erase(old);
    }
    if (entries_.size() >= most_interfaces)
        throw Error(fmt::format("cannot attach to {}: the limit is {} interfaces", request.name, most_interfaces));
    const auto is_mirror = [](const Entry &entry) { return entry.request.vantage != Vantage::direct; };
    if (request.vantage != Vantage::direct && std::ranges::count_if(entries_, is_mirror) >= MAX_MIRRORS)
        throw Error(fmt::format("cannot attach to {}: the limit is {} mirror interfaces", request.name, +MAX_MIRRORS));

    const HookPlan plan = choose_hooks(interface, request.hook, request.sysfs, programs.ingress);
    if (plan.question && !request.consented)
        return plan.question;
    try {
        start(entries_.emplace_back(Entry{std::move(request), nullptr}), interface, plan, programs);
    } catch (const Error &) {
        entries_.pop_back();
        save();
        throw;
    }
    return std::nullopt;
}

const Attachments::Entry &Attachments::find(const std::string &name) const {
    const auto entry = entry_named(entries_, name);
    if (entry == entries_.end())
        throw Error(fmt::format("{} is not attached; rocectl status lists what is", name));
    return *entry;
}

void Attachments::detach(const std::string &name) {
    const auto entry = entry_named(entries_, name);
    if (entry == entries_.end())
        return;
    stop(*entry);
    entries_.erase(entry);
    save();
}

void Attachments::detach_all() {
    std::ranges::for_each(entries_, stop);
    entries_.clear();
    save();
}

void Attachments::check_links() const {
    std::error_code none_pinned;
    for (const std::filesystem::directory_entry &pin : std::filesystem::directory_iterator(pins_, none_pinned)) {
        const auto owns_it = [&](const Entry &entry) {
            return entry.attachment && (entry.attachment->pin(false) == pin || entry.attachment->pin(true) == pin);
        };
        if (std::ranges::none_of(entries_, owns_it))
            throw Error(fmt::format("{} was attached by a roced of another network namespace or run directory; start "
                                    "it there, or run rocectl detach --all",
                                    pin.path().string()));
    }
}

void Attachments::follow(Entry &entry, const std::vector<Interface> &interfaces, const Programs &programs,
                         const std::function<void(const std::string &)> &log) {
    std::string &name = entry.request.name;
    if (entry.attachment) {
        const auto same = std::ranges::find(interfaces, entry.attachment->ifindex(), &Interface::index);
        if (same != interfaces.end()) {
            if (same->name != name)
                log(fmt::format("{} is now called {}", name, same->name));
            name = same->name;
            names_[same->index] = shown_name(entry.request);
            entry.is_up = same->is_up;
            if (entry.attachment->run(programs))
                log(fmt::format("{} had lost a program of ours, and has it again", name));
            keep_promiscuous(entry);
            return;
        }
        log(fmt::format("{} is gone; waiting for it to come back", name));
        stop(entry);
    }

    const auto back = std::ranges::find(interfaces, name, &Interface::name);
    const auto has_it = [&](const Entry &other) {
        return other.attachment && other.attachment->ifindex() == back->index;
    };
    if (back == interfaces.end() || !back->is_ethernet || std::ranges::any_of(entries_, has_it))
        return;
    const HookPlan plan = choose_hooks(*back, entry.request.hook, entry.request.sysfs, programs.ingress);
    if (plan.question && !entry.request.consented)
        throw Error(*plan.question + " Attach it again to agree.");
    start(entry, *back, plan, programs);
    log(fmt::format("{} is back, and attached with {}", name, rocetop::name_of(entry.attachment->plan().ingress)));
}

void Attachments::reconcile(const Programs &programs, const std::function<void(const std::string &)> &log) {
    if (entries_.empty())
        return;
    const std::vector<Interface> interfaces = list_interfaces();
    for (Entry &entry : entries_) {
        const std::string before = std::exchange(entry.trouble, "");
        try {
            follow(entry, interfaces, programs, log);
        } catch (const Error &error) {
            entry.trouble = error.what();
            if (entry.trouble != before)
                log(entry.request.name + ": " + entry.trouble);
        }
    }
    // A rename can give an attached interface the name that another entry waits for.
    entries_.remove_if([this](const Entry &entry) {
        return !entry.attachment && std::ranges::any_of(entries_, [&](const Entry &other) {
            return other.attachment && other.request.name == entry.request.name;
        });
    });
    try {
        save();
    } catch (const Error &error) {
        log(error.what()); // the kernel's side is done, and an older list still leads the next daemon to it
    }
}

std::vector<std::uint32_t> Attachments::mirrors() const {
    std::vector<std::uint32_t> indexes;
    for (const Entry &entry : entries_)
        if (entry.attachment && entry.request.vantage != Vantage::direct)
            indexes.push_back(entry.attachment->ifindex());
    return indexes;
}

InterfaceName Attachments::name_of(std::uint32_t ifindex) const {
    const auto found = names_.find(ifindex);
    return found != names_.end() ? found->second : InterfaceName();
}

} // namespace rocetop
