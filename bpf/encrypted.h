/* RoCE under IPsec. All packets from one peer to the other are one flow, of which only the size is known. */
#pragma once

#include "filter.h"
#include "packet.h"

INLINE const struct filter *encrypted_peers(void) {
    const struct controls *settings = array_at(controls, 0);
    if (!settings)
        return NULL;
    return READ_ONCE(settings->active_peers) ? &settings->encrypted_peers[1] : &settings->encrypted_peers[0];
}

INLINE bool has_encrypted_peers(void) {
    const struct filter *peers = encrypted_peers();
    return peers && READ_ONCE(peers->rule_count);
}

SUBPROGRAM int rule_hides(const struct filter_rule *rule, const struct flow_key *key) {
    return rule && key && (key->protocol == PROTOCOL_ROCEV2_IPSEC || rule->match & MATCH_UDP) &&
           (rule_covers(rule, &key->src, &key->dst) || rule_covers(rule, &key->dst, &key->src));
}

/* For the key of an ESP packet, or of one to UDP port 4791. */
SUBPROGRAM int is_encrypted(const struct flow_key *key) {
    const struct filter *peers = encrypted_peers();
    if (!peers || !key || key->protocol < PROTOCOL_ROCEV2)
        return false;
    for (__u32 i = 0; i < FILTER_RULES && i < READ_ONCE(peers->rule_count); i++)
        if (rule_hides(&peers->rules[i], key))
            return true;
    return false;
}

/*
 * Takes back whatever the parser made of an encrypted packet's ciphertext. Such peers have no other flow, so asking
 * only about packets that find none costs plain RoCE nothing.
 */
SUBPROGRAM int conceal(struct packet *packet) {
    if (!packet || !is_encrypted(&packet->key))
        return false;
    packet->key.protocol = PROTOCOL_ROCEV2_IPSEC;
    packet->key.dst_qp = packet->key.src_qp = 0;
    packet->traits = 0;
    return true;
}
