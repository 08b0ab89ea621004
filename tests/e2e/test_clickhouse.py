"""The ClickHouse sink, against the real server."""

import base64
import http.client
import http.server
import json
import os
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from unittest import mock

from clickhouse import PASSWORD, SHIPPED, USER, ClickHouse, sink_named
from harness import SandboxCase
from roce import SEQUENCE_NAK, Connection, Wire
from sandbox import ROCECTL, ROCED, TIMEOUT_S, in_network_of, query, rocectl, run, wait_for
from traffic import connections


class Quiet(http.server.BaseHTTPRequestHandler):
    def log_message(self, *words):
        pass


@contextmanager
def serving(handler):
    with http.server.HTTPServer(("127.0.0.1", 8124), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.05])
        thread.start()
        try:
            yield "http://127.0.0.1:8124"
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def losing_an_answer(lost):
    """Pass requests from port 8124 on to the server, but not the answer to the first rows."""
    class Relay(Quiet):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            with closing(http.client.HTTPConnection("127.0.0.1", 8123, TIMEOUT_S)) as server:
                server.request("POST", self.path, body, dict(self.headers))
                answer = server.getresponse()
                text = answer.read()
            if len(body) > 500 and not lost:
                lost.append(answer.status)
                return
            self.send_response(answer.status)
            self.end_headers()
            self.wfile.write(text)

    with serving(Relay) as url:
        yield url


class OneServer(SandboxCase):
    def ship_to(self, url, settings=""):
        self.record_to_file(f'clickhouse-url = "{url}"\nclickhouse-interval = 1\n'
                            f"report-interval = 500\ninactive-timeout = 500\n{settings}")
        self.attach()

    def report(self, group):
        for connection in group:
            self.wire.exchange(connection)
        self.wait_until_received()
        rocectl("detach", "--all")
        self.attach()

    def wait_until_shipped(self, server):
        wait_for(lambda: server.totals()[0] >= self.wire.sent, "the server has every packet")
        wait_for(lambda: (sink := sink_named("clickhouse"))["state"] == "ok"
                 and not sink["pending"], "nothing is pending")
        self.assertEqual(server.totals()[0], self.wire.sent)

    def test_nothing_is_lost_or_doubled(self):
        server = self.enterContext(ClickHouse())
        lost = []
        self.ship_to(self.enterContext(losing_an_answer(lost)))
        self.wait_for_warning("has no table rocetop.session_records; load")
        server.load("schema.sql")
        server.run("SYSTEM STOP MERGES")  # which would hide a repeat
        group = connections(50)
        self.report(group)
        self.wait_until_shipped(server)
        self.assertEqual(lost, [200])
        self.assert_fields(sink_named("clickhouse"), written=50, dropped=0)

        rocectl("config", "set", "clickhouse-url", server.url)
        server.kill()
        self.report(group)
        self.wait_for_warning("cannot reach http://127.0.0.1:8123")
        self.box.stop_daemon()
        self.attach()
        self.report(group)
        server.start()
        server.run("SYSTEM STOP MERGES")
        self.wait_until_shipped(server)

        self.wire.exchange(group[0])
        records = self.assert_all_recorded()
        rows = server.rows("SELECT * FROM session_records ORDER BY entry")
        self.assertEqual([(row["sequence"], row["src_ip"], row["s2d_bytes"], row["vlan"],
                           row["s2d_rtt_us_max"]) for row in rows],
                         [(each["sequence"], each["src_ip"], each["s2d"]["bytes"], None,
                           mock.ANY if each["s2d"]["rtt_us"] else None) for each in records])

    def test_the_schemas_have_every_table_and_take_every_kind_of_row(self):
        server = self.enterContext(ClickHouse())
        server.load("schema.sql", "cluster.sql")
        self.attach()
        rocectl("shutdown")
        kept = query("sql", "SELECT t.name AS table_name, c.name FROM sqlite_temp_schema AS t, "
                     "pragma_table_info(t.name) AS c WHERE t.name LIKE '%_records'")["rows"]
        for database in "rocetop", "rocetop_cluster":
            self.assertCountEqual(server.rows("SELECT table AS table_name, name FROM system.columns"
                                              f" WHERE database = '{database}'"), kept)

        command = "a\t'b\\N\n\u00e9"
        file = self.box.state_dir / "history/history.db"
        with closing(sqlite3.connect(file, isolation_level=None)) as history:
            for table, column, value in (("ecn", "level", -2), ("port", "gigabits_per_s", 2.5),
                                         ("qp_error", "command", command)):
                history.execute(f"INSERT INTO {table}_records (host, run, time, {column}) "
                                "VALUES (?, 1, unixepoch() * 1000000, ?)", (command, value))
        self.ship_to(server.url)
        wait_for(lambda: sink_named("clickhouse")["written"] == 3, "they are sent")
        self.assertEqual(server.rows("SELECT level FROM ecn_records"), [{"level": -2}])
        self.assertEqual(server.rows("SELECT gigabits_per_s AS n FROM port_records"), [{"n": 2.5}])
        self.assertEqual(server.rows("SELECT host, command FROM qp_error_records"),
                         [{"host": command, "command": command}])

    def test_a_host_that_was_renamed_within_a_run_sends_nothing_twice(self):
        server = self.enterContext(ClickHouse())
        server.load("schema.sql")
        server.run("SYSTEM STOP MERGES")
        self.attach()
        for names in ["localhost", "node7"], ["node7"]:
            rocectl("shutdown")
            file = self.box.state_dir / "history/history.db"
            with closing(sqlite3.connect(file, isolation_level=None)) as history:
                history.executemany("INSERT INTO ecn_records (host, run, time) "
                                    "VALUES (?, 1, unixepoch() * 1000000)", zip(names))
            self.ship_to(server.url)
            wait_for(lambda: sink_named("clickhouse")["written"] >= len(names), "they are sent")
        rows = server.rows("SELECT host FROM ecn_records ORDER BY entry")
        self.assertEqual([row["host"] for row in rows], ["localhost", "node7", "node7"])

    def test_what_the_history_trims_first_is_counted(self):
        self.ship_to("http://127.0.0.1:8123", 'history-age = "5s"\n')
        self.wait_for_warning("cannot reach")
        self.report(connections(7))
        wait_for(lambda: sink_named("clickhouse")["dropped"] >= 7, "they are dropped")
        self.assert_fields(sink_named("clickhouse"), state="failing", written=0, dropped=7)
        self.assert_refused("config", "set", "history", "off", saying="history must be on")

    def test_queries_know_iwarp_and_pass_over_estimates_and_mirrors(self):
        server = self.enterContext(ClickHouse())
        server.load("schema.sql")
        server.run("""INSERT INTO rocetop.session_records (
                host, entry, time, protocol, estimated_by, src_ip, dst_ip, dst_qp, s2d_packets,
                s2d_retransmitted_packets, s2d_late_packets, d2s_naks_by_code_sequence,
                s2d_interface_out, s2d_interface_in, d2s_interface_in) VALUES
            ('a', 1, now(), 'iwarp', NULL, 'A', 'C', NULL, 10, 5, 0, NULL, 'x', NULL, 'x'),
            ('a', 2, now(), 'rocev2', NULL, 'A', 'B', 9, 100, 2, 0, 1, 'x', NULL, 'x'),
            ('a', 3, now(), 'rocev2', 'sflow', 'A', 'B', 9, 1000, NULL, NULL, 0, NULL, NULL, NULL),
            ('b', 1, now(), 'rocev2', NULL, 'A', 'B', 9, 99, 1, 1, 1, NULL, 'x', NULL),
            ('tap', 1, now(), 'rocev2', NULL, 'A', 'B', 9, 100, 2, 0, 1, NULL, 'x', 'x')""")
        self.assertEqual([(row["receiver"], row["packets"], row["resent"])
                          for row in server.rows((SHIPPED / "lossy_pairs.sql").read_text())],
                         [("C", 10, 5), ("B", 100, 2)])
        [flow] = server.rows((SHIPPED / "loss_side.sql").read_text())
        self.assert_fields(flow, receiver_host="b", packets_sent=100, packets_arrived=99)

    def test_a_proxy_that_repeats_the_request_shows_no_secret(self):
        class Echo(Quiet):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                self.send_response(502)
                self.end_headers()
                self.wfile.write(repr(self.headers.items()).encode())

        credentials = self.box.directory / "credentials"
        credentials.write_text(f"{USER}:{PASSWORD}\n")
        credentials.chmod(0o600)
        self.ship_to(self.enterContext(serving(Echo)),
                     f'clickhouse-credentials-file = "{credentials}"\n')
        self.wait_for_warning("answered 502")
        self.assertNotIn(base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()[:12],
                         json.dumps(query("status")) + self.box.log.read_text())

    def test_the_median_round_trip_comes_from_the_summed_buckets(self):
        server = self.enterContext(ClickHouse())
        server.load("schema.sql")
        server.run("""INSERT INTO rocetop.session_records (
                host, entry, time, src_ip, dst_ip, s2d_rtt_us_samples, s2d_rtt_us_p50,
                s2d_rtt_buckets) VALUES
            ('a', 1, now(), 'A', 'B', 100, 1000, '2:49 42:51'),
            ('a', 2, now(), 'A', 'B', 10, 1, '2:10'),
            ('old', 1, now(), 'A', 'C', 10, 77, NULL)""")
        self.assertEqual([(row["responder"], row["rtt_us"])
                          for row in server.rows((SHIPPED / "slow_hosts.sql").read_text())],
                         [("C", 77), ("B", 1.1)])

    def test_https_and_credentials(self):
        key, certificate, credentials = (self.box.directory / name
                                         for name in ("key.pem", "certificate.pem", "credentials"))
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
            "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
        server = self.enterContext(ClickHouse(more_config=f"""<https_port>8443</https_port>
            <openSSL><server><certificateFile>{certificate}</certificateFile>
            <privateKeyFile>{key}</privateKeyFile><verificationMode>none</verificationMode>
            </server></openSSL>"""))
        server.load("schema.sql")
        credentials.write_text(f"{USER}:wrong-{PASSWORD}\n")
        credentials.chmod(0o644)
        shown = []

        def expect(warning):
            self.wait_for_warning(warning)
            shown.append(rocectl("status").stdout)

        self.ship_to("https://127.0.0.1:8443", f'clickhouse-credentials-file = "{credentials}"\n')
        expect("anyone can read .*credentials")
        credentials.chmod(0o600)
        expect("cannot reach .*certificate")
        # Once a file is named, the system's own certificates count for nothing.
        other = self.box.directory / "other.pem"
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=other",
            "-keyout", os.devnull, "-out", other)
        run("mount", "-t", "tmpfs", "tmpfs", "/etc/ssl/certs")
        run("cp", certificate, "/etc/ssl/certs")
        run("openssl", "rehash", "/etc/ssl/certs")
        rocectl("config", "set", "clickhouse-ca-file", other)
        expect("cannot reach .*self-signed certificate")
        rocectl("config", "set", "clickhouse-ca-file", certificate)
        expect("Wrong password")
        credentials.write_text(f"{USER}:{PASSWORD}\n")
        self.report(connections(3))
        self.wait_until_shipped(server)

        for setting in (("clickhouse-url", f"https://{USER}:{PASSWORD}@127.0.0.1"),
                        ("clickhouse-url", f"https://127.0.0.1/?password={PASSWORD}"),
                        ("clickhouse-credentials-file", f"{USER}:{PASSWORD}")):
            shown.append(rocectl("config", "set", *setting, status=2).stderr)
        shown += rocectl("config", "show").stdout, self.box.config_file.read_text()
        for quote in '"', "":
            self.box.write_config(f"clickhouse-url = {quote}https://{USER}:{PASSWORD}@x{quote}\n")
            os.kill(self.box.daemon_pid(), signal.SIGHUP)
            expect("takes no user" if quote else "not valid TOML")
        self.assertNotRegex("".join(shown) + self.box.log.read_text(), f"s3cr3t|{USER}")


class Host:
    """A roced in namespaces of its own, with an RDMA wire and a way to the sandbox's servers."""

    def __init__(self, case, number, url):
        self.name, self.ip = f"node-{number}", f"192.0.2.{number}"
        self._directory = case.box.directory / self.name
        self._directory.mkdir()
        (self._directory / "rocetop.toml").write_text(
            f'clickhouse-url = "{url}"\nclickhouse-database = "rocetop_cluster"\n'
            "clickhouse-interval = 1\nreport-interval = 500\ninactive-timeout = 500\n"
            "max-flows = 1024\n")
        self._env = ["env", f"ROCETOP_CONFIG_DIR={self._directory}",
                     f"ROCETOP_RUN_DIR={self._directory}/run",
                     f"ROCETOP_STATE_DIR={self._directory}/state",
                     f"ROCETOP_PIN_DIR={case.box.pin_dir}-{number}"]
        self._daemon = subprocess.Popen(
            [*self._env, "unshare", "--net", "--uts", "sh", "-c",
             f'echo {self.name} >/proc/sys/kernel/hostname && exec "$0"', ROCED],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        case.addCleanup(self._daemon.wait)
        case.addCleanup(self._daemon.kill)
        wait_for((self._directory / "run/roced.sock").exists, f"{self.name} listens")

        for outer, inner in (f"port{number}", "rdma0"), (f"office{number}", "office0"):
            run("ip", "link", "add", outer, "up", "type", "veth", "peer", "name", inner, "netns",
                self._daemon.pid)
        run("ip", "address", "add", f"198.51.100.{4 * number + 1}/30", "dev", f"office{number}")
        self._network = case.enterContext(closing(Wire("", f"port{number}")))
        with in_network_of(self._daemon.pid):
            self._own = case.enterContext(closing(Wire("rdma0", "")))
            run("ip", "-batch", "-", stdin="link set rdma0 up\nlink set office0 up\n"
                f"address add 198.51.100.{4 * number + 2}/30 dev office0\n"
                f"route add 203.0.113.0/24 via 198.51.100.{4 * number + 1}\n")
            wait_for(lambda: "state UP" in run("ip", "link", "show", "rdma0").stdout, "it is up")
        wait_for(lambda: "state UP" in run("ip", "link", "show", f"port{number}").stdout,
                 "it is up")
        self.send, self.receive = self._own.outgoing, self._network.incoming
        self.rocectl("attach", "rdma0")

    @property
    def packets(self):
        return self._own.sent + self._network.sent

    def rocectl(self, *arguments):
        with in_network_of(self._daemon.pid):
            return json.loads(run(*self._env, ROCECTL, *arguments, "--format=json").stdout or "{}")

    def report(self):
        wait_for(lambda: self.rocectl("statistics")["received_packets"] >= self.packets, "all came")
        self.rocectl("detach", "--all")
        self.rocectl("attach", "rdma0")

    def sink(self):
        return sink_named("clickhouse", self.rocectl("status"))


class Talk:
    """One connection between two hosts. The test is the network, and the hosts' adapters."""

    def __init__(self, client, server, qp):
        self.client, self.server = client, server
        self.connection = Connection(client.ip, server.ip, qp, qp + 1, psn=qp * 10_000)

    def _there(self, frame):
        self.client.send(frame)
        self.server.receive(frame)

    def _back(self, frame):
        self.server.send(frame)
        self.client.receive(frame)

    def exchange(self, writes=1, thinking_s=0):
        for _ in range(writes):
            self._there(self.connection.write())
            time.sleep(thinking_s)
            self._back(self.connection.ack())

    def lose_a_request(self, *seen_by):
        lost = self.connection.write()
        nak = self.connection.ack(SEQUENCE_NAK)
        for observe in seen_by:
            observe(lost)
        following = self.connection.write()
        self._there(following)
        self._back(nak)
        self._there(lost)
        self._there(following)
        self._back(self.connection.ack())

    def lose_an_answer(self):
        request = self.connection.write()
        self._there(request)
        self.server.send(self.connection.ack())
        time.sleep(0.02)
        self._there(request)
        self._back(self.connection.ack())


class Cluster(SandboxCase):
    def test_three_hosts_and_two_shards_of_which_one_stops(self):
        addresses = "203.0.113.1", "203.0.113.2"
        for address in addresses:
            run("ip", "address", "add", address, "dev", "lo")
        steady, shaky = shards = [self.enterContext(ClickHouse(ip, addresses)) for ip in addresses]
        for shard in shards:
            shard.load("schema.sql", "cluster.sql")
            shard.run("SYSTEM STOP MERGES")
        one, two, slow = hosts = [Host(self, number, steady.url) for number in (1, 2, 3)]
        talks = [Talk(*ends, qp=10 * number) for number, ends in enumerate(
            [(one, two)] * 4 + [(two, one), (slow, one), (one, slow), (two, slow)], 1)]

        def talk():
            for each in talks:
                each.exchange(*(2, 0.1) if each.server is slow else (20,))
            for host in hosts:
                host.report()

        def is_shipped(host, server=steady, database="rocetop_cluster"):
            return server.totals(database, f"host = '{host.name}'")[0] >= host.packets

        talk()
        wait_for(lambda: all(map(is_shipped, hosts)), "the cluster has all")
        cut_off = [host for host in hosts if is_shipped(host, shaky, "rocetop")]
        self.assertIn(len(cut_off), (1, 2))

        shaky.kill()
        talks[0].lose_a_request()
        talks[1].lose_a_request(one.send)
        talks[2].lose_a_request(one.send, two.receive)
        talks[3].lose_an_answer()
        talk()
        for host in cut_off:
            wait_for(lambda: (sink := host.sink())["state"] == "failing" and sink["pending"],
                     f"{host.name} holds its records back")
        shaky.start()
        shaky.run("SYSTEM STOP MERGES")
        talk()
        wait_for(lambda: all(map(is_shipped, hosts)), "the cluster has all again")
        for host in hosts:
            wait_for(lambda: not host.sink()["pending"], "nothing is pending")
            self.assert_fields(host.sink(), dropped=0)
            self.assertEqual(shaky.totals("rocetop_cluster", f"host = '{host.name}'")[0],
                             host.packets)

        def answer(name):
            return steady.rows((SHIPPED / name).read_text(), "rocetop_cluster")

        [pair] = answer("lossy_pairs.sql")
        self.assert_fields(pair, sender=one.ip, receiver=two.ip, sequence_naks=3, timeouts=1,
                           resent=7, observers=2)
        slowest, *others = answer("slow_hosts.sql")
        self.assert_fields(slowest, responder=slow.ip, requesters=2)
        self.assertGreater(slowest["nearest_rtt_us"], 90_000)
        self.assertEqual(len(others), 2)
        sides = {row["receiver_qp"]: (row["lost"], row["sender_host"], row["receiver_host"])
                 for row in answer("loss_side.sql")}
        self.assertEqual(sides,
                         {qp: (place, one.name, two.name) for qp, place in (
                             (11, "in the sender"), (21, "in the network"), (31, "in the receiver"),
                             (41, "in the network, on the way back"))})
        self.assertTrue(steady.rows("SELECT 1 FROM finding_records WHERE kind = 'packet-loss'",
                                    "rocetop_cluster"))

        self.box.write_config(f'clickhouse-url = "{steady.url}"\n'
                              'clickhouse-database = "rocetop_cluster"\n')
        sessions = query("--fleet", "cache")["sessions"]
        self.assertEqual(len(sessions), len(talks))
        [session] = [session for session in sessions if session["dst_qp"] == 21]
        self.assertEqual(session["observers"], [one.name, two.name])
        self.assert_fields(session["s2d"], messages=62, packets=64)
        stretches = {finding["receiver_qp"]: (figures["from_observer"], figures["to_observer"])
                     for finding in query("--fleet", "diagnose")["findings"]
                     for figures in [finding["figures"]]
                     if finding["kind"] == "packet-loss" and "to_observer" in figures}
        self.assertEqual(stretches, {11: (None, one.name), 21: (one.name, two.name),
                                     31: (two.name, None)})
        self.assertEqual(len(query("--fleet", "--host", slow.name, "links")["rows"]), 2)
