"""Past each limit that the docs state, a clear refusal, with memory capped."""

import os
import socket
import struct
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

from harness import Case, SandboxCase
from sandbox import ROCECTL, SOURCE_DIR, query, rocectl, run

MIB = 1 << 20
CAPTURE = SOURCE_DIR / "tests/captures/write.pcap"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


def addresses(count, pattern="{}"):
    return [pattern.format(f"198.18.{i // 256}.{i % 256}") for i in range(count)]


class Command(Case):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.config = self.folder / "rocetop.toml"
        self.enterContext(mock.patch.dict(
            os.environ, {f"ROCETOP_{place}_DIR": str(self.folder)
                         for place in ("CONFIG", "RUN", "STATE")}))

    def assert_stopped(self, *arguments, saying, memory=256 * MIB):
        result = run("prlimit", f"--data={memory}", ROCECTL, *arguments, status=None)
        self.assertIn(result.returncode, (1, 2), result.stderr)
        self.assertRegex(result.stderr, r"\Arocectl: .+\n\Z")
        self.assertRegex(result.stderr, saying)

    def test_an_endless_configuration(self):
        self.config.symlink_to("/dev/zero")
        self.assert_stopped("config", "show", saying="limit of 1048576 bytes")

    def test_a_deeply_nested_configuration(self):
        for text in "mode = " + "[" * 500_000, "mode" + ".a" * 500_000 + " = 1":
            self.config.write_text(text)
            self.assert_stopped("config", "show", saying="rocetop.toml, line 1")

    def test_lists_in_settings(self):
        for key, most, items, separator in (
                ("encrypted-peers", 64, addresses(65, "{},192.0.2.1"), " "),
                ("sflow-agents", 1024, addresses(1025), " "),
                ("iwarp-ports", 64, [str(port) for port in range(1, 66)], ",")):
            with self.subTest(key):
                rocectl("config", "set", key, separator.join(items[:most]))
                saved = self.config.read_text()
                self.assert_stopped("config", "set", key, separator.join(items),
                                    saying=f"up to {most}")
                self.assertEqual(self.config.read_text(), saved)

    def test_rules_in_a_filter(self):
        self.config.write_text("".join(addresses(64, '[[filters.lab]]\nsource = "{}"\n')))
        rocectl("filter", "list")
        self.assert_stopped("filter", "add", "lab", "--vlan", 7, saying="64")

    def test_numbers(self):
        for *arguments, saying in (("config", "set", "max-flows", 1 << 40, "2097152"),
                                   ("config", "set", "history-size", 1 << 21, "1048576 MiB"),
                                   ("config", "set", "metrics-max-links", 8193, "8192"),
                                   ("diagnose", "--interval", 3601, "3600"),
                                   ("attach", "pcap:lo", "--duration", 86401, "86400")):
            with self.subTest(arguments):
                self.assert_stopped(*arguments, saying=saying)

    def test_a_capture_that_claims_a_huge_packet(self):
        huge = self.folder / "huge.pcap"
        huge.write_bytes(CAPTURE.read_bytes()[:24] + struct.pack("<4I", 0, 0, 1 << 31, 1 << 31))
        self.assert_stopped("--read", huge, "statistics", saying="2147483648")

    def test_an_endless_file_as_a_capture(self):
        self.assert_stopped("--read", "/dev/zero", "cache", saying="/dev/zero")

    def test_endless_queries(self):
        row = "printf('%.*c', 100000, 'x') || i"
        for statement in (f"SELECT {row} FROM n", "SELECT count(*), max(a || b) FROM (SELECT "
                          "zeroblob(900000000) AS a, randomblob(900000000) AS b)"):
            with self.subTest(statement):
                self.assert_stopped("--read", CAPTURE, "sql", ENDLESS + statement,
                                    saying="limit of 1024 MiB", memory=2048 * MIB)


class Daemon(SandboxCase):
    def setUp(self):
        super().setUp()
        self.box.write_config("max-flows = 1024\n")
        run("prlimit", f"--data={1024 * MIB}", "--pid", self.box.start_daemon().pid)

    def interfaces(self, count):
        names = [f"port{i}" for i in range(count)]
        run("ip", "-batch", "-", stdin="".join(
            f"link add {name} up type veth peer name far{name}\n" for name in names))
        return names

    def test_an_endless_request(self):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(self.box.socket))
            with suppress(ConnectionError):
                for _ in range(2048):
                    client.sendall(b" " * MIB)
            self.assertIn(b"limit of 65536 bytes", client.recv(4096))
        self.assertEqual(query("statistics")["received_packets"], 0)

    def test_mirrors(self):
        *allowed, extra = self.interfaces(65)
        rocectl("attach", "--mirror", "--hook", "tc", *allowed)
        self.assert_refused("attach", "--mirror", "--hook", "tc", extra, saying="64")
        self.assertEqual(len(query("status")["interfaces"]), 64)
        self.assertNotIn("PROMISC", run("ip", "link", "show", extra).stdout)

    def test_sources(self):
        *allowed, extra = [f"pcap:{name}" for name in self.interfaces(17)]
        rocectl("attach", *allowed)
        self.assert_refused("attach", extra, saying="16")
