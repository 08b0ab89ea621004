#pragma once

#include "attach/attachment.hpp"

#include <functional>
#include <list>
#include <map>
#include <memory>

namespace rocetop {

// What the user asked for on one interface.
struct AttachRequest {
    std::string name;
    HookRequest hook = HookRequest::automatic;
    std::filesystem::path sysfs = "/sys";
    bool consented = false; // to a hook that can interrupt RDMA traffic
};

// The daemon's attachments. They follow an interface through a rename, wait for one that has vanished, and are listed
// in a file so that the next daemon finds them.
class Attachments {
public:
    struct Entry {
        AttachRequest request;
        std::unique_ptr<Attachment> attachment; // null while it waits
        bool is_up = false;
        std::string trouble = {};
    };

    // Reads the list. Nothing changes in the kernel until reconcile().
    Attachments(std::filesystem::path list, std::filesystem::path pins);

    // Gives the plan's question if it lacks consent. Otherwise the interface is attached, or was already.
    std::optional<std::string> attach(AttachRequest request, const Programs &programs);
    // Throws unless it is listed.
    const Entry &find(const std::string &name) const;
    void detach(const std::string &name);
    void detach_all();

    // Throws if links are pinned that the list does not know, as those of another network namespace would be.
    void check_links() const;
    // Makes the kernel agree with the list, and every attachment run `programs`.
    void reconcile(const Programs &programs, const std::function<void(const std::string &)> &log);

    const std::list<Entry> &entries() const { return entries_; }
    // Also for an interface that was attached and is gone. Empty if unknown.
    std::string name_of(std::uint32_t ifindex) const;

private:
    void load();
    void save();
    void start(Entry &entry, const Interface &interface, const HookPlan &plan, const Programs &programs);
    void follow(Entry &entry, const std::vector<Interface> &interfaces, const Programs &programs,
                const std::function<void(const std::string &)> &log);

    std::filesystem::path list_;
    std::string saved_; // what was last written to it
    std::filesystem::path pins_;
    std::list<Entry> entries_;
    std::map<std::uint32_t, std::string> names_;
};

} // namespace rocetop
