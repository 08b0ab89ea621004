"""The RPM under a real rpm and systemd. scripts/check-cluster runs this in a virtual machine.

Debian 13 stands in for a distribution of RPMs. Its rpm knows of no other package, so the
requirements are compared with a list and not resolved.
"""

from pathlib import Path

import test_service
import workloads
from fabric import CLIENT
from guest import run, wait_until

RPM = "/root/rocetop.rpm"


class Rpm(test_service.Service):
    def test_install_run_reinstall_and_erase(self):
        self.assertEqual({line for line in self.inside("rpm", "-qp", "--requires", RPM).splitlines()
                          if not line.startswith("rpmlib(")},
                         {"/bin/sh", "/usr/sbin/groupadd", "libc.so.6(GLIBC_2.28)(64bit)"})
        self.inside("rpm", "--install", "--nodeps", RPM)
        self.inside("rpm", "--verify", "--nodeps", "rocetop")
        self.inside("systemctl", "enable", "--now", "roced", test_service.ATTACH_UNIT)
        self.inside("rocectl", "config", "set", "inactive-timeout", "500")

        first = workloads.perftest("write", size=1000, messages=20).payload_bytes
        wait_until(lambda: self.written("--since", "1h") == [first], "the history has it", 60)
        before = self.query("status")
        self.assertEqual(before["warnings"], [])
        self.check_bundle(before["pid"])
        self.assertIn(CLIENT.address, self.inside("setpriv", "--reuid=nobody", "--regid=nogroup",
                                                  "--groups=rocetop", "rocetop", "--frames=1"))

        self.inside("rpm", "--reinstall", "--nodeps", RPM)
        self.assertNotEqual(self.query("status")["pid"], before["pid"])
        second = workloads.perftest("write", size=3000, messages=20).payload_bytes
        self.assertEqual(self.written(), [first, second])
        self.assertIn("inactive-timeout = 500", self.inside("cat", "/etc/rocetop/rocetop.toml"))

        self.inside("rpm", "--erase", "rocetop")
        self.assertCountEqual(
            self.inside("find", "/etc", "/usr", "/var/lib", "/sys/fs/bpf", "-name", "roce[cdt]*",
                        "-print", "-prune").split(), ["/etc/rocetop", "/var/lib/rocetop"])
        self.assertNotIn("rocetop", run("bpftool", "prog", "list"))

    def check_bundle(self, pid):
        mapped = {Path(word) for word in self.inside("cat", f"/proc/{pid}/maps").split()
                  if ".so" in word}
        bundled = {file.name.split(".")[0] for file in mapped
                   if file.parent == Path("/usr/lib/rocetop")}
        self.assertIn("libbpf", bundled)
        self.assertFalse(bundled & {"libc", "libibverbs"})
        # The limits come through the system's provider.
        self.assertEqual([bool(device["max_qps"]) for device in self.query("devices")["devices"]],
                         [True, True])
