// What the command lines of all three programs share. Help and manual pages are both made from the definition of the
// command line, so that neither can fall behind it.
#pragma once

#include "base/error.hpp"

#include <CLI/CLI.hpp>

#include <filesystem>
#include <iostream>
#include <ostream>

namespace rocetop {

// What stands for an option's value: its choices, its name such as FILE, or N.
inline std::string placeholder(const CLI::Option &option) {
    if (option.get_expected_max() == 0)
        return "";
    std::string type = option.get_type_name();
    if (const std::size_t brace = type.find('{'); brace != std::string::npos) {
        type = type.substr(brace + 1, type.find('}') - brace - 1);
        std::ranges::replace(type, ',', '|');
        return type;
    }
    type = type.substr(0, type.find(':'));
    return type == "INT" || type == "UINT" || type == "FLOAT" ? "N" : type;
}

class PlainHelp : public CLI::Formatter {
public:
    std::string make_option_opts(const CLI::Option *option) const override {
        const std::string value = placeholder(*option);
        return option->get_positional() || value.empty() ? "" : " " + value;
    }

    std::string make_option_desc(const CLI::Option *option) const override {
        const std::string usual = option->get_default_str();
        return option->get_description() + (usual.empty() ? "" : " (" + usual + ")");
    }
};

// A part of a command's help, on options that belong to its parent. Empty if there are none.
inline std::string help_on_options(const CLI::App &parent, const std::string &title,
                                   const std::vector<std::string> &names) {
    std::string help;
    for (const std::string &name : names)
        help += PlainHelp().make_option(parent.get_option(name), false);
    return help.empty() ? "" : title + ":\n" + help + "\n";
}

inline std::vector<CLI::App *> commands_of(CLI::App &app) {
    return app.get_subcommands([](CLI::App *) { return true; });
}

// NOLINTNEXTLINE(misc-no-recursion): commands nest two deep
inline void use_plain_help(CLI::App &app) {
    app.formatter(std::make_shared<PlainHelp>());
    app.get_help_ptr()->description("Print this help");
    for (CLI::App *command : commands_of(app))
        use_plain_help(*command);
}

inline std::string roff(const std::string &text) {
    std::string escaped = "\\&";
    for (const char letter : text)
        escaped += letter == '-'    ? "\\-"
                   : letter == '\\' ? "\\e"
                   : letter == '\'' ? "\\(aq"
                   : letter == '\n' ? "\n\\&"
                                    : std::string(1, letter);
    return escaped;
}

inline void write_manual_options(std::ostream &out, const CLI::App &command) {
    const PlainHelp help;
    for (const CLI::Option *option : command.get_options()) {
        const bool repeated = option == command.get_help_ptr() && command.get_parent() != nullptr;
        if (repeated || option->get_group().empty() || option->get_description().empty())
            continue;
        out << ".TP\n\\fB" << roff(option->get_name(option->get_positional(), true)) << "\\fI"
            << roff(help.make_option_opts(option)) << "\\fR\n"
            << roff(help.make_option_desc(option)) << "\n";
    }
}

// NOLINTNEXTLINE(misc-no-recursion): commands nest two deep
inline void write_manual_commands(std::ostream &out, CLI::App &parent, const std::string &words) {
    for (CLI::App *command : commands_of(parent)) {
        std::string usage = words + " " + command->get_name();
        if (!commands_of(*command).empty()) {
            write_manual_commands(out, *command, usage);
            continue;
        }
        for (const CLI::Option *option : command->get_options(&CLI::Option::get_positional))
            usage += " " + PlainHelp().make_option_usage(option);
        out << ".SS " << roff(usage) << "\n" << roff(command->get_description()) << ".\n";
        write_manual_options(out, *command);
    }
}

inline void write_manual(std::ostream &out, CLI::App &app, int section) {
    const std::string &name = app.get_name();
    const bool has_commands = !commands_of(app).empty();
    out << ".TH " << name << " " << section << " \"\" \"rocetop " ROCETOP_VERSION "\"\n"
        << ".SH NAME\n"
        << name << " \\- " << app.get_description() << "\n.SH SYNOPSIS\n.B " << name << "\n[OPTIONS]"
        << (has_commands ? " COMMAND" : "") << "\n.SH OPTIONS\n";
    write_manual_options(out, app);
    if (has_commands) {
        out << ".SH COMMANDS\n";
        write_manual_commands(out, app, name);
    }
    out << ".SH NOTES\n.nf\n" << roff(app.get_footer()) << "\n.fi\n";
}

// False if the call only asked for help, the version or the manual, which has then been printed.
inline bool parse_command_line(CLI::App &app, int argc, char **argv) {
    app.set_version_flag("--version", app.get_name() + " " ROCETOP_VERSION, "Print the version");
    app.add_option_function<int>(
           "--manual",
           [&app](int section) {
               write_manual(std::cout, app, section);
               throw CLI::Success();
           },
           "Print the manual page for this section")
        ->group("");
    use_plain_help(app);
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success &request) {
        app.exit(request);
        return false;
    } catch (const CLI::ParseError &error) {
        for (const std::string &word : app.remaining(true))
            if (std::error_code absent;
                app.get_option_no_throw("--read") != nullptr && std::filesystem::is_regular_file(word, absent))
                throw UsageError(word + " was not expected; to read files, put --read before each");
        throw UsageError(std::string(error.what()) + "; see " + app.get_name() + " --help");
    }
    return true;
}

} // namespace rocetop
