"""The history: what it keeps, who can read it, and what it survives."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from clickhouse import sink_named
from harness import SandboxCase
from roce import CLIENT, SEQUENCE_NAK, SERVER, Connection
from sandbox import SOURCE_DIR, query, rocectl, run, wait_for
from test_host import write_port
from traffic import connections, flowing, packets_in, totals

PAUSE_FRAME = bytes.fromhex("0180c2000001" "00005e005301" "8808" "0001" "ffff") + bytes(42)


def rows(statement, *options):
    return query("sql", statement, *options)["rows"]


def past_findings(*options):
    return query("diagnose", "--since", "1h", *options)["findings"]


class HistoryCase(SandboxCase):
    def setUp(self):
        super().setUp()
        self.file = self.box.state_dir / "history/history.db"

    def report(self):
        """End the interval, as detaching the last interface does."""
        self.wait_until_received()
        rocectl("detach", "--all")
        self.attach()

    def assert_history_is_whole(self):
        records = self.assert_all_recorded()
        self.assertEqual([row["sequence"] for row in rows("SELECT sequence FROM session_records")],
                         [record["sequence"] for record in records])
        self.assertEqual(totals(query("cache", "--since", "1h")["sessions"]), totals(records))


class Reading(HistoryCase):
    def test_sessions_and_findings_outlast_the_daemon(self):
        self.assert_refused("cache", "--since", "1h", saying="there is no history in")
        self.assert_refused("sql", "SELECT run FROM port_records", saying="there is no history in")
        self.attach()
        lossy, late = Connection(vlan=7), Connection(client_qp=40, server_qp=41, psn=500_000)
        self.wire.outgoing(late.write())
        for resends in 1, 3:
            self.wire.exchange(lossy, writes=10)
            for _ in range(resends):
                request = lossy.write()
                self.wire.outgoing(request)
                self.wire.incoming(lossy.ack(SEQUENCE_NAK))
                self.wire.outgoing(request)
                self.wire.incoming(lossy.ack())
            self.report()
        self.wire.incoming(late.ack())
        self.wait_until_received()
        live = query("cache")["sessions"]
        rocectl("shutdown")

        past = query("cache", "--since", "1h")["sessions"]
        for session in live + past:
            del session["state"], session["last_seen"]
            for way in session["s2d"], session["d2s"]:
                del way["interval"], way["read_kilobytes_per_s"], way["send_write_kilobytes_per_s"]
                if rtt := way["rtt_us"]:
                    self.assertTrue(rtt["min"] <= rtt.pop("p50") <= rtt.pop("p99") <= rtt["max"])
                    rtt["mean"] = Near(rtt["mean"])
        self.assertEqual(past, live)
        [session] = query("cache", "--since", "1h", "--qp", 40, "--source", CLIENT)["sessions"]
        self.assert_fields(session, dst_qp=41, state="aged")

        first, second = (row["time"] for row in rows(
            "SELECT time FROM session_records WHERE vlan = 7 AND reason = 'interval'"))
        self.assertEqual(packets_in(query("cache", "--until", second, "--vlan", 7)["sessions"]), 24)
        self.assertEqual(packets_in(query("cache", "--since", second, "--vlan", 7)["sessions"]), 32)
        self.assertEqual(rows("SELECT sum(packets) AS n FROM flows", "--since", first),
                         [{"n": self.wire.sent}])
        self.assertEqual(rows("SELECT * FROM session_records", "--until", first), [])
        self.assertIn("no session in the history", rocectl("cache", "--until", "1h").stderr)

        [finding] = past_findings()
        self.assert_fields(finding, kind="packet-loss", sender_ip=CLIENT, receiver_qp=18, vlan=7,
                           intervals=2, first_time=first, last_time=second)
        self.assert_fields(finding["figures"], sequence_naks=3, packets=16)
        self.assertEqual(past_findings("--source", SERVER), [])
        self.assertEqual(rows("SELECT intervals FROM findings", "--since", second), [{"intervals": 1}])
        self.assertRegex(rocectl("diagnose", "--since", "1h").stdout,
                         r"critical +packet-loss: 192.0.2.1 QP 17 .*\n +In 2 intervals from")
        self.assertIn("No findings in the history", rocectl("diagnose", "--until", "1h").stdout)

        self.assert_refused("cache", "--since", "2", status=2, saying="--since takes a time ago")
        self.assert_refused("cache", "--since", "1h", "--until", "2h", status=2, saying="later than")
        self.assert_refused("-r", SOURCE_DIR / "tests/captures/write.pcap", "cache", "--since", "1h",
                            status=2, saying="neither --read")
        self.assert_refused("sql", "DELETE FROM stored.session_records", status=2,
                            saying="read-only")

    def test_ports_pauses_and_incasts(self):
        sysfs = self.box.directory / "sys"
        write_port(sysfs, {"hw_counters/packet_seq_err": 1000})
        self.box.write_config("report-interval = 5\n")
        self.box.start_daemon("--sysfs", sysfs)
        self.attach()
        for connection in connections(3):
            for _ in range(12):
                self.wire.outgoing(connection.write(ce=True))
                self.wire.incoming(connection.ack())
        self.report()
        naks = 0

        def all_found():
            nonlocal naks
            found = {(each["kind"], each["subject_type"]) for each in past_findings()}
            if ("pause-storm", "interface") not in found:
                self.wire.incoming(*[PAUSE_FRAME] * 500)
            if ("packet-loss", "port") not in found:
                naks += 7
                write_port(sysfs, {"hw_counters/packet_seq_err": 1000 + naks})
            return found >= {("pause-storm", "interface"), ("packet-loss", "port"),
                             ("congestion", "host"), ("congestion", "session")}

        wait_for(all_found, "each kind is in the history")
        port = rows("SELECT * FROM port_records")[0]
        self.assert_fields(port, device="mlx5_0", port=1, rx_bytes=None, host=os.uname().nodename)
        self.assertIn(port["sequence_naks_received"], range(7, naks + 1, 7))


class Near(float):
    """Equal to what the rounding of each record can make of it."""

    def __eq__(self, other):
        return abs(self - other) < 0.01


class Faults(HistoryCase):
    def test_kills_lose_and_double_nothing(self):
        self.record_to_file("inactive-timeout = 500\n")
        self.attach()
        group = connections(3000)
        for _ in range(3):
            for connection in group:
                self.wire.exchange(connection)
            self.wait_until_received()
            written = sink_named("history")["written"]
            with ThreadPoolExecutor(1) as pool, closing(sqlite3.connect(
                    f"file:{self.file}?mode=ro", uri=True)) as history:
                pool.submit(rocectl, "detach", "--all", status=None)
                wait_for(lambda: history.execute("SELECT count(*) FROM session_records").fetchall()
                         > [(written,)], "it is in the middle of writing", longest_pause=0.005)
                self.box.stop_daemon()
            self.attach()
        self.assert_history_is_whole()

    def test_a_full_disk_delays_records_and_no_other_sink(self):
        self.box.state_dir.mkdir()
        run("mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", self.box.state_dir)
        self.record_to_file("inactive-timeout = 500\n")
        self.attach()
        self.wire.exchange(Connection())
        self.report()
        filler = self.box.state_dir / "filler"
        run("dd", "if=/dev/zero", f"of={filler}", "bs=64k", status=1)
        with flowing(self.wire, connections(1000)):
            pass
        self.report()
        self.wait_for_warning("history.db: No space left")
        self.assertEqual(sink_named("history")["state"], "failing")
        self.assert_fields(sink_named("json-lines"), state="ok", written=1001)
        self.assertEqual(len(query("cache", "--since", "1h")["sessions"]), 1)

        self.box.stop_daemon()
        self.attach()
        self.wait_for_warning("history.db: No space left")
        filler.unlink()
        wait_for(lambda: sink_named("history")["state"] == "ok", "it recovers")
        self.assert_fields(sink_named("history"), dropped=0)
        self.assert_history_is_whole()

    def test_a_later_version_is_left_alone_until_it_is_moved(self):
        self.record_to_file()
        self.attach()
        rocectl("shutdown")
        with closing(sqlite3.connect(self.file)) as history:
            history.execute("PRAGMA user_version = 2")
        before = self.file.read_bytes()
        self.attach()
        self.wire.exchange(Connection())
        self.report()
        refusal = "schema version 2, and this rocetop knows only up to 1"
        self.wait_for_warning(refusal)
        for command in ("cache",), ("diagnose",), ("sql", "SELECT * FROM session_records"):
            self.assert_refused(*command, "--since", "1h", saying=refusal)
        self.assertEqual(self.file.read_bytes(), before)

        self.file.parent.rename(self.box.directory / "later")
        wait_for(lambda: sink_named("history")["state"] == "ok", "a new history begins")
        self.assert_history_is_whole()

    def test_off_writes_nothing(self):
        self.box.write_config('history = "off"\n')
        self.attach()
        self.wire.exchange(Connection())
        self.assertEqual(query("status")["sinks"], [])
        rocectl("shutdown")
        self.assertFalse(self.file.exists())
