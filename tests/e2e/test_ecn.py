"""rocectl ecn and its records. Steering a RED qdisc is in the VM suite, whose kernels have one."""

import re
import struct
import tempfile
from pathlib import Path

from collectors import LOOPBACK, free_port, http_get
from harness import Case, SandboxCase
from roce import CNP, SERVER, Connection, frame, write_pcap
from sandbox import NIC, SOURCE_DIR, query, rocectl, run, wait_for
from traffic import connections

PAUSE_PRIORITY_0 = (bytes.fromhex("0180c2000001" "00005e005302")
                    + struct.pack("!4H", 0x8808, 0x0101, 1, 0xffff) + bytes(40))


class InACapture(Case):
    def test_marks_on_soft_roce(self):
        capture = SOURCE_DIR / "tests/captures/ecn-marked.pcap"
        [session] = query("--read", capture, "cache")["sessions"]
        [queue] = [queue for queue in query("--read", capture, "ecn")["queues"]
                   if queue["incast_degree"]]
        self.assert_fields(queue, interface=None, basis="assumed-25g", applied=None, sessions=1)
        self.assertGreater(session["s2d"]["ce_packets"], 0)
        self.assertAlmostEqual(queue["ce_percent"] / 100 * queue["packets"],
                               session["s2d"]["ce_packets"], places=1)

    def test_every_format_has_the_thresholds_and_the_reason(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "incast.pcap")
        write_pcap(path, [connection.write(1024) for connection in connections(4)])
        table, csv = (rocectl("--read", path, "ecn", "--format", form).stdout
                      for form in ("table", "csv"))
        self.assertRegex(table, r"(?s)Kmin\(B\) +50000\n.*Priority 0: incast of 4 senders \(\+2\)")
        self.assertRegex(csv, r",2,assumed-25g,50000,200000,20[.0]*,,,,,incast of 4")


class Live(SandboxCase):
    def test_incast_reaches_the_command_the_records_and_the_metrics(self):
        address = f"{LOOPBACK}:{free_port()}"
        self.record_to_file(f'ai-ecn = true\nmetrics-listen = "{address}"\nreport-interval = 500\n')
        self.attach()
        self.assertIn("no RDMA packet left", rocectl("ecn").stderr)
        page = wait_for(lambda: self.page_with(address, "last_reading"), "the first tick is over")
        self.assertNotIn("rocetop_ecn", page)
        group = connections(8)
        for connection in group:
            self.wire.exchange(connection, writes=2)
        self.wire.outgoing(*(connection.write(ce=True) for connection in group))
        self.wire.incoming(PAUSE_PRIORITY_0, frame(SERVER, group[0].client, CNP, group[0].client_qp,
                                                   0, payload=bytes(16)))
        self.wire.incoming(Connection("192.0.2.77", "192.0.2.78").write())
        self.wait_until_received(self.wire.sent - 1)
        rocectl("detach", NIC)

        [record] = wait_for(lambda: self.box.records("ecn"), "the interval is reported")
        [queue] = query("ecn")["queues"]
        self.assertEqual(record, queue | {"type": "ecn", "time": record["time"]})
        self.assert_fields(queue, interface=NIC, priority=0, sessions=8, incast_degree=8,
                           packets=24, large_flow_percent=0, marked_percent=None,
                           basis="link-speed")
        self.assertAlmostEqual(queue["ce_percent"], 100 / 3, places=1)
        self.assertEqual([round(queue[name] * queue["seconds"])
                          for name in ("cnps_per_s", "pauses_per_s")], [1, 1])
        self.assertIn("incast of 8 senders (+3)", queue["reason"])
        kmin = queue["recommended"]["kmin_bytes"]
        self.assertAlmostEqual(kmin, 40_000 / 2 ** (queue["level"] / 2), delta=1)

        page = wait_for(lambda: self.page_with(address, "rocetop_ecn"), "the metrics have it")
        self.assertIn(f'kmin_bytes{{interface="{NIC}",priority="0",state="recommended"}} {kmin}',
                      page)
        checked = run("promtool", "check", "metrics", stdin=page)
        self.assertEqual(checked.stdout + checked.stderr, "")
        manual = (SOURCE_DIR / "docs/prometheus.md").read_text()
        for name in re.findall(r"# TYPE rocetop_(ecn_\w+)", page):
            self.assertIn(f"`{name}`", manual)
        self.assertEqual({sink["name"]: (sink["state"], sink["dropped"])
                          for sink in query("status")["sinks"]},
                         dict.fromkeys(("json-lines", "history", "prometheus"), ("ok", 0)))

        rocectl("config", "unset", "ai-ecn")
        self.assert_refused("ecn", saying="ECN tuning is off; rocectl config set ai-ecn on")

    @staticmethod
    def page_with(address, text):
        try:
            page = http_get(f"http://{address}/metrics")
        except OSError:
            return None
        return page if text in page else None

    def test_a_qdisc_that_cannot_be_tuned_is_refused(self):
        self.box.write_config("ai-ecn = true\n")
        self.box.start_daemon()
        run("tc", "qdisc", "add", "dev", NIC, "root", "handle", "a:", "pfifo")
        for value, cause in (("gone0/3/a:", "no such interface"), (f"{NIC}/3/b:", "none with that"),
                             (f"{NIC}/3/A", "it is pfifo, not red")):
            self.assert_refused("config", "set", "ai-ecn-qdiscs", value,
                                saying=f"cannot tune qdisc .: of .*{cause}")
        for value in NIC, f"{NIC}/8/1:", f"{NIC}/3/0:", f"{NIC}/3/10000:", "/3/1:", "a\x1b/3/1:":
            self.assert_refused("config", "set", "ai-ecn-qdiscs", value, status=2,
                                saying="must be none, or up to 64 of IFACE/PRIORITY/HANDLE")
        self.assert_refused("config", "set", "ai-ecn-qdiscs", "a/1/1: a/2/1:", status=2,
                            saying="twice")
        self.assertEqual(query("config", "show")["ai-ecn-qdiscs"], "none")

    def test_a_qdisc_that_is_missing_at_the_start_is_a_warning(self):
        self.box.write_config(f'ai-ecn = true\nai-ecn-qdiscs = "{NIC}/3/10"\nreport-interval = 5\n')
        self.box.start_daemon()
        self.wait_for_warning(f"cannot tune qdisc 10: of {NIC}: there is none with that handle")
        self.assert_fields(query("ecn")["queues"][0], priority=3, applied=None, reason="no traffic")
        rocectl("config", "unset", "ai-ecn-qdiscs")
        self.assertEqual(query("status")["warnings"], [])
