"""One run of traffic, and every sink at once against the real program."""

from clickhouse import ClickHouse
from collectors import LOOPBACK, Nfcapd, Prometheus
from harness import SandboxCase
from iwarp import PORT, WRITE, Conversation, tagged
from roce import CNP, SEQUENCE_NAK, Connection, frame
from sandbox import query, rocectl, wait_for
from test_mirrors import in_vxlan
from traffic import connections

ETHERNET_BYTES, TAG_BYTES = 14, 4


def sums(rows):
    ways = [row[way] for row in rows for way in ("s2d", "d2s") if row[way]]
    return sum(way["packets"] for way in ways), sum(way["bytes"] for way in ways)


class AllSinks(SandboxCase):
    def setUp(self):
        super().setUp()
        self.bytes = 0
        self.group = [*connections(40), Connection("2001:db8::1", "2001:db8::2"),
                      Connection(vlan=7, psn=5_000_000)]
        self.tunnelled = Connection(client_qp=90, server_qp=91, psn=9_000_000)
        self.talk = Conversation()
        del self.talk.frames[:3]  # a connection is iWARP only from its MPA Request on

    def send(self, way, data, vlan=None, vni=None):
        self.bytes += len(data) - ETHERNET_BYTES - (TAG_BYTES if vlan else 0)
        way(in_vxlan(data, vni) if vni else data)

    def send_a_round(self):
        out, back = self.wire.outgoing, self.wire.incoming
        for size, each in enumerate(self.group, 1000):
            request = each.write(size, ce=True)
            self.send(out, request, each.vlan)
            self.send(back, each.ack(SEQUENCE_NAK), each.vlan)
            self.send(out, request, each.vlan)
            self.send(back, each.ack(), each.vlan)
            self.send(back, frame(each.server, each.client, CNP, each.client_qp, 0,
                                  headers=bytes(16), vlan=each.vlan), each.vlan)
        self.send(back, self.tunnelled.write(), vni=7)
        self.talk.send(0, tagged(WRITE, bytes(3000)))
        self.talk.segment(1, b"")
        for data in self.talk.frames:
            self.send(back, data)
        self.talk.frames.clear()
        self.wait_until_received()

    def test_each_has_the_packets_and_bytes_that_were_sent(self):
        metrics = f"{LOOPBACK}:9464"
        prometheus = self.enterContext(Prometheus(metrics))
        nfcapd = self.enterContext(Nfcapd())
        clickhouse = self.enterContext(ClickHouse())
        clickhouse.load("schema.sql")
        clickhouse.run("SYSTEM STOP MERGES")  # which would hide a repeat
        self.record_to_file(f'metrics-listen = "{metrics}"\nipfix-collector = "{nfcapd.address}"\n'
                            f'clickhouse-url = "{clickhouse.url}"\nclickhouse-interval = 1\n'
                            f'iwarp-ports = "{PORT}"\ninactive-timeout = 500\n')
        for _ in range(3):
            self.attach()
            self.send_a_round()
            rocectl("detach", "--all")  # which ends the interval
        sent = self.wire.sent, self.bytes

        def has_reached(totals):
            return (totals[0] or 0) >= self.wire.sent and totals

        found = {"prometheus": wait_for(lambda: has_reached(prometheus.totals()), "it is scraped")}
        wait_for(lambda: has_reached(clickhouse.totals()), "ClickHouse has it")
        self.assertEqual([sink["dropped"] for sink in query("status")["sinks"]], [0] * 5)
        found |= {"json-lines": sums(self.assert_all_recorded()),
                  "history": sums(query("cache", "--since", "1h")["sessions"]),
                  "nfcapd": nfcapd.totals(),
                  "clickhouse": clickhouse.totals()}
        self.assertEqual(found, dict.fromkeys(found, sent))
