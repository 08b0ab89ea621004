"""What the tests share: a fabric, an observer on it, and the comparison with the truth."""

import shutil
import unittest
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import fabric
import product
import workloads
from fabric import CLIENT, SERVER, Host
from guest import KEEP_DIR, background
from product import Json
from workloads import Transfer

CAPTURE = Path("/run/wire.pcap")
PAYLOAD_COUNTERS = ("send_bytes", "write_bytes", "read_bytes")


@dataclass
class Observation:
    """What changed while some traffic ran: by rocetop's account, then by Soft-RoCE's."""

    sessions: list[Json] = field(default_factory=list)
    received_packets: int = 0
    not_counted: Counter[str] = field(default_factory=Counter)
    client: Counter[str] = field(default_factory=Counter)
    server: Counter[str] = field(default_factory=Counter)

    def packets_at(self, host: Host) -> tuple[int, int]:
        """Return how many packets passed a host's interface, from the client and back."""
        if host == CLIENT:
            return self.client["sent_pkts"], self.client["rcvd_pkts"]
        return self.server["rcvd_pkts"], self.server["sent_pkts"]


@contextmanager
def observe() -> Iterator[Observation]:
    """Yield an observation that is filled in when the block ends.

    It holds differences, so that tests can share one roced: under emulation, the
    verifier takes seconds over each load.
    """
    seen = Observation()
    known = {_identity(session) for session in product.sessions()}
    before = product.query("statistics")
    client, server = CLIENT.counters(), SERVER.counters()

    yield seen

    seen.client = CLIENT.counters() - client
    seen.server = SERVER.counters() - server
    after = product.query("statistics")
    seen.received_packets = after["received_packets"] - before["received_packets"]
    seen.not_counted.update(after["not_counted"])
    seen.not_counted -= Counter(before["not_counted"])
    seen.sessions = [session for session in product.sessions() if _identity(session) not in known]


def _identity(session: Json) -> tuple[object, ...]:
    return tuple(session[name] for name in ("src_ip", "src_qp", "dst_ip", "dst_qp"))


@contextmanager
def _capture(interface: str) -> Iterator[None]:
    # 400 bytes hold a whole connection manager message.
    with background("tcpdump", "-i", interface, "-p", "-s", 400, "--immediate-mode",
                    "-Z", "root", "-w", CAPTURE) as tcpdump:
        assert tcpdump.stdout is not None
        greeting = tcpdump.stdout.readline()
        if "listening" not in greeting:
            raise AssertionError(f"tcpdump did not start: {greeting}")
        yield


class FabricCase(unittest.TestCase):
    """A test on the fabric. If it fails, its report and its traffic are kept for the host."""

    maxDiff = None

    @classmethod
    def setUpClass(cls) -> None:
        fabric.build()
        workloads.stagger_qp_numbers()

    def run(self, result: unittest.TestResult | None = None) -> unittest.TestResult:
        result = result or self.defaultTestResult()
        super().run(result)
        # unittest prints its reports at the end, which a machine that hangs never reaches.
        if reports := [text for test, text in result.failures + result.errors if test is self]:
            (KEEP_DIR / f"{self.id()}.txt").write_text("\n".join(reports))
            if CAPTURE.exists():
                shutil.copyfile(CAPTURE, KEEP_DIR / f"{self.id()}.pcap")
        CAPTURE.unlink(missing_ok=True)
        return result

    def attach(self, *interfaces: str, hook: str) -> None:
        """Observe these interfaces until the test ends."""
        product.attach(*interfaces, hook=hook)
        self.addCleanup(product.rocectl, "detach", "--all")
        self.enterContext(_capture(interfaces[0]))

    def assert_fields(self, actual: Json, **expected: object) -> None:
        self.assertEqual({name: actual[name] for name in expected}, expected, actual)

    def assert_transfer(self, seen: Observation, transfer: Transfer, doubtful: int = 0) -> None:
        """Require one session for each queue pair, with exactly what the application moved."""
        self.assertCountEqual(
            [_identity(session) for session in seen.sessions],
            [(transfer.client.address, client_qp, transfer.server.address, server_qp)
             for client_qp, server_qp in transfer.queue_pairs],
        )

        nothing = dict.fromkeys(PAYLOAD_COUNTERS, 0)
        moved = nothing | {f"{transfer.operation}_bytes": transfer.payload_bytes}
        s2d, d2s = (nothing, moved) if transfer.operation == "read" else (moved, nothing)
        for session in seen.sessions:
            self.assert_fields(session, protocol="rocev2", service="RC")
            self.assertAlmostEqual(session["s2d"]["messages"], transfer.messages, delta=doubtful)
            self.assert_fields(session["s2d"], **s2d)
            self.assert_fields(session["d2s"], messages=0, **d2s)

    def assert_packets(self, seen: Observation, at: Host) -> None:
        """Require the packet counts of Soft-RoCE, as they are at one host's interface."""
        s2d, d2s = seen.packets_at(at)
        self.assertEqual(seen.received_packets, s2d + d2s)
        self.assertEqual(sum(session["s2d"]["packets"] for session in seen.sessions), s2d)
        self.assertEqual(sum(session["d2s"]["packets"] for session in seen.sessions), d2s)
        self.assertEqual(seen.not_counted, Counter())
