"""rocetop on a real terminal, and in a pipe."""

import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import Case, SandboxCase
from roce import SEQUENCE_NAK, Connection, write_pcap
from sandbox import BUILD_DIR, NIC, SOURCE_DIR, TIMEOUT_S, rocectl, run
from terminal import Terminal

ROCETOP = BUILD_DIR / "bin/rocetop"
SERVER = "198.51.100.1"


def writes(connection, count):
    return [frame for _ in range(count) for frame in (connection.write(1000), connection.ack())]


def clients(screen):
    """The last byte of each row's client, from the top."""
    return [int(number) for number in re.findall(r"^ . +192\.0\.2\.(\d+) ", screen, re.MULTILINE)]


class CaptureCase(Case):
    """Clients 1, 2 and 3 write 10, 30 and 20 times. Client 4 writes 5 times, and loses a packet."""

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        frames = []
        for number, count in (1, 10), (2, 30), (3, 20), (4, 4):
            connection = Connection(f"192.0.2.{number}", SERVER, 100 + number, 200 + number)
            frames += writes(connection, count)
        lost = connection.write(1000)
        self.frames = [*frames, lost, connection.ack(SEQUENCE_NAK), lost, connection.ack()]
        self.capture = write_pcap(self.directory / "fabric.pcap", self.frames)


class OnATerminal(CaptureCase):
    def open(self, *arguments, **options):
        self.terminal = Terminal(self, [ROCETOP, "--read", self.capture, "--totals", *arguments],
                                 **options)
        self.terminal.wait_for("Quit", "Sessions")
        return self.terminal

    def expect_clients(self, *expected):
        return self.terminal.wait_until(lambda screen: clients(screen) == list(expected),
                                        f"the rows are {expected}")

    def test_sort_keeps_the_selection_on_its_session(self):
        terminal = self.open()
        self.expect_clients(4, 2, 3, 1)
        terminal.press("Down")
        terminal.wait_for(" 2/4")
        terminal.press(">", "r")
        self.expect_clients(4, 3, 2, 1)
        terminal.wait_for(" 3/4")
        terminal.press("r")
        self.expect_clients(1, 2, 3, 4)
        terminal.press("Enter")
        terminal.wait_for(f"192.0.2.2 QP 102 -> {SERVER} QP 202")

    def test_filter_as_you_type(self):
        terminal = self.open()
        terminal.type("/=203")
        self.expect_clients(3)
        terminal.type("q")
        terminal.wait_for("No session matches")
        terminal.press("C-u")
        terminal.type("!loss")
        terminal.press("Enter")
        self.expect_clients(2, 3, 1)
        terminal.wait_for("/!loss", "3 sessions")
        terminal.press("Escape")
        self.expect_clients(4, 2, 3, 1)

    def test_groups_open_to_their_sessions(self):
        terminal = self.open("--sort", "send_write")
        terminal.press("g")
        self.assertRegex(terminal.wait_for("5 hosts", "Quit"), rf"{SERVER} +4 .* 65k ")
        terminal.press("g", "Down", "Enter")
        terminal.wait_for(f"pair 192.0.2.3 {SERVER}")
        self.expect_clients(3)
        terminal.press("Escape")
        terminal.wait_for("4 pairs", " 2/4")

    def test_links_and_devices_have_tabs(self):
        terminal = self.open(size=(160, 40))
        terminal.press("3", "Down")
        screen = terminal.wait_for("Links (4)", "Out RDMA bytes 30000")
        self.assertRegex(screen, rf"192\.0\.2\.2 +{SERVER} +UP +ROCE V2")
        terminal.press("4")
        terminal.wait_for("A capture has no devices")

    def test_a_finding_leads_to_its_session(self):
        terminal = self.open(size=(200, 50))
        terminal.press("Tab")
        terminal.wait_for("packet-loss", "Next: Check discard")
        terminal.press("Enter")
        screen = terminal.wait_for("Round-trip time", "Throughput", "packet-loss", "Interface(O)",
                                   "Back")
        for line in ("NAK sequence +0 +1", "Writes .* 5 +100%", "UDP port +49152 +49152",
                     "S2D p50 10µs"):
            self.assertRegex(screen, line)
        terminal.press("Escape")
        terminal.wait_for("Subject", without=["Round-trip time"])

    def test_resize_adds_and_drops_columns(self):
        terminal = self.open()
        terminal.wait_for("Svc", "Read", "Snd/Wr", "p50", "p99", "NAK", "Retx", "CE",
                          without=["Created"])
        terminal.resize(200, 50)
        terminal.wait_until(lambda s: "Created" in s and "Quit" in s.splitlines()[49],
                            "it fills 200x50")
        terminal.resize(12, 3)
        terminal.wait_for("rocetop", without=["Created"])
        terminal.resize(80, 24)
        self.expect_clients(4, 2, 3, 1)

    def test_help(self):
        terminal = self.open()
        terminal.press("?")
        terminal.wait_for("Filter as you type", "critical")
        terminal.press("?")
        self.expect_clients(4, 2, 3, 1)

    def test_pause_step_and_speed(self):
        write_pcap(self.capture, self.frames, gap_us=100_000_000)
        terminal = self.open("--delay", "3000", "--speed", "0.5")
        terminal.wait_for("+1500.000 s", "1/2x")
        terminal.press(".")
        terminal.wait_for("+3000.000 s", "PAUSED")
        terminal.press("+", "+", ".")
        terminal.wait_for("+9000.000 s", " 2x")
        terminal.press("Space")
        terminal.wait_for(without=["PAUSED"])
        terminal.press(".")
        terminal.wait_for("+13100.000 s", "END")

    def test_colour_unless_no_color(self):
        colour = r"\x1b\[(\d+;)*[34][0-8][;m]"
        self.assertRegex(self.open().screen(with_attributes=True), colour)
        self.assertNotRegex(self.open(environment={"NO_COLOR": "1"}).screen(with_attributes=True),
                            colour)

    def test_ascii_by_option_or_locale(self):
        self.assertFalse(self.open().screen().isascii())
        for terminal in self.open("--ascii"), self.open(environment={"LC_ALL": "C"}):
            self.assertTrue(terminal.wait_for("10us").isascii())

    def test_every_exit_restores_the_terminal(self):
        for key in "q", "C-c":
            self.open().press(key)
            self.terminal.wait_for_exit(0)
        for number in signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV:
            self.open().signal(number)
            self.terminal.wait_for_exit(128 + number)

    def test_keys_work_while_the_capture_comes_through_a_pipe(self):
        terminal = Terminal(self, ["sh", "-c", f"cat {self.capture} | {ROCETOP} -r -"])
        terminal.wait_for("standard input", "END")
        terminal.press("q")
        terminal.wait_for_exit(0)


class InAPipe(CaptureCase):
    def test_plain_frames_until_the_capture_ends(self):
        write_pcap(self.capture, self.frames, gap_us=40_000)
        text = run(ROCETOP, "--read", self.capture, "--limit", 3).stdout
        self.assertNotIn("\x1b", text)
        *_, last = frames = text.split(" rocetop  ")[1:]
        self.assertEqual(len(frames), 3)
        self.assertEqual(clients(last), [4, 3, 1])
        self.assertRegex(last, r"(?s)and 1 more.*packet-loss")

    def test_a_reader_may_leave_early(self):
        write_pcap(self.capture, self.frames, gap_us=100_000_000)
        with subprocess.Popen([ROCETOP, "-r", self.capture], stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            process.stdout.close()
            self.assertEqual(process.wait(TIMEOUT_S), 0)

    def test_bad_calls_get_one_line(self):
        no_daemon = ["env", f"ROCETOP_RUN_DIR={self.directory}", ROCETOP]
        for arguments, status, saying in ((["--sort", "nope"], 2, "choose from .*rtt_p99"),
                                          (["-d", "0"], 2, "delay"),
                                          (["-d", "nan"], 2, "delay"), (["--speed", "2"], 2,
                                                                        "--read"),
                                          (["-r", self.directory / "none"], 1, "No such file"),
                                          ([], 1, "roced is not running")):
            self.assertRegex(run(*no_daemon, *arguments, status=status).stderr,
                             rf"\Arocetop: .*{saying}.*\n\Z")


class Live(SandboxCase):
    def test_it_says_what_it_waits_for_and_outlives_the_daemon(self):
        terminal = Terminal(self, [ROCETOP, "--delay", "0.2", "--totals"])
        terminal.wait_for("Waiting for roced")
        self.box.start_daemon()
        terminal.wait_for("Waiting for an interface")
        self.attach()
        terminal.wait_for(f"Waiting for RDMA packets on {NIC} (xdp")
        connection = Connection()
        self.wire.exchange(connection, writes=5, size=1000)
        terminal.wait_for("192.0.2.1", " 5.0k ")

        self.box.stop_daemon()
        terminal.wait_for("roced has gone away", "192.0.2.1")
        self.wire.exchange(connection, writes=2, size=1000)
        self.box.start_daemon()
        terminal.wait_for(" 7.0k ", without=["gone away"])
        terminal.press("Enter")
        self.assertRegex(terminal.wait_for("Round-trip time", "7 samples"),
                         "192.0.2.1 QP 17 -> 192.0.2.2 QP 18")

    def test_keys_answer_while_the_daemon_hangs(self):
        self.attach()
        self.wire.exchange(Connection())
        terminal = Terminal(self, [ROCETOP, "--delay", "0.2"])
        terminal.wait_for("192.0.2.1")
        os.kill(pid := self.box.daemon_pid(), signal.SIGSTOP)
        self.addCleanup(os.kill, pid, signal.SIGCONT)
        terminal.wait_for("waiting for roced")
        terminal.press("g")
        terminal.wait_for("2 hosts")
        terminal.press("q")
        terminal.wait_for_exit(0)

    def test_pause_holds_the_figures_until_a_step(self):
        self.attach()
        terminal = Terminal(self, [ROCETOP, "--delay", "0.1"])
        terminal.wait_for("Waiting for RDMA packets")
        terminal.press("Space")
        terminal.wait_for("PAUSED")
        self.wire.exchange(Connection())
        self.assertIn("192.0.2.1", run(ROCETOP, "--frames", 3, "--delay", "0.1").stdout)
        self.assertNotIn("192.0.2.1", terminal.screen())
        terminal.press(".")
        terminal.wait_for("192.0.2.1", "PAUSED")

    def test_alone_it_attaches_for_its_own_lifetime(self):
        def has_program():
            return "xdp" in json.loads(run("ip", "-json", "link", "show", NIC).stdout)[0]

        terminal = Terminal(self, [ROCETOP, "--interface", NIC, "--delay", "0.2", "--totals"])
        terminal.wait_for(f"Waiting for RDMA packets on {NIC}")
        self.assertTrue(has_program())
        self.wire.exchange(Connection(), writes=5, size=1000)
        terminal.wait_for("192.0.2.1", " 5.0k ")
        terminal.signal(signal.SIGTERM)
        terminal.wait_for_exit(128 + signal.SIGTERM)
        self.assertFalse(has_program())
        self.assertIsNone(self.box.daemon_pid())
        self.assertFalse(self.box.pin_dir.exists())


class Demo(SandboxCase):
    DEMO = SOURCE_DIR / "scripts/demo"

    def test_on_a_terminal_it_opens_rocetop_and_leaves_other_daemons_alone(self):
        self.attach()
        terminal = Terminal(self, [self.DEMO], size=(160, 40))
        terminal.wait_for("demo0", "stalled", "packet-loss", "receiver-not-ready", "congestion",
                          "latency-outlier")
        terminal.press("q")
        terminal.wait_for_exit(0)
        self.assertNotIn("demo0", rocectl("status").stdout + run("ip", "link").stdout)
        self.wait_until_received(0)

    def test_without_privilege_it_reads_a_capture(self):
        result = run("setpriv", "--bounding-set=-all", "--inh-caps=-all", self.DEMO)
        self.assertIn("no privilege for BPF", result.stderr)
        self.assertIn("packet-loss", result.stdout)
