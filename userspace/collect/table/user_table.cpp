#include "collect/table/user_table.hpp"

namespace rocetop {
namespace {

constexpr std::uint32_t offers_at_a_time = 1024;

} // namespace

UserTable::UserTable(std::uint32_t limit, std::uint64_t first_serial) : FlowTable(limit, Nanos(1)) {
    maps_.offers = offers_.as<__u32>();
    maps_.pool = &pool_;
    maps_.not_counted = &not_counted_;
    maps_.controls = &controls_;
    maps_.vxlan_ports = &vxlan_ports_;
    maps_.command = &command_;
    pool_.offered = pool_.claimed = pool_.taken = first_serial;
    use({&controls_, &vxlan_ports_, &command_});
    slots().set_reserve(offers_at_a_time);
    use_slots(*this, pool_, maps_.offers);
}

void UserTable::add_page(std::uint32_t page) {
    flows_.grow((page + 1) * page_bytes);
    maps_.flows = flows_.as<flow>();
    use_records(maps_.flows);
    pages_.set(page);
}

void UserTable::remove_page(std::uint32_t page) {
    flows_.blank(page * page_bytes, page_bytes);
    pages_.reset(page);
}

} // namespace rocetop
