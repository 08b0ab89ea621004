"""The package under a real systemd, in the clean root that scripts/check-package makes."""

import json
import os
import subprocess
from pathlib import Path

import workloads
from case import FabricCase
from fabric import CLIENT
from guest import Argument, run, wait_until
from product import Json

ROOT = os.environ["ROCETOP_CLEAN_ROOT"]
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
    def boot(self) -> None:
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

    def test_install_run_upgrade_and_purge(self) -> None:
        self.boot()
        # No udev runs here to announce the interface.
        self.inside("systemctl", "mask", f"sys-subsystem-net-devices-{CLIENT.interface}.device")
        self.inside("dpkg", "--install", "/root/rocetop.deb")
        self.inside("systemctl", "is-active", "roced")
        self.inside("systemctl", "enable", "--now", ATTACH_UNIT)
        self.inside("rocectl", "config", "set", "inactive-timeout", "500")
        self.inside("rocectl", "config", "set", "report-interval", "5")
        self.inside("rocectl", "config", "set", "report-file", "/var/log/rocetop/records.jsonl")
        self.inside("systemctl", "reload", "roced")

        first = workloads.perftest("write", size=1000, messages=20).payload_bytes
        wait_until(lambda: self.written("--since", "1h") == [first], "the history has it", 60)
        before = self.query("status")
        self.assertEqual(before["warnings"], [])
        self.assertEqual({sink["state"] for sink in before["sinks"]}, {"ok"})

        # The programs count while no daemon runs, and the new version's takes over.
        self.inside("dpkg", "--unpack", "/root/rocetop.deb")
        self.inside("systemctl", "stop", "roced")
        second = workloads.perftest("write", size=3000, messages=20).payload_bytes
        self.inside("dpkg", "--configure", "rocetop")
        self.assertNotEqual(self.query("status")["pid"], before["pid"])
        self.assertEqual(self.written(), [first, second])
        wait_until(lambda: self.written("--since", "1h") == [first, second], "the history too", 60)
        self.assertIn("inactive-timeout = 500", self.inside("cat", "/etc/rocetop/rocetop.toml"))

        reader = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--groups=rocetop", "rocectl")
        for when in (), ("--since", "1h"):
            self.assertIn(CLIENT.address, self.inside(*reader, "cache", *when))

        self.inside("rocectl", "attach", "pcap:lo")
        self.inside("rocectl", "config", "set", "max-flows", "4096")
        self.assertEqual(self.query("status")["warnings"], [])

        self.inside("dpkg", "--purge", "rocetop")
        self.assertEqual(self.inside("find", "/etc", "/run", "/var/lib", "/var/log", "/sys/fs/bpf",
                                     "-name", "roce[cdt]*"), "")
        self.assertNotIn("rocetop", run("bpftool", "prog", "list"))
