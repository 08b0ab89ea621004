"""One answer from every source, spans of time, and what an answer could not see."""

import os
import re
import shutil
import signal
import sqlite3
import tempfile
import time
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path

from harness import Case, SandboxCase
from roce import CLIENT, RNR_NAK, SEQUENCE_NAK, SERVER, Connection, frame, write_pcap
from sandbox import NIC, ROCECTL, SOURCE_DIR, query, rocectl, run, wait_for
from traffic import connections, flowing, packets_in

ROCETOP = ROCECTL.with_name("rocetop")
FIRST_SECOND = 1_700_000_000
REMOTE_ACCESS_NAK = 0x62


def exchanges(connection, count, **marks):
    return [data for _ in range(count) for data in (connection.write(**marks), connection.ack())]


def loss(connection):
    request = connection.write()
    return [request, connection.ack(SEQUENCE_NAK), request, connection.ack()]


def moment(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def blind_spots(*arguments):
    return {spot["kind"]: spot for spot in query(*arguments)["blind_spots"]}


def without(names, value):
    """Leave out, at every depth, the members whose names start with any of these."""
    if isinstance(value, list):
        return [without(names, item) for item in value]
    if isinstance(value, dict):
        return {name: without(names, member) for name, member in value.items()
                if not name.startswith(names)}
    return value


class OnCaptures(Case):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def capture(self, frames, gap_us=10):
        return "--read", write_pcap(self.directory / "test.pcap", frames, gap_us)

    def test_a_span_of_a_capture_is_cut_exactly(self):
        connection = Connection()
        read = self.capture(exchanges(connection, 20) + loss(connection)
                            + exchanges(connection, 20), gap_us=1_000_000)
        early = "--since", moment(FIRST_SECOND + 4), "--until", moment(FIRST_SECOND + 38)
        late = "--since", moment(FIRST_SECOND + 38)

        self.assertEqual(query(*read, "diagnose", *early), {"findings": [], "blind_spots": []})
        [finding] = query(*read, "diagnose", *late)["findings"]
        self.assertTrue(moment(FIRST_SECOND + 38) <= finding["began"] <= moment(FIRST_SECOND + 41)
                        <= finding["ended"] <= moment(FIRST_SECOND + 48), finding)
        self.assertEqual(packets_in(query(*read, "cache", *early)["sessions"]), 34)
        self.assertEqual(query(*read, "statistics", *late)["received_packets"], 46)
        self.assertEqual(query(*read, "links", *early)["rows"][0]["OUTBOUND_PACKETS"], 17)
        self.assertEqual(query(*read, "ecn", *early)["queues"][0]["packets"], 34)
        self.assertEqual(len(rocectl(*read, "decode", "-e", "infiniband.bth.psn", *early)
                             .stdout.splitlines()), 34)
        self.assertIn("packet-loss", run(ROCETOP, *read, *late).stdout)
        self.assertNotIn("packet-loss", run(ROCETOP, *read, *early).stdout)

        self.assertEqual(rocectl(*read, "cache", *early).stderr, "")
        for span in ("--since", "1h"), ("--until", "2020-01-01"), ("--since", "2020-01-01"):
            self.assertTrue(blind_spots(*read, "diagnose", *span).keys()
                            & {"not-recorded", "no-packets"}, span)
        for command in ("cache",), ("sql", "SELECT count(*) FROM sessions"):
            self.assertIn("does not hold this time",
                          rocectl(*read, *command, "--since", "1h").stderr)

    def test_a_span_that_misses_a_capture_says_what_time_it_has(self):
        read = self.capture(exchanges(Connection(), 5), gap_us=1_000_000)
        first, last = (datetime.fromtimestamp(FIRST_SECOND + second) for second in (0, 9))
        self.assertIn(f"It runs from {first} to {last}.",
                      blind_spots(*read, "diagnose", "--since", "1h")["not-recorded"]["reason"])
        span = "--until", "2020-01-01"
        self.assertIn("0 RDMA packets from its start to 2020-01-01",
                      rocectl(*read, "diagnose", *span).stdout)
        self.assertIn("no RDMA packets from its start to 2020-01-01",
                      rocectl(*read, "cache", *span).stderr)

    def test_one_direction_claims_no_more_than_it_shows(self):
        def worst(name, sender):
            half = self.directory / "half.pcapng"
            run("tshark", "-r", SOURCE_DIR / f"tests/captures/{name}.pcap", "-Y",
                f"ip.src == {sender}", "-w", half)
            return query("--read", half, "diagnose")["findings"][0]

        self.assertIn("may follow RNR NAKs", worst("rnr", CLIENT)["evidence"])
        self.assertIn("sent 9 RNR NAKs", worst("rnr", SERVER)["evidence"])
        self.assert_fields(worst("loss-write", SERVER)["figures"], sequence_naks=16, where=None)

    def test_the_frames_around_trouble_are_no_whole_capture(self):
        excerpt = self.directory / "excerpt.pcapng"
        rocectl("--read", SOURCE_DIR / "tests/captures/loss-write.pcap", "packets", "-w", excerpt)
        self.assertIn("do not show where packets were lost",
                      blind_spots("--read", excerpt, "diagnose")["damaged-capture"]["reason"])

    def test_packets_that_could_not_be_counted_are_no_all_clear(self):
        read = self.capture([frame(CLIENT, SERVER, 0xbf, 18, psn) for psn in range(9)])
        self.assert_fields(blind_spots(*read, "diagnose")["not-counted"],
                           subject="unknown_opcode", packets=9)
        self.assertRegex(rocectl(*read, "diagnose").stdout, r"not everything(.|\n)*opcode")
        self.assertIn("opcode", rocectl(*read, "diagnose", "--format", "csv").stderr)
        self.assertIn("opcode", run(ROCETOP, *read).stdout)
        self.assertEqual(blind_spots(*self.capture([]), "diagnose").keys(), {"no-packets"})

    def test_what_is_not_analysed_is_named(self):
        captures = SOURCE_DIR / "tests/captures"
        self.assertIn("analysis-off", blind_spots("--read", captures / "write.pcap", "--mode",
                                                  "single", "diagnose"))
        self.assertIn("not-analysed", blind_spots("--read", captures / "uc-write.pcap", "diagnose"))

    def test_thirty_sessions_that_fail_alike_are_one_group(self):
        read = self.capture([data for connection in connections(30)
                             for data in exchanges(connection, 3) + loss(connection)])
        self.assertEqual([finding["group"] for finding in query(*read, "diagnose")["findings"]],
                         [1] * 30)
        for shown in rocectl(*read, "diagnose").stdout, run(ROCETOP, *read).stdout:
            self.assertIn(f"30 sessions to {SERVER}", shown)
            self.assertEqual(shown.count("Next:"), 1)
        self.assertEqual(rocectl(*read, "diagnose", "--all", "--limit", 99).stdout.count("Next:"),
                         30)

    def test_a_tree_is_diagnosed_with_no_daemon(self):
        port = self.directory / "class/infiniband/mlx5_0/ports/1"
        port.mkdir(parents=True)
        (port / "state").write_text("4: ACTIVE\n")
        spots = blind_spots("--sysfs", self.directory, "diagnose", "--interval", 0)
        self.assertEqual(spots["missing-counters"]["subject"], "mlx5_0 port 1")


class EverySource(SandboxCase):
    def test_live_capture_and_history_give_the_same_answer(self):
        self.box.write_config("report-interval = 500\n")
        self.attach()
        healthy, lossy, slow, broken, stalled, *marked = connections(8)
        frames = exchanges(healthy, 12) + exchanges(lossy, 9) + loss(lossy) + exchanges(slow, 2)
        send = slow.send()
        frames += [send, slow.ack(RNR_NAK)] * 3 + [send, slow.ack()]
        frames += exchanges(broken, 2) + [broken.write(), broken.ack(REMOTE_ACCESS_NAK)]
        frames += exchanges(stalled, 2) + [stalled.write()] * 8
        for connection in marked:
            frames += exchanges(connection, 12, ce=True)
        for data, before in zip(frames, [None, *frames]):
            time.sleep(0.07 if data == before else 0)  # a timeout
            (self.wire.incoming if data[26:29] == bytes([192, 0, 2]) else self.wire.outgoing)(data)
        self.wait_until_received()

        def answers(*source, span=()):
            return [query(*source, "cache", *span)["sessions"],
                    query(*source, "links", *span)["rows"],
                    [finding for finding in query(*source, "diagnose", *span)["findings"]
                     if finding["kind"] != "latency-outlier"]]

        live = answers()
        rocectl("shutdown")
        copy = self.box.directory / "other-host.db"
        with (closing(sqlite3.connect(self.box.state_dir / "history/history.db")) as history,
              closing(sqlite3.connect(copy)) as backup):
            history.backup(backup)
        capture = write_pcap(self.box.directory / "same.pcap", frames, gap_us=200,
                             resend_gap_us=70_000)

        self.assertEqual({finding["kind"] for finding in live[2]},
                         {"stalled", "remote-error", "packet-loss", "congestion",
                          "receiver-not-ready", "ce-without-cnp"})
        # A record is of the moment at which it is made, and shutting down ends a session.
        of_the_moment = ("interval", "state", "read_kilo", "send_write_kilo", "first_time",
                         "last_time", "last_seen", "LAST_SEEN", "began", "ended", "psns_per_s")
        for history in answers(span=("--since", "1h")), answers("--read", copy):
            self.assertEqual(without(of_the_moment, history), without(of_the_moment, live))
        # The file has times of its own, and no interfaces.
        of_the_file = (*of_the_moment, "created", "ESTABLISHED", "min", "mean", "p50", "p99", "max",
                       "in_location", "out_location", "interface", "LINE_DESCRIPTION", "waited_s")
        from_file = answers("--read", capture)
        for finding in from_file[2] + live[2]:
            finding["evidence"] = re.sub(r"over [\d.]+ s", "", finding["evidence"])
        self.assertEqual(without(of_the_file, from_file), without(of_the_file, live))
        self.assertEqual([path.name for path in self.box.directory.glob("other-host*")],
                         [copy.name])
        self.assertIn("remote-error", run(ROCETOP, "--read", copy).stdout)

    def test_a_captures_links_do_not_depend_on_who_reads_it(self):
        read = "--read", SOURCE_DIR / "tests/captures/write.pcap", "links"
        elsewhere = query(*read)
        run("ip", "address", "add", f"{SERVER}/24", "dev", NIC)
        self.assertEqual(query(*read), elsewhere)


class BlindSpots(SandboxCase):
    def test_nothing_attached_analysis_off_and_a_full_table(self):
        self.box.write_config("max-flows = 1024\n")
        self.box.start_daemon()
        self.assertEqual(blind_spots("diagnose").keys(), {"nothing-attached"})
        self.attach()
        self.assertEqual(blind_spots("diagnose").keys(), {"no-packets"})
        self.wire.exchange(Connection())
        self.wait_until_received()
        self.assertEqual(query("diagnose"), {"findings": [], "blind_spots": []})
        self.assertEqual(rocectl("cache").stderr, "")

        for connection in connections(600):
            self.wire.exchange(connection)
        self.wait_until_received()
        rocectl("reset")
        rocectl("config", "set", "loss-analysis", "off")
        self.assertEqual(blind_spots("diagnose")["table-full"]["packets"], 2 * 601 - 1024)
        self.assertIn("analysis-off", blind_spots("diagnose"))
        self.assertIn("table-full", rocectl("cache").stderr)
        rocectl("shutdown")
        self.assertIn("table-full", blind_spots("diagnose", "--since", "1h"))

    def test_time_when_no_daemon_ran(self):
        self.attach()
        began = moment(time.time())
        self.wire.exchange(Connection())
        self.wait_until_received()
        rocectl("shutdown")
        stopped = moment(time.time())
        time.sleep(2)
        self.attach()
        rocectl("shutdown")

        self.assertNotIn("not-recorded", blind_spots("diagnose", "--since", began,
                                                     "--until", stopped))
        gap = blind_spots("diagnose", "--since", began)["not-recorded"]
        self.assertTrue(began < gap["began"] < stopped < gap["ended"], gap)
        for command in ("cache",), ("sql", "SELECT count(*) FROM session_records"):
            self.assertIn("no daemon ran", rocectl(*command, "--since", began).stderr)
        self.assertEqual(query("statistics", "--since", began)["received_packets"], 2)

        # Spans that end in the gap, or before the history begins.
        in_gap = moment(datetime.fromisoformat(stopped).timestamp() + 1.5)
        self.assert_fields(blind_spots("diagnose", "--since", began, "--until", in_gap)
                           ["not-recorded"], began=gap["began"], ended=in_gap)
        for span in ("--since", "3h", "--until", "2h"), ("--until", "2h"):
            self.assertIn("not-recorded", blind_spots("diagnose", *span))
            self.assertIn("no daemon ran", rocectl("cache", *span).stderr)

    def test_a_full_disk(self):
        self.box.state_dir.mkdir()
        run("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", self.box.state_dir)
        self.addCleanup(run, "umount", "--lazy", self.box.state_dir)
        self.box.write_config("report-interval = 5\n")
        self.attach()
        wait_for(lambda: rocectl("cache", "--since", "1h", status=None).returncode == 0,
                 "there is a history")
        (self.box.state_dir / "filler").write_bytes(
            bytes(shutil.disk_usage(self.box.state_dir).free - os.sysconf("SC_PAGESIZE")))
        with flowing(self.wire, connections(1000)):  # a few records would fit in the log
            self.wait_for_warning("No space left")
        self.assertIn("No space left",
                      blind_spots("diagnose", "--since", "1h")["history-failing"]["reason"])
        self.box.stop_daemon(signal.SIGKILL)
