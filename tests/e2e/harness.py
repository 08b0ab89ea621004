"""The base of the tests that need the kernel."""

import os
import unittest
from contextlib import closing

from roce import Wire
from sandbox import NIC, PEER, Argument, Json, Sandbox, query, rocectl, wait_for

needs_root = unittest.skipUnless(os.geteuid() == 0, "needs root, for namespaces and BPF")


class Case(unittest.TestCase):
    maxDiff = None

    def assert_fields(self, actual: Json, **expected: object) -> None:
        self.assertEqual({name: actual[name] for name in expected}, expected, actual)

    def assert_refused(self, *arguments: Argument, saying: str, status: int = 1) -> None:
        """Require rocectl to print no result, and one line of error that matches a pattern."""
        result = rocectl(*arguments, status=status)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, r"\Arocectl: .+\n\Z")
        self.assertRegex(result.stderr, saying)


@needs_root
class SandboxCase(Case):
    """Each test has a sandbox of its own, `box`, and a `wire` through its veth pair."""

    def setUp(self) -> None:
        self.box = self.enterContext(Sandbox())
        self.wire = self.enterContext(closing(Wire(NIC, PEER)))

    def attach(self, *arguments: Argument, interface: str = NIC) -> Json:
        """Attach, starting roced if need be, and return what it says of the interface."""
        attached: Json = query("attach", interface, *arguments)["interfaces"][0]
        return attached

    def wait_until_received(self, packets: int | None = None) -> Json:
        """Require exactly this many packets, or all that were sent; return the statistics."""
        expected = self.wire.sent if packets is None else packets

        def enough() -> Json | None:
            statistics = query("statistics")
            return statistics if statistics["received_packets"] >= expected else None

        statistics = wait_for(enough, f"{expected} packets are received", timeout=20)
        self.assertEqual(statistics["received_packets"], expected)
        return statistics
