"""ECN tuning, with Soft-RoCE through a RED bottleneck at the switch's port to the server.

Each sender keeps a fixed amount in flight, so the queue's length follows from their number
and not from the machine's speed. Soft-RoCE ignores marks, so tuning does not change it.
"""

import json
import re
import sys
from pathlib import Path

import fabric
import product
import workloads
from case import FabricCase
from fabric import CLIENT, SERVER
from guest import TIMEOUT_S, run, wait_until
from product import Json, rocectl

PORT = SERVER.switch_port
RECORDS = Path("/run/ecn.jsonl")
KMIN, KMAX, LIMIT = 16_000, 192_000, 400_000
RED = (f"red limit {LIMIT} min {KMIN} max {KMAX} avpkt 1000 burst 20 probability 0.05 "
       "bandwidth 2mbit")
SETTINGS = {"report-interval": "5", "report-file": str(RECORDS),
            "ai-ecn-qdiscs": f"{PORT}/3/10:", "ai-ecn": "on"}


def tc_qdisc(verb: str, words: str) -> str:
    return run("tc", "-json", "-details", "-stats", "qdisc", verb, "dev", PORT, *words.split())


def red() -> Json:
    """Return tc's own account of the qdisc."""
    qdisc: Json = next(each for each in json.loads(tc_qdisc("show", "")) if each["kind"] == "red")
    return qdisc


def records() -> list[Json]:
    lines = map(json.loads, RECORDS.read_text().split("\n")[:-1])
    return [line for line in lines if line["type"] == "ecn" and line["priority"] == 3]


def settled(intervals: int, **load: int) -> list[Json]:
    """Return the first run of records of a load that all find the qdisc as they want it."""
    def find() -> list[Json]:
        found = records()
        for end in range(intervals + 1, len(found) + 1):
            stepped, *after = found[end - intervals - 1:end]
            if all(load.items() <= record.items() and record["recommended"] == stepped["applied"]
                   for record in after):
                return after
        return []

    wait_until(find, "the thresholds settle", TIMEOUT_S)
    return find()


class Tuning(FabricCase):
    def setUp(self) -> None:
        tc_qdisc("add", "root handle 1: tbf rate 2mbit burst 3000 limit 400000")
        self.addCleanup(tc_qdisc, "del", "root")
        tc_qdisc("add", f"parent 1:1 handle 10: {RED} ecn")
        self.original = red()["options"]
        product.attach(PORT, hook="tc")
        self.addCleanup(rocectl, "detach", "--all")

    def test_thresholds_follow_the_load_and_are_restored(self) -> None:
        others = self.enterContext(fabric.more_clients(3))
        self.enterContext(workloads.endless_senders([CLIENT], first_port=18520))
        self.addCleanup(RECORDS.unlink)
        for key, value in SETTINGS.items():
            rocectl("config", "set", key, value)
            self.addCleanup(rocectl, "config", "unset", key)
        self.addCleanup(lambda: print(*map(self.summary, records()), sep="\n", file=sys.stderr))

        self.assert_unfit_qdiscs_are_refused()
        [alone] = settled(intervals=1, large_flow_percent=100, level=-1)
        self.assert_fields(alone, sessions=1, incast_degree=1, marked_percent=0)
        self.assertGreater(red()["options"]["min"], KMIN)
        self.assertLess(red()["options"]["probability"], self.original["probability"])

        self.enterContext(workloads.endless_senders(others, first_port=18521))
        first, second = settled(intervals=2, incast_degree=4)
        self.assert_fields(second, sessions=4, level=4, qdisc="10:")
        self.assertGreater(second["rtt_over_floor"], 2)
        self.assertGreater(second["marked_percent"], 10)
        self.assertAlmostEqual(first["marked_percent"], second["marked_percent"], delta=10)
        tuned = red()
        self.assert_fields(tuned["options"], min=KMIN // 4, max=KMAX // 4, ecn=True)
        self.assertAlmostEqual(tuned["options"]["probability"], 0.2, places=3)
        # It marks a fifth of the RoCE. It can only drop the odd ARP or neighbour discovery frame.
        self.assertLess(tuned["drops"], 10)
        self.assert_steps_are_bounded_and_logged()

        # The successor knows the operator's values only from what the killed one left.
        product.kill_daemon()
        product.attach(PORT, hook="tc")
        self.assertLess(red()["options"]["min"], KMIN)
        rocectl("config", "set", "ai-ecn", "off")
        self.assertEqual(red()["options"], self.original)

        # Values that the operator sets later are the ones to come back, also with no daemon.
        tc_qdisc("change", f"parent 1:1 handle 10: {RED.replace('0.05', '0.03')} ecn nodrop")
        changed = red()["options"]
        rocectl("config", "set", "ai-ecn", "on")
        wait_until(lambda: red()["options"] != changed, "it takes a step")
        self.assert_fields(red()["options"], nodrop=True)
        product.kill_daemon()
        rocectl("config", "set", "ai-ecn", "off")
        self.assertEqual(red()["options"], changed)

    def assert_unfit_qdiscs_are_refused(self) -> None:
        """On an interface that carries nothing, and while the first intervals pass."""
        run("ip", "link", "add", "spare0", "type", "veth", "peer", "name", "spare1")
        self.addCleanup(run, "ip", "link", "del", "spare0")
        for options, cause in ("", "it drops"), ("ecn adaptive", "the kernel moves its Pmax"):
            run(*f"tc qdisc replace dev spare0 root handle 20: {RED} {options}".split())
            with self.assertRaisesRegex(AssertionError, f"cannot tune qdisc 20: of .*: {cause}"):
                rocectl("config", "set", "ai-ecn-qdiscs", "spare0/3/20:")

    def assert_steps_are_bounded_and_logged(self) -> None:
        kmins = [KMIN, *(record["applied"]["kmin_bytes"] for record in records())]
        steps = [(old, new) for old, new in zip(kmins, kmins[1:]) if old != new]
        for old, new in steps:
            self.assertTrue(0.499 < new / old < 1.415, steps)
        logged = re.findall(r"ecn: qdisc 10: .* Kmin (\d+) to (\d+)",
                            (product.RUN_DIR / "roced.log").read_text())
        self.assertEqual([(int(old), int(new)) for old, new in logged], steps)

    @staticmethod
    def summary(record: Json) -> str:
        return " ".join(f"{name}={record[name]}" for name in (
            "sessions", "rtt_over_floor", "marked_percent", "applied", "reason"))
