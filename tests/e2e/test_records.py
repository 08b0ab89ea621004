"""Ageing, and the records that the daemon writes."""

import json
import os
import random
import signal
import threading
import time

from harness import SandboxCase
from roce import SERVER, Connection
from sandbox import query, rocectl, wait_for
from traffic import connections, flowing, packets_in, totals

QUICK = "inactive-timeout = 5\nreport-interval = 5\n"


class Records(SandboxCase):
    def test_a_session_is_reported_then_aged(self):
        self.record_to_file(QUICK)
        self.attach()
        idle, busy = connections(2)
        self.wire.exchange(idle, writes=3)
        self.wait_until_received()
        [before] = query("cache")["sessions"]
        with flowing(self.wire, [busy]):
            wait_for(lambda: "aged" in [each["reason"] for each in self.box.records()], "it ages")
            wait_for(lambda: busy.server_qp in [each["dst_qp"] for each in self.box.records()],
                     "an interval ends")
        statistics = self.wait_until_received()
        self.assert_fields(statistics, active=1, aged=1, created=2)
        [after] = query("cache")["sessions"]
        self.assertEqual(after["dst_qp"], busy.server_qp)

        records = self.assert_all_recorded()
        self.assertEqual(totals(records), totals([before, after]))
        self.assertIn(statistics["reported"], range(2, len(records)))
        for session, end in (before, "aged"), (after, "shutdown"):
            reasons = [each["reason"] for each in records if each["id"] == session["id"]]
            self.assertEqual(reasons, ["interval"] * (len(reasons) - 1) + [end])

    def test_packets_that_arrive_during_ageing_are_reported_once(self):
        self.record_to_file(QUICK)
        self.attach()
        group = connections(3000)
        for connection in group:
            self.wire.exchange(connection)
        # They wake one by one, right through the sweeps that age those still asleep.
        random.Random(1).shuffle(group)
        time.sleep(4.5)
        for number, connection in enumerate(group):
            self.wire.exchange(connection)
            time.sleep(0.001)
            if number % 500 == 0:
                statistics = query("statistics")
                self.assertEqual(statistics["created"], statistics["active"] + statistics["aged"])

        statistics = self.wait_until_received()
        self.assertGreater(statistics["aged"], 0)
        records = self.assert_all_recorded()
        self.assertEqual(sum(each["reason"] != "interval" for each in records),
                         statistics["created"])
        sums = totals(records)
        for connection in group:
            self.assertEqual(sums[SERVER, connection.server_qp, "write_bytes"], 128)
            self.assertEqual(sums[connection.client, connection.client_qp, "packets"], 2)

    def test_standard_output(self):
        self.box.write_config('report-file = "-"\n')
        daemon = self.box.start_daemon()
        self.attach()
        self.wire.exchange(Connection(), writes=2)
        self.wait_until_received()
        self.assert_fields(query("status")["sinks"][0], name="json-lines", target="-", state="ok")
        rocectl("shutdown")
        self.assertEqual(daemon.wait(), 0)
        lines = (self.box.directory / "roced.out").read_text().splitlines()
        self.assertEqual(packets_in(map(json.loads, lines)), 4)

    def test_sighup_follows_a_rotated_file(self):
        self.record_to_file()
        connection = Connection()
        self.attach()
        self.wire.exchange(connection)
        self.wait_until_received()
        rocectl("detach", "--all")
        [first] = wait_for(self.box.records, "a record is written")
        self.box.report_file.rename(self.box.directory / "old")
        os.kill(self.box.daemon_pid(), signal.SIGHUP)
        wait_for(lambda: "reloaded" in self.box.log.read_text(), "roced has reloaded")
        rocectl("shutdown")
        [second] = self.box.records()
        self.assert_fields(second, stream=first["stream"], sequence=2, reason="shutdown")

    def hold_sessions_for_a_pipe(self, count):
        os.mkfifo(self.box.report_file)
        self.record_to_file("report-interval = 500\ninactive-timeout = 500\nmax-flows = 262144\n"
                            "history = false\n")
        self.attach()
        self.wire.incoming(*(connection.write() for connection in connections(count)))
        self.wait_until_received()

    def test_a_shutdown_waits_for_a_slow_reader(self):
        self.hold_sessions_for_a_pipe(30_000)
        lines = []

        def read_slowly():
            while chunk := pipe.read(1 << 16):
                lines.append(chunk.count(b"\n"))
                time.sleep(max(began + sum(lines) / 3500 - time.monotonic(), 0))

        with open(self.box.report_file, "rb") as pipe:
            began = time.monotonic()
            reader = threading.Thread(target=read_slowly)
            reader.start()
            rocectl("shutdown")
            reader.join()
        self.assertEqual(sum(lines), 30_000)

    def test_a_stalled_reader_stops_nothing_and_its_loss_is_told(self):
        self.hold_sessions_for_a_pipe(132_000)
        rocectl("detach", "--all")
        sink = query("status")["sinks"][0]
        self.assertEqual((sink["state"], sink["pending"] + sink["dropped"]), ("stalled", 132_000))
        self.wait_for_warning(f"{sink['dropped']} records were dropped")
        self.assertRegex(rocectl("shutdown").stderr, "264000 records could not be written")
