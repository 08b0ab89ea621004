// What rocectl's commands share: the global options, and the terminal.
#pragma once

#include "base/places.hpp"
#include "model/column.hpp"
#include "source/history/reader.hpp"

#include <nlohmann/json_fwd.hpp>

#include <memory>

namespace rocetop {

struct Context {
    std::vector<std::string> files; // of --read
    bool fleet = false;
    std::vector<std::string> hosts; // of the fleet
    Format format = Format::table;
    std::optional<Mode> mode;
    std::optional<std::uint32_t> duplicate_window; // microseconds
    std::filesystem::path sysfs = "/sys";
    bool has_own_sysfs = false; // --sysfs was given
    std::optional<std::string> since;
    std::optional<std::string> until;
    bool yes = false;
    Places places = Places::from_environment();

    int exit_code = 0;

    // Of --since and --until. Throws UsageError.
    TimeSpan span() const;
    // " from ... to ...", or nothing if neither was given.
    std::string span_in_words() const { return since || until ? ' ' + span().text() : ""; }
    // One history: this host's, or a file.
    bool reads_history() const;
    // Any other files, which are read whole.
    bool reads_files() const { return !files.empty() && !reads_history(); }
    bool is_live() const { return files.empty() && !fleet && !since && !until; }

    // Of the file, or else this host's.
    std::unique_ptr<HistorySource> open_history() const;
    // Asks the files, the fleet, the history or else the daemon. It says so if a capture could not be read to its end.
    Summary ask(const Query &query);
    // The same, and warns of whatever leaves the counts too low.
    Summary ask_for_counts(const Query &query);
    void report_damage(const std::string &message, bool is_fatal);
    // For a command that has no meaning for a capture.
    void require_live(std::string_view command, std::string_view subject = "the daemon") const;

    // Throws unless the user agrees, or has with --yes.
    void confirm(std::string_view question) const;
    // Sends a request to the daemon, and again with the user's consent if the daemon asks for it.
    nlohmann::json call(nlohmann::json request) const;
};

// A message that is not a result: it goes to standard error.
void tell(std::string_view message);

void warn_of(const BlindSpot &spot);
void tell_of_reach(const Summary &summary);
void warn_of_low_counts(const Summary &summary);

void print_json(const nlohmann::json &result);

// A list of objects as a table or as CSV. Each column is the member that has its name.
void print_objects(const nlohmann::json &objects, const std::vector<ColumnInfo> &columns, Format format);

// False also for one that is being killed.
bool daemon_answers(const Places &places);

// Starts the roced that lies beside this program, unless one answers already. True if it did. Throws with
// roced's last words if it fails.
bool ensure_daemon(const Places &places);

// Gives up after some seconds.
void wait_for_exit(int pid);

} // namespace rocetop
