#include "apps/rocectl/commands.hpp"
#include "apps/settings/settings.hpp"
#include "base/error.hpp"
#include "base/plural.hpp"
#include "present/decode/decoder.hpp"
#include "present/rows.hpp"
#include "source/merge/file_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <iterator>

namespace rocetop {
namespace {

void list_fields(Format format) {
    const Columns<Field> columns = {
        {{"name", "Field", Kind::label}, [](const Field &field) { return text(field.name); }},
        {{"description", "Meaning", Kind::label}, [](const Field &field) { return text(field.description); }},
    };
    print_listing<Field>(std::cout, "fields", columns, all_fields(), format, output_width());
}

} // namespace

void run_decode(Context &context, const DecodeOptions &options) {
    if (options.list) {
        list_fields(context.format);
        return;
    }
    std::vector<const Field *> fields;
    std::ranges::transform(options.fields, std::back_inserter(fields),
                           [](const auto &name) { return &find_field(name); });
    if (fields.empty())
        throw UsageError("name a field with -e; rocectl decode --list names them all");
    if (!context.reads_files() || context.files.size() > 1)
        throw UsageError("decode reads a capture; name one with --read FILE");
    if (context.format != Format::table || context.mode)
        throw UsageError("decode prints fields as tshark does, so it takes neither --format nor --mode");

    Capture capture(NamedFile::parse(context.files[0]).path);
    Decoder decoder(fields);
    decoder.table().set_ports(load_config_or_warn(context.places.config_file(), tell).ports);
    const TimeSpan span = context.span();
    for (CapturedFrame frame; std::cout && capture.next(frame);)
        if (const auto &line = decoder.line(frame); span.contains(WallTime(frame.time)))
            std::cout << line << '\n';
    if (const auto &damage = capture.damage())
        context.report_damage(damage->message, !damage->cut_short);
    if (const std::uint64_t flows = decoder.unframed_flows())
        tell(fmt::format("warning: lost sync in {}, so some FPDUs are not shown; cache --format json "
                         "counts the bytes",
                         counted(flows, "iWARP flow")));
}

} // namespace rocetop
