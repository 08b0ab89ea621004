#include "apps/roced/accounting.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "collect/table/earlier_table.hpp"

#include <fmt/core.h>

namespace rocetop {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

} // namespace

Accounting::Accounting(PinDirectory &pins, const fs::path &run_dir, std::uint32_t max_flows, Tracker::Hooks hooks)
    : pins_(pins), hooks_(std::move(hooks)) {
    took_over_ = take_over(max_flows);
    if (!took_over_) {
        table_ = std::make_unique<KernelTable>(max_flows, KernelTable::Loading::when_pinned);
        current_ = std::make_unique<Generation>(Generation{1, table_.get(), nullptr});
        for (const std::uint32_t generation : pins_.generations()) {
            pins_.remove_table(generation);
            replaced_ = true;
        }
    }
    const std::string lineage = fmt::format("-{}", table().lineage());
    state_folder_ = run_dir / ("state" + lineage);
    for (const fs::path &folder : state_folders(run_dir)) {
        if (took_over_ && folder.string().ends_with(lineage))
            fs::rename(folder, state_folder_);
        else
            fs::remove_all(folder);
    }
    std::vector<const Generation *> generations = {previous_.get(), current_.get()};
    std::erase(generations, nullptr);
    std::vector<fs::path> ledgers;
    for (const Generation *generation : generations) {
        if (took_over_ && fs::exists(pins_.table(generation->number)))
            ledgers.push_back(ledger_file(*generation));
        else
            fs::remove(ledger_file(*generation));
    }
    if (const fs::path journal = state_folder_ / "journal"; took_over_ && !Journal::is_sound(journal, ledgers))
        ledger_loss_ = fs::exists(state_folder_) ? "the journal of what was reported is damaged or lost, and " +
                                                       set_aside(state_folder_, run_dir / "damaged-journal")
                                                 : "the run directory was lost";
    make_directories(state_folder_);
    // Ledgers get their checksums first, since a journal that has one demands theirs.
    for (const Generation *generation : generations)
        Ledger::open(ledger_file(*generation), generation->number);
    journal_ = Journal(Mapping::of_file(state_folder_ / "journal", Journal::size()));
    if (journal_.stream() == 0)
        journal_.set_stream(std::chrono::system_clock::now().time_since_epoch() / 1us);
    follow_wall_clock();
    // Nothing says which of the counts were reported, so they are reported to nobody: none may count twice.
    for (const Generation *generation : generations)
        if (!ledger_loss_.empty())
            Tracker(*generation->table, Ledger::open(ledger_file(*generation), generation->number), journal_, {})
                .flush();
    if (previous_)
        open_ledger(*previous_);
    open_ledger(*current_);
    if (previous_)
        pin();
}

// There is a table of ours, or one of an earlier release, or both if a daemon was killed while it moved the sessions.
bool Accounting::take_over(std::uint32_t max_flows) {
    const std::vector<std::uint32_t> generations = pins_.generations();
    if (generations.empty())
        return false;
    const fs::path oldest = pins_.table(generations.front());
    const bool is_upgrade = EarlierTable::is_in(oldest);
    const std::uint32_t number = generations.front() + (is_upgrade ? 1 : 0);
    if (generations.back() == number)
        table_ = KernelTable::take_over(pins_.table(number), max_flows);
    else if (is_upgrade && generations.size() == 1)
        table_ = KernelTable::succeed(oldest, max_flows, EarlierTable::serial_after(oldest));
    if (!table_)
        return false;
    current_ = std::make_unique<Generation>(Generation{number, table_.get(), nullptr});
    if (is_upgrade) {
        previous_table_ = std::make_unique<EarlierTable>(oldest, *table_);
        previous_ = std::make_unique<Generation>(Generation{generations.front(), previous_table_.get(), nullptr});
    }
    return true;
}

fs::path Accounting::ledger_file(const Generation &generation) const {
    return state_folder_ / fmt::format("ledger-{}", generation.number);
}

void Accounting::open_ledger(Generation &generation) {
    generation.tracker = std::make_unique<Tracker>(
        *generation.table, Ledger::open(ledger_file(generation), generation.number), journal_, hooks_);
}

void Accounting::configure(const Policy &policy) {
    for (const Generation *generation : {previous_.get(), current_.get()})
        if (generation != nullptr)
            generation->tracker->set_policy(policy);
}

void Accounting::pin() {
    pins_.claim();
    if (!fs::exists(pins_.table(current_->number)))
        table().pin(pins_.table(current_->number));
}

void Accounting::finish_move(const Redirect &redirect) {
    if (!previous_)
        return;
    redirect(table().programs());
    previous_->tracker->move_to(tracker());
    if (pins_.claimed() && fs::exists(pins_.table(previous_->number)))
        pins_.remove_table(previous_->number);
    fs::remove(ledger_file(*previous_));
    previous_.reset();
    previous_table_.reset();
}

void Accounting::follow_wall_clock() {
    journal_.set_wall_offset(wall_offset_after(journal_.wall_offset()));
}

} // namespace rocetop
