// rocectl's commands, with their options as typed. main.cpp is the only file that knows the command line.
#pragma once

#include "apps/rocectl/context.hpp"
#include "collect/host/devices.hpp"

#include <limits>
#include <string>
#include <vector>

namespace rocetop {

struct SelectionOptions {
    std::optional<std::string> source;
    std::optional<std::string> destination;
    std::optional<std::uint32_t> qp;
    std::optional<std::uint16_t> vlan;
    std::optional<std::uint32_t> vni;

    Selection parse() const;
    // For when nothing matches.
    std::string_view hint() const {
        return source || destination ? "; --source is the client and --destination the server" : "";
    }
};

struct CacheOptions {
    SelectionOptions selection;
    OwnerFilter owner;
    std::string sort = "created";
    bool reverse = false;
    std::size_t limit = std::numeric_limits<std::size_t>::max();
    std::vector<std::string> columns;
    bool list_columns = false;
    bool by_agent = false;
};

struct DiagnoseOptions {
    SelectionOptions selection;
    std::optional<double> interval; // seconds
    std::optional<std::size_t> limit;
    bool all = false;
    std::optional<Severity> fail_on;
};

struct SendOptions {
    std::string output;
    bool anonymize = false;
    std::optional<std::string> stand_ins; // a file
};

struct PacketsOptions {
    SendOptions file;
    SelectionOptions selection;
};

struct DoctorOptions {
    std::vector<std::string> interfaces;
    double interval = 1; // seconds
};

void run_doctor(Context &context, const DoctorOptions &options);
void run_diagnose(Context &context, const DiagnoseOptions &options);
void run_report(Context &context, const SendOptions &options);
void run_packets(Context &context, const PacketsOptions &options);
void run_cache(Context &context, const CacheOptions &options);
void run_statistics(Context &context);
void run_jobs(Context &context);
void run_storage(Context &context);
void run_ecn(Context &context);

struct AttachOptions {
    std::vector<std::string> names;
    std::string hook = "auto";
    std::optional<double> duration; // seconds
    bool mirror = false;
    bool remote = false;
};

void run_attach(Context &context, const AttachOptions &options);
// With no interfaces, all.
void run_detach(Context &context, const std::vector<std::string> &interfaces);
void run_shutdown(Context &context);
void run_reset(Context &context);
void run_status(Context &context);

struct ConfigEdit;
void run_config_show(Context &context);
void run_config_edit(Context &context, const ConfigEdit &edit);
void run_filter_list(Context &context);

struct DecodeOptions {
    std::vector<std::string> fields;
    bool list = false;
};

void run_decode(Context &context, const DecodeOptions &options);

struct PortsOptions {
    std::optional<double> interval; // in seconds
    bool all = false;
};

struct QpsOptions {
    OwnerFilter owner;
    std::string device;
    std::string state;
};

struct LinksOptions {
    std::vector<std::string> local;
    bool all = false;

    std::vector<Prefix> parse_local() const;
};

struct SqlOptions {
    std::string query;
    LinksOptions links;
    unsigned time_limit = 60; // in seconds
};

void run_ports(Context &context, const PortsOptions &options);
void run_devices(Context &context);
void run_qps(Context &context, const QpsOptions &options);
// Into that file, or else to standard output.
void run_survey(Context &context, const std::string &file);
void run_links(Context &context, const LinksOptions &options);
void run_sql(Context &context, const SqlOptions &options);

// Each of these tells the user what it could not read.
Resources list_resources(const Context &context, bool with_counters);
// With their peers and paths, if the daemon answers or this process may attach the hooks.
Resources list_queue_pairs(const Context &context);
std::vector<Device> list_devices(const Context &context);
std::vector<Link> list_links(Summary &summary, std::span<const Prefix> local);

} // namespace rocetop
