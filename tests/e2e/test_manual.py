"""The manual: its commands work and print what it shows, and its links lead somewhere.

A block marked `sh` has a command on each line. In one marked `console`, a command follows `$ `,
and the lines up to the next are its whole output. A page's commands run in order, on one host.
"""

import functools
import os
import re
import sqlite3
import subprocess
import tempfile
import time
from contextlib import chdir, closing
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from clickhouse import ClickHouse
from fleet_rows import SECOND, Job
from harness import Case, needs_root
from roce import SEQUENCE_NAK, Connection, Wire, write_timed_pcap
from sandbox import (BUILD_DIR, SOURCE_DIR, TIMEOUT_S, Sandbox, add_veth, query, rocectl, run,
                     wait_for)
from terminal import Terminal
from test_host import write_port
from test_observers import CLOCK_US, POINTS, lossy_trace, ring

PAGES = [path.relative_to(SOURCE_DIR).as_posix()
         for pattern in ("*.md", "docs/**/*.md", "tests/**/*.md")
         for path in sorted(SOURCE_DIR.glob(pattern))]

# The pages with commands, by what the host must be like when the first one runs.
ON_FILES = "docs/capture.md", "docs/storage.md"
ON_A_NEW_HOST = "docs/try.md", "docs/daemon.md"
ON_A_WATCHED_HOST = ("docs/job-died.md", "docs/jobs.md", "docs/install.md", "docs/cache.md",
                     "docs/history.md", "docs/sflow.md", "docs/ecn.md", "docs/configuration.md",
                     "docs/rocetop.md")

# The tests run as root, and nothing but these programs is taken from a page and run.
RUNNABLE = r"(sudo )?(rocectl|rocetop|sqlite3|curl|cd) "

# Each is reported as skipped. A command that is neither runnable nor here fails the test.
NOT_RUN = {
    r"scripts/(demo|package)\b": "it builds the project; scripts/check-package runs it",
    r"scripts/test\b": "it is what runs this test",
    r"\bapt install|\badduser|\bsystemctl":
        "it changes the system's packages, users or units; scripts/check-package has a root for it",
    r"clickhouse": "it needs the installed package and a server with TLS; see test_clickhouse",
    r"\btc qdisc|ai-ecn-qdiscs": "it needs a kernel with RED, which the VM suite's test_ecn has",
}
PAGES_NOT_RUN = {
    "docs/performance.md": "the benchmarks take minutes",
    "docs/kubernetes.md": "it needs helm, an image registry and a cluster",
}

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


@dataclass
class Command:
    line: str
    output: list[str] | None = field(default=None, repr=False)

    @property
    def why_not_run(self):
        return next((why for pattern, why in NOT_RUN.items() if re.search(pattern, self.line)),
                    None)


def text_of(page):
    return (SOURCE_DIR / page).read_text()


def blocks_of(page):
    """Return the commands of each code block. One with no language may be a drawing."""
    blocks = []
    for language, body in FENCE.findall(text_of(page)):
        commands = []
        for line in body.replace("\\\n", "").splitlines():
            if language == "console" and not line.startswith("$ "):
                commands[-1].output.append(line)
            elif language == "console":
                commands.append(Command(line[2:], []))
            elif language == "sh" or not language and re.match(f"sudo |{RUNNABLE}", line):
                if bare := re.sub(r"(^|\s+)# .*", "", line):
                    commands.append(Command(bare))
        blocks.append(commands)
    return blocks


def commands_of(page):
    return [command for block in blocks_of(page) for command in block]


@functools.cache
def anchors_of(path):
    """Return the anchors of a page's headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Return the file and the anchor of each relative link."""
    path = SOURCE_DIR / page
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", text_of(page)))
    targets = [target.partition("#") for target in re.findall(r"\]\(([^)\s]+)\)", prose)
               if not re.match(r"\w+:", target)]
    return [((path.parent / file).resolve() if file else path, anchor)
            for file, _, anchor in targets]


class Pages(Case):
    def test_every_link_leads_to_a_file_and_a_heading(self):
        for page in PAGES:
            for path, anchor in links_of(page):
                with self.subTest(page=page, link=f"{path.name}#{anchor}"):
                    self.assertTrue(path.exists(), "there is no such file")
                    if anchor:
                        self.assertIn(anchor, anchors_of(path))

    def test_every_page_is_linked_from_another(self):
        linked = {path for page in PAGES for path, _ in links_of(page) if path != SOURCE_DIR / page}
        self.assertEqual([page for page in PAGES
                          if page.startswith("docs/") and SOURCE_DIR / page not in linked], [])

    def test_every_command_is_run_or_has_a_reason(self):
        for page in PAGES:
            if page in PAGES_NOT_RUN:
                with self.subTest(page=page):
                    self.skipTest(PAGES_NOT_RUN[page])
                continue
            for command in commands_of(page):
                with self.subTest(page=page, command=command.line):
                    if command.why_not_run:
                        self.skipTest(command.why_not_run)
                    self.assertRegex(command.line + " ", "^" + RUNNABLE, "add it to NOT_RUN")
                    self.assertIn(page, ON_FILES + ON_A_NEW_HOST + ON_A_WATCHED_HOST)

    def test_every_setting_and_command_is_named(self):
        manual = "".join(text_of(page) for page in PAGES)
        settings = re.findall(r"^#([\w-]+) = ", text_of("packaging/rocetop.toml"), re.M)
        listing = rocectl("--help").stdout.partition("Subcommands:")[2].partition("Examples:")[0]
        commands = re.findall(r"^  (\w+)  ", listing, re.M)
        self.assertIn("diagnose", commands)
        self.assertEqual([name for name in settings
                          if not re.search(f"(`|config set ){name}[` ]", manual)], [])
        self.assertEqual([name for name in commands
                          if not re.search(f"(`|rocectl ){name}[` ]", manual)], [])


class Following(Case):
    """Follows pages in a directory that looks like the checkout, with the files that they name."""

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.directory / "tests").symlink_to(SOURCE_DIR / "tests")
        (self.directory / "test.pcap").symlink_to(SOURCE_DIR / "tests/captures/loss-write.pcap")
        write_timed_pcap(self.directory / "mirror.pcap", set().union(*ring(30_000)))
        for point, seen, clock in zip(POINTS, lossy_trace(2, 2, 2).seen, CLOCK_US):
            write_timed_pcap(self.directory / f"{point}.pcap", seen, clock)
        self.enterContext(mock.patch.dict(
            os.environ, PATH=f"{BUILD_DIR / 'bin'}:{os.environ['PATH']}", TZ="UTC", no_proxy="*",
            COLUMNS="140", ROCETOP_CONFIG_DIR=str(self.directory / "etc")))

    def follow(self, page):
        for block in blocks_of(page):
            with chdir(self.directory):
                for command in block:
                    if re.match(RUNNABLE, command.line + " ") and not command.why_not_run:
                        with self.subTest(page=page, command=command.line):
                            self.obey(command)

    def obey(self, command):
        line = re.sub(r"\bsudo ", "", command.line)
        program, *arguments = line.split()
        if program == "cd":
            os.chdir(*arguments)
        elif program == "rocetop":
            terminal = Terminal(self, ["sh", "-c", f"exec {line}"], size=(140, 30))
            terminal.wait_for("1 Sessions", "Quit")
            terminal.press("q")
            terminal.wait_for_exit(0)
        elif program == "curl":
            # The daemon opens a new port, and takes its first reading, after it has answered.
            wait_for(lambda: self.shell(line).returncode == 0, line)
        else:
            result = self.shell(line)
            self.assertIn(result.returncode, (0, 3) if "--fail-on" in line else (0,), result.stderr)
            if command.output is not None:
                self.assertEqual(result.stdout.rstrip("\n"), "\n".join(command.output))

    def shell(self, line):
        return subprocess.run(["bash", "-o", "pipefail", "-c", line], stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, timeout=TIMEOUT_S, check=False)


class OnFiles(Following):
    def test_the_pages(self):
        for page in ON_FILES:
            self.follow(page)


@needs_root
class OnAHost(Following):
    """The host has eth0 and eth1, a management address, and a made-up adapter in its /sys."""

    def setUp(self):
        super().setUp()
        self.box = self.enterContext(Sandbox())
        add_veth("eth0", "eth1")
        run("ip", "address", "add", "192.0.2.200/32", "dev", "lo")
        run("mount", "-t", "tmpfs", "tmpfs", "/var/lib")
        Path("/var/lib/rocetop").symlink_to(self.box.state_dir)

        sysfs = self.box.directory / "sys"
        write_port(sysfs, {"state": "4: ACTIVE", "link_layer": "Ethernet",
                           "counters/port_xmit_data": 250})
        (sysfs / "class/net").mkdir()
        run("mount", "--bind", "/sys/class/net", sysfs / "class/net")
        run("mount", "--rbind", sysfs / "class", "/sys/class")

    def lose_a_packet(self):
        """Leave a session with a finding in the daemon and in its history."""
        connection = Connection()
        rocectl("attach", "eth0")
        with closing(Wire("eth0", "eth1")) as wire:
            wire.exchange(connection, writes=20)
            lost, nak, later = connection.write(), connection.ack(SEQUENCE_NAK), connection.write()
            wire.outgoing(lost, later)
            wire.incoming(nak)
            wire.outgoing(lost, later)
            wire.incoming(connection.ack())
            wait_for(lambda: query("statistics")["received_packets"] == wire.sent, "all is counted")
        # This ends the report interval.
        rocectl("detach", "eth0")
        wait_for(lambda: all(query("sql", f"SELECT * FROM {table}")["rows"] for table in
                             ("session_records", "finding_records", "frame_log")), "it is kept")

    def test_the_pages_that_start_the_daemon(self):
        for page in ON_A_NEW_HOST:
            self.follow(page)
            self.assertIsNone(self.box.daemon_pid())

    def test_the_pages_that_find_it_running(self):
        server = self.enterContext(ClickHouse())
        server.load("schema.sql")
        Job(8, (int(time.time()) - 200) * SECOND, 20, late={5: SECOND}).send(server)
        self.box.write_config(f'inactive-timeout = 500\nclickhouse-url = "{server.url}"\n')
        self.lose_a_packet()
        with (closing(sqlite3.connect("/var/lib/rocetop/history/history.db")) as history,
              closing(sqlite3.connect(self.directory / "node4.db")) as copy):
            history.backup(copy)
        for page in ON_A_WATCHED_HOST:
            self.follow(page)
        self.assertIn("packet-loss", (self.directory / "night.html").read_text())
