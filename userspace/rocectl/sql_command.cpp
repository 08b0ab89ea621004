#include "findings/report.hpp"
#include "findings/whole.hpp"
#include "host/port_reader.hpp"
#include "rocectl/host_commands.hpp"
#include "sql/query.hpp"
#include "sql/schema.hpp"
#include "view/host_columns.hpp"
#include "view/listing.hpp"
#include "view/port_report.hpp"
#include "view/session_columns.hpp"

#include <iostream>

namespace rocetop {

void run_sql(Context &context, const SqlOptions &options) {
    const std::vector<Prefix> local = options.links.parse_local();
    // A query about the host alone needs no daemon, and a bad one is refused before a long capture is read.
    std::unique_ptr<Source> opened;
    const auto source = [&]() -> Source & { return *(opened ? opened : opened = context.open_source()); };

    const LazyRows<Session> sessions([&] {
        std::vector<Session> rows;
        source().for_each_session({}, [&](const Session &session) { rows.push_back(session); });
        return rows;
    });
    const LazyRows<Session> agent_flows([&] {
        Selection views;
        views.by_agent = true;
        std::vector<Session> rows;
        source().for_each_session(views, [&](const Session &session) { rows.push_back(session); });
        return rows;
    });
    const LazyRows<Link> links([&] { return list_links(source(), local); });
    const LazyRows<Device> devices([&] { return list_devices(context); });
    const LazyRows<Port> ports([&] { return PortReader(Sysfs(context.sysfs)).read(); });
    const LazyRows<QueuePairRow> queue_pairs([&] { return queue_pair_rows(list_resources(context, true)); });
    std::vector<Finding> found;
    const LazyRows<Worded> findings([&] {
        found = context.capture ? examine_whole(source()) : list_live_findings(context);
        std::vector<Worded> rows;
        rows.reserve(found.size());
        for (const Finding &finding : found)
            rows.push_back({finding});
        return rows;
    });

    std::vector<SqlTable> tables = {
        sql_table("findings", finding_columns(), findings), sql_table("devices", device_columns(), devices),
        sql_table("ports", port_columns(), ports), sql_table("qps", queue_pair_columns(), queue_pairs)};
    std::ranges::copy(session_tables(sessions), std::back_inserter(tables));
    tables.push_back(sql_table("agent_flows", session_columns(Mode::single), agent_flows));
    std::ranges::copy(link_tables(links), std::back_inserter(tables));

    const SqlResult result = run_query(tables, options.query);
    print_listing<SqlRow>(std::cout, "rows", result.columns, result.rows, context.format, output_width());
}

} // namespace rocetop
