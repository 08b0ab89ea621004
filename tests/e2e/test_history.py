"""The history: what it keeps, who can read it, and what it survives."""

import itertools
import os
import re
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from clickhouse import sink_named
from harness import SandboxCase
from iwarp import PORT, WRITE, Conversation, tagged, terminate
from roce import CLIENT, SEQUENCE_NAK, SERVER, Connection
from sandbox import NIC, ROCECTL, query, rocectl, run, wait_for
from sflow import Agent, sample
from test_host import write_port
from test_mirrors import in_vxlan
from traffic import connections, flowing, packets_in, totals

PAUSE_FRAME = bytes.fromhex("0180c2000001" "00005e005301" "8808" "0001" "ffff") + bytes(42)
# Only the test ends an interval or a session, however slow the machine.
UNHURRIED = "report-interval = 500\ninactive-timeout = 500\n"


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

    def wait_until_begun(self):
        wait_for(lambda: rocectl("cache", "--since", "1h", status=None).returncode == 0,
                 "there is a history")

    def assert_history_is_whole(self):
        records = self.assert_all_recorded()
        self.assertEqual([row["sequence"] for row in rows("SELECT sequence FROM session_records")],
                         [record["sequence"] for record in records])
        self.assertEqual(totals(query("cache", "--since", "1h")["sessions"]), totals(records))

    def assert_history_gives_back(self, live):
        past = query("cache", "--since", "1h")["sessions"]
        for session in live + past:
            del session["state"], session["last_seen"]
            for way in filter(None, (session["s2d"], session["d2s"])):
                del way["interval"], way["read_kilobytes_per_s"], way["send_write_kilobytes_per_s"]
                del way["psns_per_s"]
                if rtt := way["rtt_us"]:
                    self.assertTrue(rtt["min"] <= rtt.pop("p50") <= rtt.pop("p99") <= rtt["max"])
                    rtt["mean"] = Near(rtt["mean"])
        self.assertEqual(past, live)

    def edit(self, script):
        with closing(sqlite3.connect(self.file)) as history:
            history.executescript(script)


class Reading(HistoryCase):
    def test_sessions_and_findings_outlast_the_daemon(self):
        self.assert_refused("cache", "--since", "1h", saying="there is no history in")
        self.assert_refused("sql", "SELECT run FROM port_records", saying="there is no history in")
        self.box.write_config(UNHURRIED)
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

        self.assert_history_gives_back(live)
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
        self.assertEqual(rows("SELECT intervals FROM findings", "--since", second),
                         [{"intervals": 1}])
        self.assertRegex(rocectl("diagnose", "--since", "1h").stdout,
                         r"critical +packet-loss: 192.0.2.1 QP 17 .*\n +In 2 intervals from")
        self.assertIn("No findings in the history", rocectl("diagnose", "--until", "1h").stdout)

        self.assert_refused("cache", "--since", "2", status=2, saying="--since takes a time ago")
        self.assert_refused("cache", "--since", "1h", "--until", "2h", status=2,
                            saying="later than")
        self.assert_refused("--mode", "single", "cache", "--since", "1h", status=2,
                            saying="go with a capture")
        self.assert_refused("sql", "DELETE FROM stored.session_records", status=2,
                            saying="read-only")

    def test_iwarp_and_a_tunnel_on_a_remote_mirror(self):
        def play():
            self.wire.incoming(*talk.frames)
            talk.frames.clear()

        self.box.write_config(f'iwarp-ports = "{PORT}"\nduplicate-window = 1000000\n{UNHURRIED}')
        self.attach("--remote")
        talk, tunnelled = Conversation(crc=True), Connection()
        talk.send(0, tagged(WRITE, bytes(3000)))
        talk.send(1, terminate(1, 2, 5))
        play()
        for data in tunnelled.write(), tunnelled.ack(SEQUENCE_NAK):
            self.wire.incoming(*[in_vxlan(data, 7)] * 2)
        wait_for(lambda: query("statistics")["duplicate_sightings"] == 2, "all has come")
        rocectl("detach", "--all")
        self.attach("--remote")
        talk.send(1, terminate(1, 2, 5))
        play()
        wait_for(lambda: query("cache")["sessions"][0]["d2s"]["iwarp"]["terminates"] == 2,
                 "the second Terminate has come")
        live = query("cache")["sessions"]
        rocectl("shutdown")

        tcp, udp = live
        self.assert_fields(tcp, protocol="iwarp", paired_by="tcp", dst_port=PORT, mpa_crc="on")
        self.assertEqual(tcp["d2s"]["terminate"]["code"], "message too long for available buffer")
        self.assertEqual((udp["vni"], udp["s2d"]["packets"], udp["s2d"]["in_location"]),
                         (7, 1, "remote"))
        self.assert_history_gives_back(live)
        ended, lossy = past_findings()
        self.assert_fields(ended, kind="terminate", sender_ip=SERVER, sender_port=PORT)
        self.assert_fields(lossy, kind="packet-loss", vni=7)
        self.assertEqual(past_findings("--vni", 7), [lossy])

    def test_estimates_are_kept_once_and_raise_only_their_switches_findings(self):
        self.box.write_config('report-interval = 5\nsflow-listen = "127.0.0.1:6343"\n'
                              'sflow-agents = "203.0.113.0/24"\n')
        self.box.start_daemon()
        sender = self.enterContext(socket.socket(type=socket.SOCK_DGRAM))
        agents, group = [Agent("203.0.113.1"), Agent("203.0.113.2")], connections(2)

        def send_until_found():
            for agent in agents:
                sender.sendto(agent.datagram(*(sample(each.write(ce=True)) for each in group * 20)),
                              ("127.0.0.1", 6343))
            wait_for(lambda: query("statistics")["sflow"]["datagrams"] == 2 * agents[0].sequence,
                     "they arrive")
            return rows("SELECT 1 FROM finding_records WHERE agent = '203.0.113.2'")

        self.wait_until_begun()
        wait_for(send_until_found, "the collision is in the history", longest_pause=1)
        live = query("cache")["sessions"]
        rocectl("shutdown")

        self.assert_fields(live[0], estimated_by="sflow", agent="203.0.113.1", switch_port_out=2)
        self.assert_history_gives_back(live)
        self.assertEqual(rows("SELECT sum(s2d_packets) AS n FROM session_records"),
                         [{"n": 40_000 * agents[0].sequence}])
        self.assertCountEqual([(each["kind"], each["agent"]) for each in past_findings()],
                              [("path-imbalance", agent.address) for agent in agents])
        self.assert_refused("cache", "--by-agent", "--since", "1h", status=2, saying="each agent")

    def test_times_are_local_unless_they_say_otherwise(self):
        self.attach()
        rocectl("shutdown")
        for words, meaning in (("2026-01-22", "2026-01-22 00:00:00"),
                               ("2026-01-22 9:08", "2026-01-22 09:08:00"),
                               ("2026-01-22T09:08:15.000123Z", "2026-01-22 18:08:15"),
                               ("2026-01-22T09:08-03:30", "2026-01-22 21:38:00")):
            self.assertIn(f"from its start to {meaning}",
                          run("env", "TZ=JST-9", ROCECTL, "diagnose", "--until", words).stdout)
        for words in "2026-02-30", "24:00", "yesterday", "", "9" * 30 + "d":
            self.assert_refused("cache", "--until", words, status=2, saying="--until takes a time")

    def test_ports_pauses_incasts_and_queues(self):
        sysfs = self.box.directory / "sys"
        write_port(sysfs, {"hw_counters/packet_seq_err": 1000})
        self.box.write_config("report-interval = 5\nai-ecn = true\n")
        self.box.start_daemon("--sysfs", sysfs)
        self.attach()
        self.wait_until_begun()
        group, naks, marked = connections(3), 0, 0

        def all_found():
            nonlocal naks, marked
            found = {(each["kind"], each["subject_type"]) for each in past_findings()}
            if ("congestion", "host") not in found:
                for connection in group * 12:
                    self.wire.outgoing(connection.write(ce=True))
                    self.wire.incoming(connection.ack())
                    marked += 1
            if ("pause-storm", "interface") not in found:
                for _ in range(500):
                    self.wire.incoming(PAUSE_FRAME)
                    time.sleep(0.0005)  # which renews the pause before it runs out
            if ("packet-loss", "port") not in found:
                naks += 7
                write_port(sysfs, {"hw_counters/packet_seq_err": 1000 + naks})
            return found >= {("pause-storm", "interface"), ("packet-loss", "port"),
                             ("congestion", "host"), ("congestion", "session")}

        wait_for(all_found, "each kind is in the history")
        port = rows("SELECT * FROM port_records")[0]
        self.assert_fields(port, device="mlx5_0", port=1, rx_bytes=None, host=os.uname().nodename)
        self.assertIn(port["sequence_naks_received"], range(7, naks + 1, 7))
        rocectl("detach", "--all")
        wait_for(lambda: rows("SELECT interface, sum(packets) AS n FROM ecn_records GROUP BY 1")
                 == [{"interface": NIC, "n": marked}], "the queue's records have every packet")


class Near(float):
    """Equal to what the rounding of each record can make of it."""

    def __eq__(self, other):
        return abs(self - other) < 0.01


class Faults(HistoryCase):
    def test_kills_lose_and_double_nothing(self):
        self.record_to_file(UNHURRIED)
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
        self.record_to_file(UNHURRIED)
        self.attach()
        self.wire.exchange(Connection())
        self.report()
        wait_for(lambda: sink_named("history")["written"] == 1, "the first session is stored")
        self.edit("PRAGMA wal_checkpoint(TRUNCATE)")  # or the log would have room for some more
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
        wait_for(lambda: len(query("cache", "--since", "1h")["sessions"]) == 1001, "it has all")
        self.assert_fields(sink_named("history"), dropped=0)
        self.assert_history_is_whole()

    def test_a_lower_size_gets_it_going_again_on_a_full_disk(self):
        self.box.state_dir.mkdir()
        run("mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", self.box.state_dir)
        self.box.write_config(UNHURRIED)
        self.attach()
        rocectl("shutdown")
        self.edit("""WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 80000)
                     INSERT INTO session_records (host, run, time)
                         SELECT printf('%500s', ''), 1, unixepoch() * 1000000 FROM n""")
        self.attach()
        wait_for(self.file.with_name("history.db-reserve").exists, "it has room in reserve")
        run("dd", "if=/dev/zero", f"of={self.box.state_dir}/filler", "bs=64k", status=1)
        for connection in connections(20000):
            self.wire.exchange(connection)
        self.report()
        self.wait_for_warning("No space left .* set history-size well below the 5. MiB")
        wait_for(lambda: "sink history is failing" in self.box.log.read_text(), "that is logged")

        rocectl("config", "set", "history-size", 24)
        wait_for(lambda: (sink := sink_named("history"))["state"] == "ok" and not sink["pending"],
                 "it recovers")
        self.assertEqual(rows("SELECT sum(packets) AS n FROM flows", "--since", "1h"),
                         [{"n": self.wire.sent}])
        wait_for(lambda: re.search("(?s)sink history is failing: .*sink history works again",
                                   self.box.log.read_text()), "both are logged")

    def test_a_flood_pushes_out_neither_a_failure_nor_a_packet(self):
        self.box.write_config(f"history-size = 16\n{UNHURRIED}")
        self.attach()
        failed, *lossy = connections(8001)
        self.wire.outgoing(failed.write())
        self.wire.incoming(failed.ack(0x62))
        for _ in range(3):
            for connection in lossy:
                request = connection.write()
                self.wire.outgoing(request)
                self.wire.incoming(connection.ack(SEQUENCE_NAK))
                self.wire.outgoing(request)
                self.wire.incoming(connection.ack())
            self.report()
        wait_for(lambda: not sink_named("history")["pending"], "all is written", timeout=120)

        self.assertEqual(past_findings()[0]["kind"], "remote-error")
        answer = rocectl("sql", "SELECT sum(packets) FROM flows", "--since", "1h", "--format=csv")
        self.assertEqual(answer.stdout.split()[-1], str(self.wire.sent))
        self.assertIn("the history has every interval since", answer.stderr)
        reach = query("status")["history"]
        self.assertLess(reach["failures"], reach["every_interval"])
        self.assertIn("The history has every interval since", rocectl("status").stdout)

    def test_an_all_to_all_of_256_hosts_has_every_link(self):
        self.box.write_config("inactive-timeout = 5\n")
        self.attach()
        pairs = itertools.combinations((f"198.18.0.{number}" for number in range(256)), 2)
        group = [Connection(client, server) for client, server in pairs]
        for _ in range(2):
            for connection in group:
                self.wire.exchange(connection)
            self.wait_until_received()
            wait_for(lambda: not query("statistics")["active"], "all have aged", timeout=60)
        census = ("SELECT count(*) AS links, OUTBOUND_PACKETS + INBOUND_PACKETS AS packets "
                  "FROM links GROUP BY 2")
        self.assertEqual(rows(census), [{"links": 32640, "packets": 4}])
        wait_for(lambda: not sink_named("history")["pending"], "all is written", timeout=120)
        self.assertEqual(rows(census, "--since", "1h"), [{"links": 32640, "packets": 4}])

    def test_endless_queries_are_refused(self):
        endless = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT"
        self.assert_refused("sql", f"{endless} max(i) FROM n", "--time-limit", 1, status=2,
                            saying="longer than the limit of 1 s")
        self.assert_refused("sql", f"{endless} zeroblob(1000000), i FROM n ORDER BY -i", status=2,
                            saying="more than the limit of 1024 MiB")

    def test_a_later_version_is_left_alone_until_it_is_moved(self):
        self.record_to_file(UNHURRIED)
        self.attach()
        rocectl("shutdown")
        self.edit("PRAGMA user_version = 2")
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

    def test_files_of_earlier_and_later_releases_are_read_and_continued(self):
        self.record_to_file(UNHURRIED)
        self.attach()
        self.wire.exchange(Connection())
        self.assert_all_recorded()
        self.edit("""DROP TABLE finding_records;
                     ALTER TABLE session_records DROP COLUMN s2d_cnps;
                     ALTER TABLE session_records ADD COLUMN colour TEXT;
                     UPDATE session_records SET colour = 'red', paired_by = 'telepathy';
                     CREATE TABLE later_records AS SELECT 1""")
        self.assertEqual(packets_in(query("cache", "--since", "1h")["sessions"]), 2)
        self.assertEqual(past_findings(), [])

        self.attach()
        self.wire.exchange(Connection())
        self.wait_until_received(2)
        rocectl("shutdown")
        self.assertEqual(rows("SELECT s2d_cnps, colour FROM session_records WHERE s2d_packets"),
                         [{"s2d_cnps": None, "colour": "red"}, {"s2d_cnps": 0, "colour": None}])
        self.assertEqual(rows("SELECT * FROM finding_records"), [])
        self.assertEqual(rows("SELECT * FROM stored.later_records"), [{"1": 1}])

    def test_age_and_size_take_the_oldest_and_spare_a_small_table(self):
        self.attach()
        rocectl("shutdown")
        self.edit("""INSERT INTO qp_error_records (host, run, time, qp) VALUES
                         ('', 1, unixepoch('now', '-169 hours') * 1000000, 8),
                         ('', 1, unixepoch('now', '-167 hours') * 1000000, 9);
                     WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60000)
                     INSERT INTO session_records (host, run, time)
                         SELECT printf('%500s', ''), 1, unixepoch() * 1000000 FROM n""")
        self.assertGreater(self.file.stat().st_size, 30 << 20)
        self.box.write_config("history-size = 16\n")
        self.attach()
        with closing(sqlite3.connect(f"file:{self.file}?mode=ro", uri=True)) as history:
            wait_for(lambda: history.execute("PRAGMA page_count").fetchall() <= [(1024,)],
                     "it has shrunk")
        rocectl("shutdown")
        self.assertLessEqual(self.file.stat().st_size, 16 << 20)
        [kept] = rows("SELECT min(entry) AS first, count(*) AS n FROM stored.session_records")
        self.assertEqual(kept["first"] + kept["n"], 60001)
        self.assertGreater(kept["n"], 15000)
        self.assertEqual(rows("SELECT qp FROM qp_error_records"), [{"qp": 9}])

    def test_off_writes_nothing(self):
        self.box.write_config('history = "off"\n')
        self.attach()
        self.wire.exchange(Connection())
        self.assertEqual(query("status")["sinks"], [])
        rocectl("shutdown")
        self.assertFalse(self.file.exists())
