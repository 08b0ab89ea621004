/* The named filter in force. It is asked only before a flow is made, so counted flows pay nothing for it. */
#pragma once

#include "keys.h"

INLINE bool in_prefix(const union address *address, const union address *prefix, const union address *mask) {
    return !(((address->halves[0] ^ prefix->halves[0]) & mask->halves[0]) |
             ((address->halves[1] ^ prefix->halves[1]) & mask->halves[1]));
}

INLINE bool rule_covers(const struct filter_rule *rule, const union address *src, const union address *dst) {
    return in_prefix(src, &rule->src, &rule->src_mask) && in_prefix(dst, &rule->dst, &rule->dst_mask);
}

/* A session needs both its flows, so in bidir mode a rule also matches the way back. */
SUBPROGRAM int rule_matches(const struct filter_rule *rule, const struct flow_key *key, __u32 single_mode) {
    if (!rule || !key || (rule->match & MATCH_VLAN && rule->vlan != key->vlan) ||
        (rule->match & MATCH_VNI && (rule->vni | VNI_PRESENT) != key->vni))
        return false;
    return rule_covers(rule, &key->src, &key->dst) || (!single_mode && rule_covers(rule, &key->dst, &key->src));
}

INLINE bool in_single_mode(void) {
    const struct controls *settings = array_at(controls, 0);
    return settings && settings->single_mode;
}

SUBPROGRAM int any_rule_matches(const struct filter *filter, const struct flow_key *key, __u32 single_mode) {
    for (__u32 i = 0; filter && i < FILTER_RULES && i < READ_ONCE(filter->rule_count); i++)
        if (rule_matches(&filter->rules[i], key, single_mode))
            return true;
    return false;
}

INLINE bool filter_admits(const struct flow_key *key) {
    const struct controls *settings = array_at(controls, 0);
    if (!settings)
        return false;
    const struct filter *filter = READ_ONCE(settings->active_filter) ? &settings->filters[1] : &settings->filters[0];
    return !READ_ONCE(filter->rule_count) || any_rule_matches(filter, key, settings->single_mode);
}
