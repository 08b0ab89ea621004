-- Which host pairs lost packets in the last hour, the worst first.
--
-- Several hosts may have seen the same packets, and a router in two VLANs, so each figure is the highest of any one
-- of those. A resend counts as late where its first copy never passed. iWARP has only resends to show for a loss.
SELECT
    sender,
    receiver,
    max(seen_packets) AS packets,
    max(seen_resent) AS resent,
    round(100 * resent / packets, 3) AS resent_percent,
    max(seen_naks) AS sequence_naks,
    max(seen_timeouts) AS timeouts,
    count() AS observers
FROM
(
    SELECT
        sender,
        receiver,
        sum(ifNull(way_packets, 0)) AS seen_packets,
        sum(ifNull(way_resent, 0)) AS seen_resent,
        sum(ifNull(way_naks, 0)) AS seen_naks,
        sum(ifNull(way_timeouts, 0)) AS seen_timeouts,
        max(protocol = 'iwarp' AND ifNull(way_resent, 0) > 0) AS tcp_resent
    FROM session_records FINAL
    ARRAY JOIN
        [src_ip, dst_ip] AS sender,
        [dst_ip, src_ip] AS receiver,
        [s2d_packets, d2s_packets] AS way_packets,
        [s2d_retransmitted_packets + s2d_late_packets, d2s_retransmitted_packets + d2s_late_packets] AS way_resent,
        [d2s_naks_by_code_sequence, s2d_naks_by_code_sequence] AS way_naks,
        [s2d_ack_timeouts, d2s_ack_timeouts] AS way_timeouts
    WHERE time >= now() - 3600 AND isNull(estimated_by)
    GROUP BY host, ifNull(vlan, 0), ifNull(vni, 0), sender, receiver
)
GROUP BY sender, receiver
HAVING (sequence_naks + timeouts > 0 OR max(tcp_resent)) AND packets > 0
ORDER BY resent_percent DESC
LIMIT 100
