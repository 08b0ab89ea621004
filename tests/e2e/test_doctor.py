"""rocectl doctor, on real interfaces and on a tree that stands for a NIC's part of /sys."""

import itertools
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from unittest import mock

from fake_adapter import fake_adapter
from harness import SandboxCase
from roce import Connection
from sandbox import NIC, ROCECTL, query, rocectl, run
from traffic import flowing

PCI_ADDRESS = "0000:3b:00.0"


class Doctor(SandboxCase):
    def setUp(self):
        super().setUp()
        self.sysfs = self.box.directory / "sys"
        self.sysfs.mkdir()

    def write(self, path, value):
        path.parent.mkdir(parents=True, exist_ok=True)
        # A reader must never find it empty.
        (self.sysfs / "new").write_text(f"{value}\n")
        os.replace(self.sysfs / "new", path)

    def add_device(self, name, driver=None, bus="pci", address=PCI_ADDRESS):
        """Add an RDMA device on NIC, in hardware if it has a driver. Return its counter."""
        device = self.sysfs / "class/infiniband" / name
        self.write(device / "ports/1/gid_attrs/ndevs/0", NIC)
        if driver:
            function = self.sysfs / "devices" / name / address
            function.mkdir(parents=True)
            (function / "driver").symlink_to(f"../../bus/{bus}/drivers/{driver}")
            (function / "subsystem").symlink_to(f"../../bus/{bus}")
            (device / "device").symlink_to(function)
        else:
            self.write(device / "parent", NIC)
        counter = device / "ports/1/counters/port_xmit_packets"
        self.write(counter, 0)
        return counter

    @contextmanager
    def rising(self, *counters):
        stop = Event()

        def count():
            for value in itertools.takewhile(lambda _: not stop.is_set(), itertools.count(1)):
                for counter in counters:
                    self.write(counter, value)
                time.sleep(0.01)

        with ThreadPoolExecutor(1) as pool:
            pool.submit(count)
            try:
                yield
            finally:
                stop.set()

    def examine(self, *arguments, interval=0.1):
        report = query("--sysfs", self.sysfs, "doctor", "--interval", interval, *arguments)
        return {(check["check"], check["subject"]): check for check in report["checks"]}

    def assert_check(self, check, status, saying, *commands):
        self.assertEqual(check["status"], status, check)
        self.assertRegex(check["detail"], saying)
        advised = [command for remedy in check["advice"] for command in remedy["commands"]]
        for command in commands:
            self.assertIn(command, advised)

    def test_a_bare_host_is_left_as_it_was(self):
        checks = self.examine()
        self.assert_check(checks["kernel", None], "ok", f"{os.uname().release} loads")
        self.assert_check(checks["privileges", None], "ok", "enough")
        self.assert_check(checks["daemon", None], "warning", "not running")
        self.assert_check(checks["driver", NIC], "ok", "^veth")
        self.assert_check(checks["hooks", NIC], "ok", "no other")
        self.assertFalse(self.box.run_dir.exists() or self.box.pin_dir.exists())
        self.assert_refused("doctor", "nic9", saying="cannot examine nic9")
        self.assert_refused("doctor", "--interval", "nan", status=2, saying="--interval")
        self.assert_refused("--read", "x", "doctor", status=2, saying="this host")

    def test_without_privileges(self):
        output = run("setpriv", "--bounding-set=-all", "--inh-caps=-all", ROCECTL, "doctor",
                     "--format", "csv").stdout
        self.assertRegex(output, r"privileges,,warning,.*CAP_BPF")
        self.assertRegex(output, r"kernel,,note,.*not tried")

    def test_hidden_traffic_gets_each_drivers_commands(self):
        counters = [self.add_device("rocep59s0", "mlx5_core"), self.add_device("irdma0", "ice"),
                    self.add_device("bnxt_re0", "bnxt_en"), self.add_device("x; y", "mlx4_core"),
                    self.add_device("mlx5_2", "mlx5_core.sf", "auxiliary", "mlx5_core.sf.4")]
        self.add_device("mlx5_1", "mlx5_core")
        self.attach()
        self.assertIn("rocectl doctor", rocectl("cache").stderr)
        with self.rising(*counters):
            checks = self.examine(interval=1)
            table = rocectl("--sysfs", self.sysfs, "doctor").stdout

        reload = f"sudo devlink dev reload pci/{PCI_ADDRESS}"
        self.assert_check(
            checks["traffic", "rocep59s0/1"], "problem", r"rose by \d+ packets.*saw no packet",
            "sudo rocectl attach rdma:rocep59s0 --duration 10", reload,
            f"sudo devlink dev param set pci/{PCI_ADDRESS} name enable_roce value false"
            " cmode driverinit")
        self.assert_check(checks["traffic", "mlx5_2/1"], "problem", "hides",
                          "sudo devlink dev reload auxiliary/mlx5_core.sf.4")
        self.assert_check(checks["traffic", "irdma0/1"], "problem", "hides",
                          "sudo modprobe -r irdma")
        self.assertNotIn("rdma:", str(checks["traffic", "irdma0/1"]))
        self.assert_check(checks["traffic", "bnxt_re0/1"], "problem", "hides",
                          "sudo modprobe -r bnxt_re")
        self.assert_check(checks["traffic", "x; y/1"], "problem", "hides",
                          "sudo rocectl attach 'rdma:x; y' --duration 10")
        self.assert_check(checks["traffic", "mlx5_1/1"], "note", "idle")
        self.assertRegex(table, rf"(?s)\nrocep59s0/1\n  problem  traffic .*\n +{reload}\n")

    def test_a_software_device_needs_only_attaching(self):
        with self.rising(self.add_device("rxe0")), flowing(self.wire, [Connection()]):
            self.assert_check(self.examine(interval=1)["traffic", "rxe0/1"], "problem",
                              "not attached", f"sudo rocectl attach {NIC}")
            self.attach()
            self.assert_check(self.examine(interval=1)["traffic", "rxe0/1"], "ok", r"saw \d+")

    def test_libpcap_and_sflow_count_as_routes(self):
        self.box.write_config('sflow-listen = "127.0.0.1:6343"\nsflow-agents = "203.0.113.1"\n')
        self.attach("--mirror", interface=f"pcap:{NIC}")
        self.assertRegex(rocectl("cache").stderr, "libpcap.*rocectl doctor")
        with self.rising(self.add_device("rxe0")), flowing(self.wire, [Connection()]):
            checks = self.examine(interval=1)
        self.assert_check(checks["daemon", None], "ok", f"on pcap:{NIC}, sFlow .0 datagrams")
        self.assert_check(checks["link", NIC], "ok", "as a mirror with libpcap")
        self.assert_check(checks["traffic", "rxe0/1"], "ok", r"saw \d+")

    def test_a_sniffer_that_gives_nothing_is_not_advised_again(self):
        (self.box.directory / "adapter").mkdir()
        with mock.patch.dict(os.environ, fake_adapter(self.box.directory / "adapter")):
            self.box.start_daemon()
        self.attach(interface="rdma:plain")
        with self.rising(self.add_device("plain", "mlx5_core")):
            check = self.examine(interval=1)["traffic", "plain/1"]
        self.assert_check(check, "problem", "sniffer is attached, but",
                          "sudo rocectl attach IFACE --mirror")
        self.assertNotIn("rdma:", str(check["advice"]))

    def test_a_mirror_port_with_everything_against_it(self):
        self.add_device("mlx5_0", "mlx5_core")
        run("ip", "link", "add", "br0", "type", "bridge")
        run("ip", "link", "set", NIC, "master", "br0", "down")
        run("tc", "qdisc", "add", "dev", NIC, "clsact")
        run("tc", "filter", "add", "dev", NIC, "ingress", "bpf", "bytecode", "1,6 0 0 0")
        self.attach("--mirror", "--hook", "xdp")
        checks = self.examine()
        self.assert_check(checks["link", NIC], "problem", "down", f"sudo ip link set {NIC} up")
        self.assert_check(checks["driver", NIC], "problem", "mlx5_0 takes",
                          f"sudo devlink dev reload pci/{PCI_ADDRESS}")
        self.assert_check(checks["mtu", NIC], "warning", "^1500",
                          f"sudo ip link set {NIC} mtu 9000")
        self.assert_check(checks["offloads", NIC], "warning", "VLAN",
                          f"sudo ethtool -K {NIC} rxvlan off")
        self.assert_check(checks["hooks", NIC], "note", r"^tc ingress: a bpf filter\.")

        run("ip", "link", "set", NIC, "mtu", 9000)
        self.assert_check(self.examine(NIC)["mtu", NIC], "ok", "^9000")
