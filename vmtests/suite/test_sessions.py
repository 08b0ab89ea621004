"""Sessions, payload and round-trip times on a wire that loses nothing."""

import sys

import workloads
from case import FabricCase, observe
from fabric import CLIENT, SERVER, netem

DELAY_US = 20_000


class Sessions(FabricCase):
    """The cases, which each subclass runs on one hook."""

    hook: str

    def setUp(self) -> None:
        self.attach(CLIENT.interface, hook=self.hook)

    def check_perftest(self, operation: str) -> None:
        # An odd size ends each message in a short, padded packet.
        with netem(SERVER, f"delay {DELAY_US}us"), observe() as seen:
            transfer = workloads.perftest(operation, size=1025, messages=40)

        self.assert_transfer(seen, transfer)
        self.assert_packets(seen, at=CLIENT)
        (session,) = seen.sessions
        for direction in session["s2d"], session["d2s"]:
            self.assert_fields(direction, retransmitted_packets=0, psn_gaps=0, late_packets=0,
                               naks=0, rnr_naks=0)
        self.assert_fields(session["s2d"], interface_in=None, interface_out=CLIENT.interface)
        self.assert_fields(session["d2s"], interface_in=CLIENT.interface, interface_out=None,
                           rtt_us=None)

        # With one message in flight, every one is timed and none queues behind another.
        # A busy host can only add to a sample, so the least of them measures the wire.
        rtt = session["s2d"]["rtt_us"]
        print(f"RTT {rtt['min']:.0f} us (median {rtt['p50']:.0f})", end=" ", file=sys.stderr)
        self.assertEqual(rtt["samples"], transfer.messages)
        self.assertGreaterEqual(rtt["min"], DELAY_US)
        self.assertLessEqual(rtt["min"], DELAY_US * 1.15)
        ordered = [rtt[name] for name in ("min", "p50", "p99", "max")]
        self.assertEqual(ordered, sorted(ordered))

    def test_ib_write_bw(self) -> None:
        self.check_perftest("write")

    def test_ib_read_bw(self) -> None:
        self.check_perftest("read")

    def test_ib_send_bw(self) -> None:
        self.check_perftest("send")

    def test_many_deep_queue_pairs_amid_other_traffic(self) -> None:
        with observe() as seen:
            workloads.plain_udp(datagrams=10)
            transfer = workloads.perftest("write", size=3001, messages=48, depth=4, queue_pairs=8)

        self.assert_transfer(seen, transfer)
        self.assert_packets(seen, at=CLIENT)

    def test_rping_is_paired_by_cm_and_closed(self) -> None:
        port, size, pings = 4420, 1500, 5
        with observe() as seen:
            workloads.rping(port=port, size=size, pings=pings)

        (session,) = seen.sessions
        self.assert_fields(session, src_ip=CLIENT.address, dst_ip=SERVER.address,
                           paired_by="cm", state="closed", service_port=port)
        # In each ping the server reads the client's buffer and writes it back, and each
        # end sends two 16-byte messages to arrange that.
        self.assert_fields(session["s2d"], messages=2 * pings, send_bytes=32 * pings,
                           read_bytes=size * pings, write_bytes=0)
        self.assert_fields(session["d2s"], messages=4 * pings, send_bytes=32 * pings,
                           read_bytes=0, write_bytes=size * pings)

        on_the_wire = seen.client["sent_pkts"] + seen.server["sent_pkts"]
        in_session = session["s2d"]["packets"] + session["d2s"]["packets"]
        self.assertEqual(seen.received_packets, on_the_wire)
        self.assertEqual(dict(seen.not_counted), {"management": on_the_wire - in_session})


class Xdp(Sessions):
    hook = "xdp"


class Tc(Sessions):
    hook = "tc"


del Sessions
