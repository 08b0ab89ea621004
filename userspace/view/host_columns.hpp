// The columns of devices and queue pairs. The names are the JSON contract: add, but never rename or remove.
#pragma once

#include "host/devices.hpp"
#include "host/evidence.hpp"
#include "view/column.hpp"

namespace rocetop {

const Columns<Device> &device_columns();

struct QueuePairRow {
    QueuePair pair;
    std::shared_ptr<const CounterSet> counters; // null unless the operator has bound some
};

// By process, with the kernel's last.
std::vector<QueuePairRow> queue_pair_rows(const Resources &resources);
const Columns<QueuePairRow> &queue_pair_columns();

Columns<QpFailure> failure_columns();

const Columns<Owner> &owner_columns();

// Adds the columns of a part of a row. They are null where `part_of` gives no part.
template <typename Row, typename Part, typename PartOf>
void add_part(Columns<Row> &columns, const Columns<Part> &more, PartOf part_of, const std::string &name_prefix = "",
              const std::string &heading_prefix = "") {
    for (const Column<Part> &column : more)
        columns.push_back({{name_prefix + column.info.name, heading_prefix + column.info.heading, column.info.kind},
                           [value = column.value, part_of](const Row &row) {
                               const Part *part = part_of(row);
                               return part != nullptr ? value(*part) : Value();
                           }});
}

} // namespace rocetop
