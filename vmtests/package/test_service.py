"""The package under a real systemd, in the clean root that scripts/check-package makes."""

import json
import os
import subprocess
from pathlib import Path

import fabric
import workloads
from case import FabricCase
from fabric import CLIENT, SERVER
from guest import Argument, run, wait_until
from product import Json

ROOT = os.environ["ROCETOP_CLEAN_ROOT"]
PACKAGE, FIRST_RELEASE = "/root/rocetop.deb", "/root/first-release.deb"
SETTINGS, RECORDS = "/etc/rocetop/rocetop.toml", "/var/log/rocetop/records.jsonl"
ATTACH_UNIT = f"rocetop-attach@{CLIENT.interface}"

# It shares the guest's network and RDMA devices, and nothing else.
BOOT = """
mount --bind "$0" "$0" && cd "$0"
mount -t proc proc proc && mount -t sysfs sysfs sys && mount --rbind /dev dev
mount -t bpf -o mode=700 bpf sys/fs/bpf  # as systemd does, except in a container
pivot_root . mnt && umount --lazy /mnt
exec env -i container=other /lib/systemd/systemd
"""


class Service(FabricCase):
    """Each test has the root booted anew."""

    def setUp(self) -> None:
        self.machine = subprocess.Popen(
            ["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", BOOT, ROOT])
        self.addCleanup(self.machine.wait)
        self.addCleanup(self.machine.kill)
        children = Path(f"/proc/{self.machine.pid}/task/{self.machine.pid}/children")
        wait_until(children.read_text, "systemd is started")
        self.init = int(children.read_text())
        socket = Path(f"/proc/{self.init}/root/run/systemd/private")
        wait_until(socket.exists, "systemd listens", 120)
        self.inside("systemctl", "start", "basic.target")
        # No udev runs here to announce the interface.
        self.inside("systemctl", "mask", f"sys-subsystem-net-devices-{CLIENT.interface}.device")
        self.addCleanup(lambda: print(self.inside("journalctl", "--unit=roce*", "--output=cat")))

    def inside(self, *command: Argument) -> str:
        return run("nsenter", "--target", self.init, "--mount", "--pid", "env", "-i",
                   "PATH=/usr/sbin:/usr/bin", *command, timeout=300)

    def query(self, *command: str) -> Json:
        answer: Json = json.loads(self.inside("rocectl", *command, "--format", "json"))
        return answer

    def written(self, *when: str) -> list[int]:
        sessions = self.query("cache", *when)["sessions"]
        return sorted(session["s2d"]["write_bytes"] for session in sessions)

    def packets(self, *when: str) -> list[int]:
        sessions = self.query("cache", *when)["sessions"]
        return [sum(session[way]["packets"] or 0 for session in sessions) for way in ("s2d", "d2s")]

    def install(self, package: str) -> None:
        self.inside("dpkg", "--install", package)
        self.inside("systemctl", "is-active", "roced")
        self.inside("systemctl", "enable", "--now", ATTACH_UNIT)
        self.inside("rocectl", "config", "set", "inactive-timeout", "500")
        self.inside("rocectl", "config", "set", "report-interval", "5")
        self.inside("rocectl", "config", "set", "report-file", RECORDS)
        self.inside("systemctl", "reload", "roced")

    def purge(self) -> None:
        self.inside("dpkg", "--purge", "rocetop")
        self.assertEqual(self.inside("find", "/etc", "/run", "/var/lib", "/var/log", "/sys/fs/bpf",
                                     "-name", "roce[cdt]*"), "")
        self.assertNotIn("rocetop", run("bpftool", "prog", "list"))

    def assert_healthy(self) -> None:
        status = self.query("status")
        self.assertEqual(status["warnings"], [])
        self.assertEqual({sink["state"] for sink in status["sinks"]}, {"ok"})


class Debian(Service):
    def test_an_upgrade_from_the_first_release_under_traffic_loses_nothing(self) -> None:
        old, new = (self.inside("dpkg-deb", "--field", package, "Version").strip()
                    for package in (FIRST_RELEASE, PACKAGE))
        self.inside("dpkg", "--compare-versions", old, "lt", new)
        self.install(FIRST_RELEASE)
        settings = self.inside("cat", SETTINGS)
        before = {host: host.counters() for host in (CLIENT, SERVER)}

        def sent() -> list[int]:
            return [(host.counters() - before[host])["sent_pkts"] for host in (CLIENT, SERVER)]

        def more_is_in_the_history() -> None:
            so_far = sent()[0]
            wait_until(lambda: self.packets("--since", "1h")[0] > so_far, "the history grows", 120)

        first = workloads.perftest("write", size=1000, messages=20).payload_bytes
        with fabric.netem(SERVER, "delay 20ms"):
            with workloads.endless_perftest("write"):
                more_is_in_the_history()
                self.inside("dpkg", "--install", PACKAGE)
                self.assertIn(new, self.inside("rocectl", "status"))
                more_is_in_the_history()
        wait_until(lambda: self.packets("--since", "1h") >= sent(), "the history has all", 120)

        self.assertEqual(self.packets("--since", "1h"), sent())
        self.assertEqual(self.packets(), sent())
        records = map(json.loads, self.inside("cat", RECORDS).splitlines())
        self.assertEqual(sum(record["s2d"]["packets"] or 0 for record in records
                             if record["type"] == "session"), sent()[0])
        # Soft-RoCE on Linux 6.1 resends now and then, though nothing was lost.
        small_writes = sent()[0] - 20 - (SERVER.counters() - before[SERVER])["duplicate_request"]
        self.assertEqual(self.written("--since", "1h"), sorted([first, 64 * small_writes]))
        self.assertEqual(self.inside("cat", SETTINGS), settings)
        self.assert_healthy()
        self.purge()

    def test_install_run_reinstall_and_purge(self) -> None:
        self.install(PACKAGE)
        first = workloads.perftest("write", size=1000, messages=20).payload_bytes
        wait_until(lambda: self.written("--since", "1h") == [first], "the history has it", 60)
        self.assert_healthy()
        pid = self.query("status")["pid"]

        # The programs count while no daemon runs, and the new version's takes over.
        self.inside("dpkg", "--unpack", PACKAGE)
        self.inside("systemctl", "stop", "roced")
        second = workloads.perftest("write", size=3000, messages=20).payload_bytes
        self.inside("dpkg", "--configure", "rocetop")
        self.assertNotEqual(self.query("status")["pid"], pid)
        self.assertEqual(self.written(), [first, second])
        wait_until(lambda: self.written("--since", "1h") == [first, second], "the history too", 60)
        self.assertIn("inactive-timeout = 500", self.inside("cat", SETTINGS))

        reader = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--groups=rocetop", "rocectl")
        for when in (), ("--since", "1h"):
            self.assertIn(CLIENT.address, self.inside(*reader, "cache", *when))

        self.inside("rocectl", "attach", "pcap:lo")
        self.inside("rocectl", "config", "set", "max-flows", "4096")
        self.assertEqual(self.query("status")["warnings"], [])
        self.purge()
