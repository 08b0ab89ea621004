"""The base of the tests that need the kernel."""

import os
import re
import unittest
from contextlib import closing

from roce import Wire
from sandbox import NIC, PEER, Argument, Json, Sandbox, query, rocectl, wait_for
from traffic import packets_in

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

    def record_to_file(self, settings: str = "") -> None:
        """Write a configuration that sends records to the box's report file."""
        self.box.write_config(f'report-file = "{self.box.report_file}"\n{settings}')

    def assert_all_recorded(self) -> list[Json]:
        """Shut down, and require every packet sent in one unbroken run of records."""
        self.wait_until_received()
        self.assertEqual(rocectl("shutdown").stderr, "")
        records = self.box.records()
        self.assertEqual([record["sequence"] for record in records],
                         list(range(1, len(records) + 1)))
        self.assertEqual(len({record["stream"] for record in records}), 1)
        self.assertEqual(packets_in(records), self.wire.sent)
        return records

    def wait_for_warning(self, pattern: str) -> None:
        wait_for(lambda: re.search(pattern, "\n".join(query("status")["warnings"])),
                 f"status warns of {pattern}", timeout=30)

    def wait_until_received(self, packets: int | None = None) -> Json:
        """Require exactly this many packets, or all that were sent; return the statistics."""
        expected = self.wire.sent if packets is None else packets

        def enough() -> Json | None:
            statistics = query("statistics")
            return statistics if statistics["received_packets"] >= expected else None

        statistics = wait_for(enough, f"{expected} packets are received", timeout=20)
        self.assertEqual(statistics["received_packets"], expected)
        return statistics
