"""The cache and statistics commands, from captures and from the daemon."""

import csv
import fcntl
import os
import pty
import select
import struct
import subprocess
import tempfile
import termios
from contextlib import suppress
from pathlib import Path

from harness import Case, SandboxCase
from roce import Connection, write_pcap
from sandbox import ROCECTL, query, rocectl, wait_for


def conversation():
    """Return requests with their answers: three sessions, of 1, 3 and 2 writes."""
    group = (Connection("192.0.2.1", "198.51.100.1", 11, 21), 1), \
        (Connection("192.0.2.130", "198.51.100.2", 12, 22, vlan=7), 3), \
        (Connection("2001:db8::1", "2001:db8:1::1", 13, 23), 2)
    return [(connection.write(), connection.ack())
            for connection, writes in group for _ in range(writes)]


def terminal(columns):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    return open(ours, "rb", buffering=0), open(theirs, "wb", buffering=0)


def read_to_end(screen):
    shown = b""
    with suppress(OSError):  # a terminal has no end of file
        while chunk := screen.read(4096):
            shown += chunk
    return shown.decode()


class TableChecks:
    """What holds whichever `source` the conversation is read from."""

    def servers(self, *options):
        return [each["dst_qp"] for each in query(*self.source, "cache", *options)["sessions"]]

    def test_selection(self):
        for options, expected in (
                ((), [21, 22, 23]),
                (("--source", "192.0.2.1"), [21]),
                (("--source", "192.0.2.0/24"), [21, 22]),
                (("--source", "198.51.100.1"), []),
                (("--destination", "2001:DB8:1::/48"), [23]),
                (("--destination", "198.51.100.2", "--source", "192.0.2.128/25"), [22]),
                (("--destination", "198.51.100.1", "--source", "192.0.2.128/25"), []),
                (("--qp", 12), [22]), (("--qp", "0x17"), [23]), (("--vlan", 7), [22])):
            with self.subTest(options):
                self.assertEqual(self.servers(*options), expected)
        self.assertIn("no session matches", rocectl(*self.source, "cache", "--qp", 5).stderr)

    def test_order_and_limit(self):
        self.assertEqual(self.servers("--sort", "packets"), [22, 23, 21])
        self.assertEqual(self.servers("--sort", "S2D_write_bytes", "--limit", 2), [22, 23])
        self.assertEqual(self.servers("--sort", "packets", "--reverse", "--limit", 1), [21])
        self.assertEqual(self.servers("--limit", 0), [])

    def test_formats_agree(self):
        def rows(command):
            printed = rocectl("--format", "csv", command, *self.source).stdout
            return list(csv.DictReader(printed.splitlines()))

        self.assertEqual([(row["src_ip"], row["vlan"], row["s2d_write_bytes"])
                          for row in rows("cache")],
                         [("192.0.2.1", "", "64"), ("192.0.2.130", "7", "192"),
                          ("2001:db8::1", "", "128")])
        self.assert_fields(rows("statistics")[0], received_packets="12", created="3")
        self.assert_fields(query(*self.source, "statistics"), received_packets=12, created=3)
        self.assertRegex(rocectl(*self.source, "statistics").stdout, r"Received packets +12\n")

    def test_tables_fit_the_terminal(self):
        for columns in 80, 120, 250:
            screen, tty = terminal(columns)
            with screen, subprocess.Popen([ROCECTL, *self.source, "cache"], stdout=tty, env={
                    name: value for name, value in os.environ.items() if name != "COLUMNS"}):
                tty.close()
                shown = read_to_end(screen)
            self.assertLessEqual(max(map(len, shown.splitlines())), columns, shown)
            for word in "192.0.2.130", "2001:db8:1::1", "RTT", "RPT", "NAK":
                self.assertIn(word, shown)

    def test_wrong_calls(self):
        for options, saying in ((("--source", "192.0.2"), "192.0.2"),
                                (("--source", "192.0.2.0/33"), "192.0.2.0/33"),
                                (("--qp", 1 << 24), "--qp"), (("--limit", -1), "--limit"),
                                (("--sort", "colour"), "no column 'colour'"),
                                (("--format", "xml"), "csv"), (("--colour",), "--colour")):
            with self.subTest(options):
                self.assert_refused(*self.source, "cache", *options, saying=saying, status=2)


class FromTheDaemon(TableChecks, SandboxCase):
    source = ()

    def setUp(self):
        super().setUp()
        self.attach()
        for request, answer in conversation():
            self.wire.outgoing(request)
            self.wire.incoming(answer)
        self.wait_until_received()


class FromACapture(TableChecks, Case):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.capture = write_pcap(self.directory / "a.pcap", sum(conversation(), ()))
        self.source = "--read", self.capture

    def test_single_mode(self):
        flows = query(*self.source, "--mode", "single", "cache")["flows"]
        self.assertCountEqual([(each["dst_qp"], each["packets"], each["rtt_us"]) for each in flows],
                              [(qp, packets, None) for first, packets in ((11, 1), (12, 3), (13, 2))
                               for qp in (first, first + 10)])
        self.assert_fields(query("statistics", "--mode", "single", *self.source), created=6)

    def test_options_that_do_not_go_together(self):
        self.assert_refused("cache", "--mode", "single", saying="--read", status=2)
        self.assert_refused(*self.source, "status", saying="--read", status=2)
        self.assert_refused(saying="name a command", status=2)

    def test_a_mistake_is_answered_with_the_next_step(self):
        file = self.source[1]
        for words in (file,), ("diagnose", file), (*self.source, file, "cache"):
            self.assert_refused(*words, saying="put --read before each", status=2)
        self.assert_refused(*self.source, "ports", saying="one history", status=2)
        for statement, pragma, name in (("SELECT * FROM session", "table_list", "sessions"),
                                        ("SELECT qp FROM sessions", "table_info", "src_qp")):
            self.assert_refused(*self.source, "sql", statement, saying=pragma, status=2)
            self.assertIn(name, rocectl(*self.source, "sql", f"PRAGMA {pragma}(sessions)").stdout)
        for choice, hint in ((("--job", 4711), "; a capture does not show processes, jobs or pods"),
                             (("--source", "203.0.113.9"),
                              "; --source is the client and --destination the server"),
                             (("--qp", 5), "")):
            self.assertEqual(rocectl(*self.source, "cache", *choice).stderr,
                             f"rocectl: no session matches{hint}\n")

    def test_files_that_cannot_be_read(self):
        (self.directory / "empty").touch()
        (self.directory / "text").write_text("These are not the packets.\n" * 9)
        for name, saying in (("missing", "No such file.*; check"), ("empty", "empty; record"),
                             ("text", "not a pcap.*editcap"), (".", "directory; name")):
            with self.subTest(name):
                self.assert_refused("--read", self.directory / name, "cache", saying=saying)

    def test_a_file_cut_short_gives_what_came_before(self):
        self.capture.write_bytes(self.capture.read_bytes()[:-10])
        result = rocectl(*self.source, "statistics")
        self.assertRegex(result.stdout, r"Received packets +11\n")
        self.assertRegex(result.stderr, r"\Arocectl: warning: .*cut short.*\n\Z")

    def test_a_full_disk_under_the_output(self):
        with open("/dev/full", "w") as full:
            result = subprocess.run([ROCECTL, *self.source, "cache"], stdout=full, text=True,
                                    stderr=subprocess.PIPE, check=False)
        self.assertEqual(result.returncode, 1)
        self.assertIn("cannot write to standard output", result.stderr)

    def test_a_long_read_shows_progress_on_a_terminal(self):
        header, frames = self.capture.read_bytes()[:24], self.capture.read_bytes()[24:]
        screen, tty = terminal(80)
        with screen, subprocess.Popen([ROCECTL, "-r", "-", "statistics"], stdin=subprocess.PIPE,
                                      stdout=subprocess.PIPE, stderr=tty) as reader:
            tty.close()
            reader.stdin.write(header)
            wait_for(lambda: reader.stdin.write(frames * 1000) and
                     select.select([screen], [], [], 0)[0], "progress shows")
            self.assertIn(b"Received packets", reader.communicate()[0])
            self.assertRegex(read_to_end(screen), r"Reading: \d+ packets\r\x1b\[K\Z")
