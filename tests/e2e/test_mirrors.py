"""Mirror ports and tunnels, from captures and from the daemon."""

import json
import re
import struct
import tempfile
from pathlib import Path

from harness import Case, SandboxCase
from roce import Connection, Wire, in_vxlan, write_pcap
from sandbox import BUILD_DIR, NIC, PEER, SOURCE_DIR, add_veth, query, rocectl, run, wait_for
from terminal import Terminal

CAPTURES = SOURCE_DIR / "tests/captures"
ROCETOP = BUILD_DIR / "bin/rocetop"


def records_of(capture):
    """Return a pcap's header, and its records as (nanoseconds, the rest)."""
    data, offset, records = capture.read_bytes(), 24, []
    while offset < len(data):
        seconds, nanos, size = struct.unpack_from("<III", data, offset)
        records.append((seconds * 10**9 + nanos, data[offset + 8:offset + 16 + size]))
        offset += 16 + size
    return data[:24], records


def is_promiscuous(interface=NIC):
    return "promiscuity 0" not in run("ip", "-details", "link", "show", interface).stdout


class InCaptures(Case):
    def setUp(self):
        self.capture = Path(self.enterContext(tempfile.TemporaryDirectory()), "trace.pcap")

    def double(self, name, lag_us):
        header, records = records_of(CAPTURES / name)
        records = sorted(records + [(time + 1000 * lag_us, rest) for time, rest in records],
                         key=lambda record: record[0])
        self.capture.write_bytes(header + b"".join(
            struct.pack("<II", *divmod(time, 10**9)) + rest for time, rest in records))
        return query("--read", CAPTURES / name, "statistics")["received_packets"]

    def assert_same_as(self, name, packets, *options):
        def sessions(*arguments):
            """The last copy makes the capture, and so its last interval, a little longer."""
            return json.loads(rocectl("--read", *arguments, "cache", "--format", "json").stdout,
                              object_hook=lambda members: members | {"seconds": None})

        self.assertEqual(sessions(self.capture, *options), sessions(CAPTURES / name))
        self.assert_fields(query("--read", self.capture, *options, "statistics"),
                           received_packets=packets, duplicate_sightings=packets)

    def test_doubled_frames_change_no_figure(self):
        for name in "loss-write", "loss-read", "lost-acks", "ipv6-write", "cm-rping", "mirror-gre":
            for lag_us in 0, 90:
                with self.subTest(name=name, lag_us=lag_us):
                    self.assert_same_as(f"{name}.pcap", self.double(f"{name}.pcap", lag_us))

    def test_a_wider_window_takes_captures_whose_clocks_differ(self):
        packets = self.double("loss-write.pcap", 5000)
        self.assert_fields(query("--read", self.capture, "statistics"), duplicate_sightings=0)
        self.assert_same_as("loss-write.pcap", packets, "--duplicate-window", 6000)
        self.assert_refused("--duplicate-window", 5, "cache", status=2, saying="--read")
        for options, shown in ((), "1.6k"), (("--duplicate-window", 6000), packets):
            screen = run(ROCETOP, "-r", self.capture, "-bt", "-s", "packets", *options).stdout
            self.assertRegex(screen, rf"192\.0\.2\.1 .* {shown} ")
        self.assertIn("--mirror", run(ROCETOP, "--duplicate-window", 5, status=2).stderr)

    def test_vni_and_vlan_select(self):
        write_pcap(self.capture, [in_vxlan(Connection().write(), 0), Connection().write(),
                                  in_vxlan(Connection(vlan=9).write(), 7)])

        def networks(*selection):
            sessions = query("--read", self.capture, "cache", *selection)["sessions"]
            return [(session["vni"], session["vlan"]) for session in sessions]

        self.assertEqual(networks(), [(0, None), (None, None), (7, 9)])
        self.assertEqual(networks("--vni", 0), [(0, None)])
        self.assertEqual(networks("--vlan", 9), [(7, 9)])
        self.assertEqual(networks("--vni", 0, "--vlan", 9), [])
        self.assert_refused("cache", "--vni", 1 << 24, status=2, saying="--vni")


class Promiscuity(SandboxCase):
    def test_is_on_while_attached(self):
        self.assert_fields(self.attach(), mirror=None)
        self.assertFalse(is_promiscuous())
        self.assert_refused("attach", NIC, "--mirror", saying="without --mirror.*detach")
        for leave in ("detach", NIC), ("detach", "--all"), ("shutdown",):
            rocectl("detach", "--all")
            self.assert_fields(self.attach("--mirror"), mirror="local")
            self.attach("--mirror")
            self.assertTrue(is_promiscuous())
            rocectl(*leave)
            self.assertFalse(is_promiscuous())

    def test_stays_on_if_it_was(self):
        run("ip", "link", "set", NIC, "promisc", "on")
        self.attach("--mirror")
        rocectl("detach", NIC)
        self.assertTrue(is_promiscuous())

    def test_outlives_a_kill_and_is_restored_after_it(self):
        for restart in True, False:
            self.attach("--mirror")
            self.box.stop_daemon()
            self.assertTrue(is_promiscuous())
            if restart:
                self.box.start_daemon()
            rocectl("detach", NIC if restart else "--all")
            self.assertFalse(is_promiscuous())

    def test_follows_an_interface_that_is_made_again(self):
        self.attach("--mirror")
        run("ip", "link", "del", NIC)
        add_veth(NIC, PEER)
        wait_for(is_promiscuous, "the new interface is promiscuous")
        rocectl("detach", NIC)
        self.assertFalse(is_promiscuous())


class Live(SandboxCase):
    prefix = ""

    def test_a_span_of_two_ports_counts_each_frame_once(self):
        # Python, on a busy machine, needs longer between two frames than a switch.
        self.box.write_config("duplicate-window = 1000000\n")
        self.attach("--mirror", interface=self.prefix + NIC)
        frames = [rest[8:] for _, rest in records_of(CAPTURES / "loss-write.pcap")[1]]
        for frame in frames:
            self.wire.incoming(frame, frame)
        wait_for(lambda: query("status")["duplicate_sightings"] >= len(frames), "all are seen")
        self.assert_fields(query("statistics"), received_packets=len(frames),
                           duplicate_sightings=len(frames))

        [live] = query("cache")["sessions"]
        [original] = query("--read", CAPTURES / "loss-write.pcap", "cache")["sessions"]
        counters = "packets bytes write_bytes messages retransmitted_packets psn_gaps naks".split()
        for way in "s2d", "d2s":
            self.assert_fields(live[way], **{name: original[way][name] for name in counters})

        rocectl("config", "set", "duplicate-window", 0)
        self.wire.incoming(frames[-1], frames[-1])
        self.wait_until_received(len(frames) + 2)
        rocectl("detach", "--all")
        self.assertFalse(is_promiscuous())

    def test_directions_on_a_local_and_a_remote_interface_pair(self):
        add_veth("mlag0", "mlag1")
        local, remote = self.prefix + NIC, self.prefix + "mlag0"
        self.assert_fields(self.attach("--mirror", interface=local), mirror="local")
        self.assert_fields(self.attach("--remote", interface=remote), mirror="remote")
        self.assert_refused("attach", remote, "--mirror", saying="with --remote.*detach")
        self.box.stop_daemon()
        self.box.start_daemon()
        query("status")
        self.assertTrue(is_promiscuous("mlag0"))
        from_peer = Wire("mlag0", "mlag1")
        self.addCleanup(from_peer.close)
        connection = Connection()
        for sent in range(2, 8, 2):
            self.wire.incoming(in_vxlan(connection.write(), 7))
            self.wait_until_received(sent - 1)
            from_peer.incoming(in_vxlan(connection.ack(), 7))
            self.wait_until_received(sent)

        self.assertEqual(query("cache", "--vni", 8)["sessions"], [])
        [session] = query("cache", "--vni", 7)["sessions"]
        self.assertEqual(session["s2d"]["rtt_us"]["samples"], 3)
        self.assert_fields(session["s2d"], interface_in=local, in_location="local",
                           out_location=None)
        self.assert_fields(session["d2s"], interface_in=remote, in_location="remote")
        for columns in (), ("--columns", "interface_in"):
            self.assertRegex(rocectl("cache", *columns).stdout, r"(?s)nic0\(L\).*mlag0\(R\)")

    def test_rocetop_takes_a_mirror_with_no_daemon(self):
        terminal = Terminal(self, [ROCETOP, "-i", self.prefix + NIC, "--mirror", "-t", "-d", 0.1,
                                   "--duplicate-window", 1_000_000], size=(140, 24))
        terminal.wait_for("Waiting for RDMA packets", "rocectl doctor")
        self.assertTrue(is_promiscuous())
        connection = Connection()
        for _ in range(321):
            self.wire.incoming(*[connection.write()] * 2)
        self.wire.incoming(Connection("192.0.2.9").write())
        terminal.wait_for("192.0.2.9")
        terminal.wait_until(lambda screen: re.search(r"192\.0\.2\.1 .* 321 ", screen),
                            "each write counts once")
        terminal.press("q")
        terminal.wait_for_exit(0)
        self.assertFalse(is_promiscuous())


class LiveThroughLibpcap(Live):
    prefix = "pcap:"
