-- For each RoCE flow that lost packets in the last hour and was seen at both ends: on which side they were lost.
--
-- A flow only goes out at its sender's host, and only comes in at its receiver's. At a mirror its answers come in too.
-- A lost packet leaves a PSN gap at every point after the loss, and its resend is a repeat at every point before it.
-- The ends report at different moments, so their counts are compared only where there is no gap and no NAK to go by.
SELECT
    sender,
    receiver,
    receiver_qp,
    multiIf(
        gaps_at_sender > 0, 'in the sender',
        gaps_at_receiver > 0, 'in the network',
        sequence_naks > 0, 'in the receiver',
        repeats_at_receiver < repeats_at_sender, 'in the network',
        answers_arrived < answers_sent, 'in the network, on the way back',
        'in the receiver') AS lost,
    anyIf(host, at_sender) AS sender_host,
    anyIf(host, at_receiver) AS receiver_host,
    sumIf(way_packets, at_sender) AS packets_sent,
    sumIf(way_packets, at_receiver) AS packets_arrived,
    sumIf(way_gaps, at_sender) AS gaps_at_sender,
    sumIf(way_gaps, at_receiver) AS gaps_at_receiver,
    sumIf(way_repeats, at_sender) AS repeats_at_sender,
    sumIf(way_repeats, at_receiver) AS repeats_at_receiver,
    sumIf(way_answers, at_receiver) AS answers_sent,
    sumIf(way_answers, at_sender) AS answers_arrived,
    sumIf(way_naks, at_receiver) AS sequence_naks,
    sumIf(way_timeouts, at_sender) AS timeouts
FROM
(
    SELECT
        host,
        sender,
        receiver,
        ifNull(way_qp, 0) AS receiver_qp,
        isNotNull(way_out) AND isNull(way_in) AS at_sender,
        isNotNull(way_in) AND isNull(way_out) AND isNull(back_in) AS at_receiver,
        ifNull(packets, 0) AS way_packets,
        ifNull(answers, 0) AS way_answers,
        ifNull(gaps, 0) AS way_gaps,
        ifNull(repeats, 0) AS way_repeats,
        ifNull(naks, 0) AS way_naks,
        ifNull(ack_timeouts, 0) AS way_timeouts
    FROM session_records FINAL
    ARRAY JOIN
        [src_ip, dst_ip] AS sender,
        [dst_ip, src_ip] AS receiver,
        [dst_qp, src_qp] AS way_qp,
        [s2d_interface_in, d2s_interface_in] AS way_in,
        [d2s_interface_in, s2d_interface_in] AS back_in,
        [s2d_interface_out, d2s_interface_out] AS way_out,
        [s2d_packets, d2s_packets] AS packets,
        [d2s_packets, s2d_packets] AS answers,
        [s2d_psn_gaps, d2s_psn_gaps] AS gaps,
        [s2d_retransmitted_packets, d2s_retransmitted_packets] AS repeats,
        [d2s_naks_by_code_sequence, s2d_naks_by_code_sequence] AS naks,
        [s2d_ack_timeouts, d2s_ack_timeouts] AS ack_timeouts
    WHERE time >= now() - 3600 AND protocol != 'iwarp'
)
GROUP BY sender, receiver, receiver_qp
HAVING packets_sent > 0 AND packets_arrived > 0
    AND (sequence_naks + timeouts > 0 OR (gaps_at_receiver > 0 AND repeats_at_sender > 0))
ORDER BY sequence_naks + timeouts DESC
LIMIT 100
