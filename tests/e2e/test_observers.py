"""Several observers of one path, and the jobs in captures."""

import gzip
import random
import sqlite3
import struct
import tempfile
from contextlib import closing
from pathlib import Path

from harness import Case, SandboxCase
from roce import CLIENT, SEQUENCE_NAK, SERVER, Connection, write_timed_pcap
from sandbox import BUILD_DIR, query, rocectl, run
from terminal import Terminal

POINTS = "client", "leaf", "server"
# From the client to each point, one way, and each point's clock.
DISTANCE_US = 0, 20, 220
CLOCK_US = 0, 2_500_000, -1_300_000


class Trace:
    """What three points of a path see of one connection: (microseconds, frame) for each."""

    def __init__(self, connection=None):
        self.connection = connection or Connection(psn=0xffff00)
        self.seen = [[], [], []]
        self.now = 0

    def there(self, data, reaches=3):
        self.now += 500
        for point in range(reaches):
            self.seen[point].append((self.now + DISTANCE_US[point], data))

    def back(self, data, reaches=3):
        for point in range(2, 2 - reaches, -1):
            self.seen[point].append((self.now + 450 - DISTANCE_US[point], data))

    def exchange(self, writes):
        for _ in range(writes):
            self.there(self.connection.write())
            self.back(self.connection.ack())

    def lose_a_request(self, reaches):
        lost = self.connection.write()
        nak = self.connection.ack(SEQUENCE_NAK)
        following = self.connection.write()
        self.there(lost, reaches)
        self.there(following)
        self.back(nak)
        self.there(lost)
        self.there(following)
        self.back(self.connection.ack())

    def lose_an_answer(self, reaches):
        request = self.connection.write()
        self.there(request)
        self.back(self.connection.ack(), reaches)
        self.now += 70_000
        self.there(request)
        self.back(self.connection.ack())


def lossy_trace(*reaches):
    trace = Trace()
    trace.exchange(50)
    for reach in reaches:
        trace.lose_a_request(reach)
        trace.exchange(40)
    return trace


def pcapng(interfaces):
    """Return a file with an interface for each name, and its (microseconds, frame)."""
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    blocks = [block(0x0a0d0d0a, struct.pack("<IHHq", 0x1a2b3c4d, 1, 0, -1))]
    blocks += [block(1, struct.pack("<HHIHH", 1, 0, 0, 2, len(name)) + name.encode())
               for name in interfaces]
    frames = sorted((1_700_000_000_000_000 + time, number, data)
                    for number, seen in enumerate(interfaces.values()) for time, data in seen)
    blocks += [block(6, struct.pack("<5I", number, *divmod(time, 1 << 32), len(data), len(data))
                     + data) for time, number, data in frames]
    return b"".join(blocks)


def losses(*read):
    return sorted((figures.get("from_observer") or "", figures.get("to_observer") or "",
                   figures.get("lost_packets"))
                  for finding in query(*read, "diagnose")["findings"]
                  if finding["kind"] == "packet-loss" for figures in [finding["figures"]])


def segments(*read):
    rows = query(*read, "sql", "SELECT * FROM segments")["rows"]
    return {(row["from_observer"], row["to_observer"]): (row["lost_packets"], row["round_trip_us"])
            for row in rows}


class WithFiles(Case):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def read(self, trace, order=(2, 0, 1)):
        return [word for point in order for word in (
            "--read", write_timed_pcap(self.directory / f"{POINTS[point]}.pcap",
                                       trace.seen[point], CLOCK_US[point]))]


class Captures(WithFiles):
    def test_a_session_counts_once_with_its_observers_in_order(self):
        read = self.read(lossy_trace(2, 2, 2))
        [session] = query(*read, "cache")["sessions"]
        [alone] = query("--read", self.directory / "client.pcap", "cache")["sessions"]
        self.assertEqual(session["observers"], list(POINTS))
        for name in "packets", "write_bytes", "retransmitted_packets", "rtt_us":
            self.assertEqual(session["s2d"][name], alone["s2d"][name])
        self.assertEqual(query(*read, "statistics")["received_packets"],
                         alone["s2d"]["packets"] + alone["d2s"]["packets"])
        self.assertEqual(len(query(*read, "links")["rows"]), 1)
        self.assertEqual(segments(*read),
                         {("client", "leaf"): (0, 40), ("leaf", "client"): (0, 40),
                          ("leaf", "server"): (3, 400), ("server", "leaf"): (0, 400)})
        self.assertEqual(losses(*read), [("leaf", "server", 3)])
        self.assertIn("passed leaf and never reached server",
                      " ".join(run(BUILD_DIR / "bin/rocetop", *read).stdout.split()))

    def test_each_stretch_that_loses_is_named(self):
        self.assertEqual(losses(*self.read(lossy_trace(1, 2, 1))),
                         [("client", "leaf", 2), ("leaf", "server", 1)])
        self.assertEqual(losses(*self.read(lossy_trace(0, 0))), [("", "client", None)])
        self.assertEqual(losses(*self.read(lossy_trace(3, 3))), [("server", "", None)])

    def test_lost_answers_are_pinned_on_the_way_back(self):
        trace = lossy_trace()
        trace.lose_an_answer(reaches=2)
        trace.exchange(10)
        self.assertEqual(losses(*self.read(trace)), [("leaf", "client", 1)])

    def test_a_captures_own_drops_and_other_times_are_no_loss(self):
        for reaches, expected in ((), []), ((2,) * 12, [("leaf", "server")]):
            for seed in range(5):
                trace, chance = lossy_trace(*reaches), random.Random(seed)
                trace.exchange(300)
                client, leaf, server = trace.seen
                trace.seen = [client[30:], [seen for seen in leaf if chance.random() > 0.05],
                              server[:-200]]
                self.assertEqual([loss[:2] for loss in losses(*self.read(trace))], expected, seed)

    def test_a_copy_that_comes_later_is_no_resend(self):
        frames = [(time, data[:18] + struct.pack("!H", number + 1) + data[20:])
                  for number, (time, data) in enumerate(lossy_trace().seen[0])]
        later = [(time + 150, data) for time, data in frames]
        (two := self.directory / "two.pcapng").write_bytes(pcapng({"a": frames, "b": later}))
        one, copy, both = (write_timed_pcap(self.directory / f"{name}.pcap", seen) for name, seen in
                           (("one", frames), ("copy", later), ("both", frames + later)))
        for read in [one, copy], [f"x={one}", f"x={copy}"], [two], [both]:
            words = [word for file in read for word in ("--read", file)]
            [session] = query(*words, "cache")["sessions"]
            self.assert_fields(session["s2d"], packets=50, retransmitted_packets=0)
            self.assertEqual(query(*words, "diagnose"), {"findings": [], "blind_spots": []})
            self.assertIn("Findings (0)", run(BUILD_DIR / "bin/rocetop", *words).stdout)

    def test_each_interface_is_an_observer_unless_they_share_no_packet(self):
        trace = lossy_trace(2)
        file = self.directory / "lab.pcapng.gz"
        file.write_bytes(gzip.compress(pcapng(dict(zip(POINTS, trace.seen), idle=[]))))
        self.assertEqual(losses("--read", file), [("lab:leaf", "lab:server", 1)])

        # A tap has a port for each direction.
        seen = trace.seen[0]
        file.write_bytes(pcapng({"out": [each for each in seen if each[1][29] == 1],
                                 "in": [each for each in seen if each[1][29] == 2]}))
        whole = write_timed_pcap(self.directory / "whole.pcap", seen)
        for command in "cache", "links", "diagnose", "statistics":
            self.assertEqual(query("--read", file, command), query("--read", whole, command))

    def test_files_of_one_name_are_one_observer(self):
        seen = lossy_trace(2).seen[0]
        whole = write_timed_pcap(self.directory / "whole.pcap", seen)
        for count in 2, 12:
            size = len(seen) // count + 1
            parts = [write_timed_pcap(self.directory / f"192.0.2.1.pcap{number}",
                                      seen[number * size:][:size]) for number in range(count)]
            read = [word for part in reversed(parts) for word in ("--read", part)]
            self.assertEqual(query(*read, "cache"), query("--read", whole, "cache"))
        other = write_timed_pcap(self.directory / "192.0.2.2.pcap", lossy_trace(2).seen[2])
        [session] = query(*read, "--read", other, "cache")["sessions"]
        self.assertEqual(session["observers"], ["192.0.2.1", "192.0.2.2"])

    def test_parts_are_known_by_wiresharks_names_and_else_are_a_blind_spot(self):
        seen = lossy_trace(2).seen[0]
        whole = query("--read", write_timed_pcap(self.directory / "whole.pcap", seen), "cache")

        def parts(name):
            return [word for number, part in enumerate((seen[:60], seen[60:])) for word in (
                "--read", write_timed_pcap(self.directory / name.format(number), part))]

        for name in "a_0000{0}_2023111422132{0}.pcap", "a_2023111422132{0}_0000{0}.pcap":
            self.assertEqual(query(*parts(name), "cache"), whole)
        read = parts("minute{}.pcap")
        [spot] = query(*read, "diagnose")["blind_spots"]
        self.assertEqual(spot["kind"], "not-counted")
        self.assertCountEqual(spot["subject"].split(", "), ["minute0", "minute1"])
        self.assertIn("--read NAME=FILE", rocectl(*read, "cache").stderr)

    def test_tenants_stay_apart_and_a_tag_that_changes_on_the_way_does_not_part(self):
        red, blue, bare = traces = [Trace(Connection(vlan=vlan)) for vlan in (10, 20, None)]
        for trace, writes in zip(traces, (5, 9, 5)):
            trace.exchange(writes)
        bare.seen[0] = red.seen[0]
        [session] = query(*self.read(bare), "cache")["sessions"]
        self.assertEqual(session["observers"], list(POINTS))
        red.seen = [one + other for one, other in zip(red.seen, blue.seen)]
        self.assertEqual({session["vlan"]: session["s2d"]["packets"]
                          for session in query(*self.read(red), "cache")["sessions"]},
                         {10: 5, 20: 9})

    def test_what_cannot_be_read_is_named(self):
        read = self.read(lossy_trace())
        self.assert_refused(*read, "--read", self.directory / "gone.pcap", "cache",
                            saying="gone.pcap")
        self.assert_refused("--read", "a,b=x.pcap", "cache", saying="no comma", status=2)
        self.assert_refused("--read", "a=-", "--read", "b=-", "cache", saying="once", status=2)
        self.assert_refused(*read, "decode", "-e", "infiniband.bth.psn", saying="name one",
                            status=2)
        leaf = self.directory / "leaf.pcap"
        leaf.write_bytes(leaf.read_bytes()[:-20])
        [spot] = query(*read, "diagnose")["blind_spots"]
        self.assert_fields(spot, kind="damaged-capture", subject="leaf")


def ring(late_us=0, hosts=5, steps=12):
    """Return each host's (microseconds, frame) of a job whose third host is late."""
    links = [Connection(f"198.18.0.{host + 1}", f"198.18.0.{(host + 1) % hosts + 1}", 10 + host,
                        20 + host, psn=100_000 * host) for host in range(hosts)]
    seen, ready = [[] for _ in links], [0] * hosts
    for _ in range(steps):
        ready = [time + 100_000 + 50 * host + late_us * (host == 2)
                 for host, time in enumerate(ready)]
        for _ in range(2 * hosts):
            for host, link in enumerate(links):
                frames = (ready[host], link.write()), (ready[host] + 10, link.ack())
                seen[host] += frames
                seen[(host + 1) % hosts] += frames
            ready = [max(ready[host], ready[host - 1]) + 100 for host in range(hosts)]
    return seen


class Jobs(WithFiles):
    def test_a_mirror_shows_the_job_and_its_late_host(self):
        file = write_timed_pcap(self.directory / "mirror.pcap", set().union(*ring(30_000)))
        [job] = query("--read", file, "jobs")["rows"]
        self.assert_fields(job, job=None, hosts=5, steps=12, straggler="late: 198.18.0.3")
        self.assertAlmostEqual(job["step_us"], 131_000, delta=1000)
        self.assertEqual(query("--read", file, "sql", "SELECT hosts FROM jobs")["rows"],
                         [{"hosts": 5}])
        terminal = Terminal(self, [BUILD_DIR / "bin/rocetop", "--read", file, "--speed", 100])
        terminal.wait_for("END")
        terminal.press("5")
        terminal.wait_for("late: 198.18.0.3", "Addresses")

    def test_the_hosts_own_captures_show_it_whatever_their_clocks(self):
        for late_us, expected in (0, []), (30_000, ["198.18.0.3"]):
            read = [word for host, seen in enumerate(ring(late_us)) for word in (
                "--read", write_timed_pcap(self.directory / f"node{host}.pcap", seen,
                                           host * 1_700_000))]
            answer = query(*read, "diagnose")
            self.assertEqual([each["figures"]["host"] for each in answer["findings"]], expected)
            self.assertEqual(answer["blind_spots"], [])
        alone = query(*read[2:4], "diagnose")
        self.assertEqual(alone["findings"], [])
        self.assertEqual([spot["kind"] for spot in alone["blind_spots"]], ["job-steps"])


class Histories(SandboxCase):
    def record(self, host, seen, rtt_us):
        """Return the history of a daemon on that host, which has seen these frames.

        The round trips that it measures are only the pace of this loop, so they are replaced.
        """
        self.attach()
        for _, data in seen:
            self.wire.incoming(data)
        self.wait_until_received(len(seen))
        rocectl("shutdown")
        own, copy = self.box.state_dir / "history/history.db", self.box.directory / host
        copy.mkdir()
        with (closing(sqlite3.connect(own)) as history,
              closing(sqlite3.connect(copy / "history.db")) as backup):
            history.backup(backup)
            backup.execute("UPDATE window_log SET host = ?", [host])
            backup.execute("UPDATE session_records SET s2d_rtt_us_min = ?1, s2d_rtt_us_mean = ?1, "
                           "s2d_rtt_us_max = ?1 WHERE s2d_rtt_us_samples > 0", [rtt_us])
            backup.commit()
        for file in own.parent.iterdir():
            file.unlink()
        return copy / "history.db"

    def test_two_hosts_histories_name_the_stretch_by_their_counters(self):
        trace = lossy_trace(2, 2)
        # Medians that are one bucket apart must not outweigh the resends.
        near = self.record("near", trace.seen[0], rtt_us=5.3)
        far = self.record("far", trace.seen[2], rtt_us=6.3)
        [session] = query("--read", far, "--read", near, "cache")["sessions"]
        self.assert_fields(session, src_ip=CLIENT, dst_ip=SERVER, observers=["near", "far"])
        self.assertEqual(losses("--read", far, "--read", near), [("near", "far", 2)])
        twice = query("--read", f"near={near}", "--read", f"near={near.parent}/./history.db",
                      "cache")
        self.assertEqual([each["s2d"]["packets"] for each in twice["sessions"]],
                         [session["s2d"]["packets"]])
        self.assert_refused("--read", f"a={near}", "--read", f"a={far}", "cache",
                            saying="different hosts", status=2)
