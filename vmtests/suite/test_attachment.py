"""What attaching leaves in the kernel: clsact filters before Linux 6.6, TCX links since."""

import json
import os
import re

import product
import workloads
from case import FabricCase, observe
from fabric import CLIENT
from guest import run, wait_until
from product import Json

INTERFACE = CLIENT.interface
HAS_TCX = [int(number) for number in os.uname().release.split(".")[:2]] >= [6, 6]
NOTHING = {"xdp": False, "clsact": False, "ingress": [], "egress": [], "tcx_links": 0}


def _filters(direction: str) -> list[str]:
    listing = run("tc", "filter", "show", "dev", INTERFACE, direction)
    return re.findall(r"pref \d+ (\w+) chain \d+ handle", listing)


def installed() -> Json:
    """Return what stands on the interface, by the kernel's account."""
    links = json.loads(run("bpftool", "--json", "link", "show"))
    return {
        "xdp": "prog/xdp" in run("ip", "link", "show", INTERFACE),
        "clsact": "clsact" in run("tc", "qdisc", "show", "dev", INTERFACE),
        "ingress": _filters("ingress"),
        "egress": _filters("egress"),
        # A bpftool older than TCX prints the number of the link type.
        "tcx_links": sum(link["type"] in ("tcx", 11) for link in links),
    }


def expected_for(hook: str) -> Json:
    tc_directions = ["egress"] if hook == "xdp" else ["ingress", "egress"]
    expected = NOTHING | {"xdp": hook == "xdp"}
    if HAS_TCX:
        return expected | {"tcx_links": len(tc_directions)}
    return expected | {"clsact": True} | {direction: ["bpf"] for direction in tc_directions}


class Attachment(FabricCase):
    def assert_counts_once(self) -> None:
        with observe() as seen:
            transfer = workloads.perftest("write", size=3001, messages=20)
        self.assert_transfer(seen, transfer)
        self.assert_packets(seen, at=CLIENT)

    def check_detach(self, hook: str) -> None:
        self.attach(INTERFACE, hook=hook)
        self.assertEqual(installed(), expected_for(hook))
        product.rocectl("detach", INTERFACE)
        self.assertEqual(installed(), NOTHING)

    def test_detach_removes_xdp(self) -> None:
        self.check_detach("xdp")

    def test_detach_removes_tc(self) -> None:
        self.check_detach("tc")

    def test_another_filter_keeps_running_and_stays(self) -> None:
        run("tc", "qdisc", "add", "dev", INTERFACE, "clsact")
        self.addCleanup(run, "tc", "qdisc", "del", "dev", INTERFACE, "clsact")
        # The highest number runs last, and only if our program lets it.
        run("tc", "filter", "add", "dev", INTERFACE, "egress", "pref", 65535, "protocol", "ip",
            "matchall", "action", "pass")
        before = installed()

        self.attach(INTERFACE, hook="tc")
        with observe() as seen:
            workloads.perftest("write", size=3001, messages=20)
        product.rocectl("detach", INTERFACE)

        self.assert_packets(seen, at=CLIENT)
        self.assertEqual(installed(), before)
        counters = run("tc", "-stats", "filter", "show", "dev", INTERFACE, "egress")
        self.assertRegex(counters, rf"Sent \d+ bytes {seen.client['sent_pkts']} pkt")

    def check_take_over(self, hook: str) -> None:
        product.attach(INTERFACE, hook=hook)
        product.kill_daemon()

        self.attach(INTERFACE, hook=hook)
        self.assertEqual(installed(), expected_for(hook))
        self.assert_counts_once()
        product.rocectl("detach", INTERFACE)
        self.assertEqual(installed(), NOTHING)

    def test_xdp_is_taken_over_after_a_kill(self) -> None:
        self.check_take_over("xdp")

    def test_tc_is_taken_over_after_a_kill(self) -> None:
        self.check_take_over("tc")

    def test_shutdown_removes_everything(self) -> None:
        product.attach(INTERFACE, hook="xdp")
        product.rocectl("shutdown")

        self.assertEqual(installed(), NOTHING)
        self.assertEqual(list(product.PIN_DIR.rglob("*")), [])
        # The kernel frees a program only after a grace period.
        wait_until(lambda: not run("bpftool", "prog", "show"), "no BPF program is loaded")
        self.assertIsNone(product.daemon_pid())
