"""Ports and devices from a tree that stands for /sys, and what roced makes of them."""

import os
import tempfile
from pathlib import Path

from harness import Case, SandboxCase
from sandbox import query, rocectl, wait_for


def write_port(sysfs, files):
    for name, value in files.items():
        path = sysfs / "class/infiniband/mlx5_0/ports/1" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # A reader must never find it empty.
        (sysfs / "new").write_text(f"{value}\n")
        os.replace(sysfs / "new", path)


class WithoutDaemon(Case):
    def setUp(self):
        self.sysfs = Path(self.enterContext(tempfile.TemporaryDirectory()))
        write_port(self.sysfs, {"state": "4: ACTIVE", "counters/port_xmit_data": 250,
                                "counters/port_xmit_wait": 2**32 - 1, "hw_counters/lifespan": 10,
                                "hw_counters/rx_dct_connect": 3})

    def test_ports_give_bytes_and_their_source(self):
        [port] = query("--sysfs", self.sysfs, "ports")["ports"]
        self.assert_fields(port, device="mlx5_0", port=1, tx_bytes=1000, rx_bytes=None,
                           tx_bytes_per_s=None, pauses=None)
        self.assertEqual(port["sources"]["tx_bytes"], "counters/port_xmit_data")
        table = rocectl("--sysfs", self.sysfs, "ports").stdout
        self.assertRegex(table, r"tx_bytes +1000 +counters/port_xmit_data x 4")
        self.assertRegex(table, r"tx_wait +saturated")

    def test_interval_and_raw_counters(self):
        [port] = query("--sysfs", self.sysfs, "ports", "--interval", "0.1", "--all")["ports"]
        self.assertGreaterEqual(port["seconds"], 0.1)
        self.assert_fields(port, tx_bytes_per_s=0, raw={
            "counters/port_xmit_data": 250, "counters/port_xmit_wait": 2**32 - 1,
            "hw_counters/rx_dct_connect": 3})
        self.assert_refused("ports", "--interval", "nan", status=2, saying="--interval must be")

    def test_devices_and_sql(self):
        [device] = query("--sysfs", self.sysfs, "devices")["devices"]
        self.assert_fields(device, device="mlx5_0", hardware_state="Active", cqs=None)
        answer = query("--sysfs", self.sysfs, "sql",
                       "SELECT hardware_state, tx_bytes FROM devices JOIN ports USING (device)")
        self.assertEqual(answer["rows"], [{"hardware_state": "Active", "tx_bytes": 1000}])


class NothingAttached(SandboxCase):
    def test_counter_changes_are_reported_and_diagnosed(self):
        sysfs = self.box.directory / "sys"
        names = ("counters/port_xmit_packets", "counters/port_rcv_packets",
                 "hw_counters/packet_seq_err", "hw_counters/rp_cnp_handled")
        write_port(sysfs, dict.fromkeys(names, 1_000_000))
        self.box.write_config(f'report-interval = 5\nreport-file = "{self.box.report_file}"\n')
        self.box.start_daemon("--sysfs", sysfs)
        # What was counted before roced started is nobody's trouble now.
        self.assertEqual(query("diagnose")["findings"], [])

        step = 0

        def counters():
            nonlocal step
            kinds = {finding["kind"] for finding in query("diagnose")["findings"]}
            if not kinds:
                step += 1
                write_port(sysfs, {name: 1_000_000 + step * share
                                   for name, share in zip(names, (5000, 5000, 300, 900))})
            return kinds == {"packet-loss", "congestion"}

        wait_for(counters, "loss and congestion are found")
        record = wait_for(lambda: self.box.records("port"), "the changes are reported")[0]
        self.assert_fields(record, type="port", device="mlx5_0", port=1, rx_bytes=None)
        self.assertIn(record["cnps_received"], range(900, 900 * step + 1, 900))
