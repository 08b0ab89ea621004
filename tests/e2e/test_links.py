"""Links and SQL, from captures and from roced."""

import ipaddress
import struct
from collections import Counter

from harness import Case, SandboxCase
from roce import CLIENT, SERVER, Connection, frame, write_pcap
from sandbox import NIC, PEER, SOURCE_DIR, query, rocectl, run, wait_for

CAPTURES = SOURCE_DIR / "tests/captures"

IBM_COLUMNS = dict(pair.split(":") for pair in """
    ADDRESS_SPACE_TYPE:ADDR_TYPE SOURCE_ADDRESS:SRC_ADDR TARGET_ADDRESS:TGT_ADDR LINK_STATE:STATE
    LINE_DESCRIPTION:LINE_DES VIRTUAL_LAN_ID:LAN_ID RDMA_TYPE:RDMA_TYPE VPN_NAME:VPN_NAME
    ACTIVE_CONNECTIONS:ACT_CONN PASSIVE_CONNECTIONS:PASS_CONN LINK_FAILURES:FAIL_COUNT
    OUTBOUND_RDMA_COUNT:OUT_COUNT OUTBOUND_RDMA_BYTES:OUT_BYTES OUTBOUND_RDMA_USER_COUNT:OUT_USERC
    OUTBOUND_RDMA_USER_BYTES:OUT_USERB OUTBOUND_MESSAGES:OUT_MSG INBOUND_RDMA_COUNT:IN_COUNT
    INBOUND_RDMA_BYTES:IN_BYTES INBOUND_RDMA_USER_COUNT:IN_USERC INBOUND_RDMA_USER_BYTES:IN_USERB
    INBOUND_MESSAGES:IN_MSG ACK_RESPONSE_NOT_RECEIVED:ACK_NOTRCV DROPPED_PACKETS:DROP_PKT
    OUT_OF_SEQUENCE_PACKETS:OUTSEQ_PKT DUPLICATE_PACKETS:DUP_PKT SEQUENCE_ERROR_PACKETS:SEQERR_PKT
    RNR_NAK_PACKETS_RECEIVED:RNR_RCV RNR_NAK_PACKETS_SENT:RNR_SENT""".split())


def rows(capture, *command):
    return query("--read", CAPTURES / f"{capture}.pcap", *command)["rows"]


def soft_roce_counters(capture, device):
    for line in (CAPTURES / "kernel-counters.txt").read_text().splitlines():
        if line.startswith(f"{capture} {device} "):
            pairs = (word.split("=") for word in line.split()[2:])
            return Counter({name: int(value) for name, value in pairs})
    raise AssertionError(f"no counters for {capture}")


def esp(source, destination, sequence):
    """Return a frame with 100 bytes of ESP."""
    body = struct.pack("!II", 0x1000, sequence) + bytes(92)
    addresses = ipaddress.ip_address(source).packed + ipaddress.ip_address(destination).packed
    if ":" in source:
        header = struct.pack("!HIHBB", 0x86dd, 6 << 28, len(body), 50, 64)
    else:
        header = struct.pack("!HBBHHHBBH", 0x0800, 0x45, 0, 20 + len(body), 0, 0, 64, 50, 0)
    return bytes.fromhex("00005e005302" "00005e005301") + header + addresses + body


class FromCaptures(Case):
    def link(self, capture, end):
        """The machine that runs the test may have either address, so name the local one."""
        [session] = query("--read", CAPTURES / f"{capture}.pcap", "cache")["sessions"]
        [link] = rows(capture, "links", "--local", session[end])
        return link

    def test_ibms_query_runs_as_typed_and_takes_short_names(self):
        [link] = rows("cm-rping", "sql",
                      "SELECT * FROM QSYS2.RDMA_LINK_INFO ORDER BY OUTBOUND_RDMA_BYTES DESC;")
        self.assertEqual(list(link), list(IBM_COLUMNS))
        for table in "QSYS2.RDMA_LINK_INFO", "links":
            short = ", ".join(IBM_COLUMNS.values())
            [same] = rows("cm-rping", "sql", f"SELECT {short} FROM {table}")
            self.assertEqual(list(same.values()), list(link.values()))

    def test_a_read_is_outbound_for_the_side_that_asks(self):
        [flows] = rows("read", "sql", "SELECT sum(read_bytes) AS bytes, sum(messages) AS reads "
                                      "FROM flows")
        self.assertGreater(flows["bytes"], 0)
        self.assert_fields(self.link("read", "src_ip"), OUTBOUND_RDMA_BYTES=flows["bytes"],
                           OUTBOUND_RDMA_COUNT=flows["reads"], INBOUND_RDMA_BYTES=0,
                           OUTBOUND_RDMA_USER_BYTES=None, ACTIVE_CONNECTIONS=1, LINK_STATE="UP")
        self.assert_fields(self.link("read", "dst_ip"), INBOUND_RDMA_BYTES=flows["bytes"],
                           OUTBOUND_RDMA_BYTES=0, ACTIVE_CONNECTIONS=0, PASSIVE_CONNECTIONS=1)

    def test_errors_agree_with_soft_roce(self):
        for capture, column, counter in (
                ("loss-write-at-receiver", "OUT_OF_SEQUENCE_PACKETS", "out_of_seq_request"),
                ("lost-acks", "DUPLICATE_PACKETS", "duplicate_request"),
                ("rnr", "RNR_NAK_PACKETS_SENT", "send_rnr_err"),
                ("rnr", "DROPPED_PACKETS", "send_rnr_err")):
            with self.subTest(column):
                self.assertEqual(self.link(capture, "dst_ip")[column],
                                 soft_roce_counters(capture, "rxb")[counter])
        self.assertEqual(self.link("lost-acks", "src_ip")["ACK_RESPONSE_NOT_RECEIVED"],
                         soft_roce_counters("lost-acks", "rxa")["completer_retry_err"])

    def test_a_fatal_nak_takes_the_link_down(self):
        self.assert_fields(rows("access-error", "links")[0], LINK_STATE="DOWN", LINK_FAILURES=1)

    def test_flows_run_from_their_sender(self):
        [row] = rows("write", "sql", "SELECT f.src_qp = s.dst_qp AND f.packets = s.d2s_packets AS "
                     "ok FROM flows f JOIN sessions s ON s.id = session_id WHERE direction = 'd2s'")
        self.assertEqual(row, {"ok": 1})

    def test_findings_are_a_table(self):
        self.assertIn({"kind": "remote-error"},
                      rows("access-error", "sql", "SELECT kind FROM findings"))

    def test_a_bad_query_gets_sqlites_message(self):
        self.assert_refused("sql", "SELECT nothing_like FROM links", status=2,
                            saying="no such column: nothing_like")


class Live(SandboxCase):
    def link(self):
        [link] = query("links")["rows"]
        return link

    def test_counts_outlive_sessions_and_follow_the_carrier(self):
        run("ip", "address", "add", f"{SERVER}/32", "dev", NIC)
        self.box.write_config("inactive-timeout = 5\n")
        self.attach()
        self.wire.exchange(Connection(), writes=3)
        wait_for(lambda: query("statistics")["aged"], "the session has aged")
        self.wire.exchange(Connection(client_qp=30, server_qp=31), writes=2)
        self.wait_until_received()
        self.assert_fields(self.link(), SOURCE_ADDRESS=SERVER, LINE_DESCRIPTION=NIC,
                           PASSIVE_CONNECTIONS=2, INBOUND_RDMA_COUNT=5, INBOUND_RDMA_BYTES=320,
                           LINK_STATE="UP", LINK_FAILURES=0)

        for peer, state in ("down", "DOWN"), ("up", "UP"):
            run("ip", "link", "set", PEER, peer)
            wait_for(lambda: self.link()["LINK_STATE"] == state, f"the link is {state}")
            self.assert_fields(self.link(), LINK_FAILURES=1, INBOUND_RDMA_COUNT=5)

    def test_named_peers_are_encrypted_on_every_hook_and_in_captures(self):
        rocectl("config", "set", "encrypted-peers",
                f"Storage={CLIENT},{SERVER} 2001:db8::/64,2001:db8::/64")
        out = [esp(CLIENT, SERVER, 1), esp("2001:db8::1", "2001:db8::2", 1)]
        # Ciphertext that looks like every opcode, and like management and broken packets.
        back = [frame(SERVER, CLIENT, opcode, opcode % 5, opcode) for opcode in range(256)]
        plain = Connection(client="192.0.2.9").write()
        ignored = esp("192.0.2.9", SERVER, 1)

        def check(times, *source):
            links = {link["SOURCE_ADDRESS"]: link for link in query(*source, "links")["rows"]}
            self.assertEqual(len(links), 3)
            self.assert_fields(links[CLIENT], RDMA_TYPE="ENCRYPTED ROCE V2", VPN_NAME="Storage",
                               OUTBOUND_PACKETS=times, OUTBOUND_BYTES=120 * times,
                               INBOUND_PACKETS=256 * times, INBOUND_BYTES=256 * 44 * times,
                               INBOUND_RDMA_COUNT=None, ACTIVE_CONNECTIONS=None, LINK_STATE="UP")
            self.assert_fields(links["2001:db8::1"], ADDRESS_SPACE_TYPE="IPV6", VPN_NAME=None,
                               OUTBOUND_BYTES=140 * times)
            self.assert_fields(links["192.0.2.9"], RDMA_TYPE="ROCE V2", OUTBOUND_PACKETS=times)
            [session] = query(*source, "cache", "--source", CLIENT)["sessions"]
            self.assert_fields(session, protocol="rocev2-ipsec", service=None, dst_qp=None)
            self.assert_fields(session["d2s"], packets=256 * times, messages=None, cnps=None)

        capture = write_pcap(self.box.directory / "esp.pcap", [*out, *back, plain, ignored])
        check(1, "--read", capture)
        for times, hook in enumerate(("xdp", "tc"), start=1):
            self.attach("--hook", hook)
            self.wire.outgoing(*out, plain, ignored)
            self.wire.incoming(*back)
            self.wait_until_received(self.wire.sent - times)
            check(times)
            rocectl("detach", "--all")

    def test_naming_peers_ends_their_plain_sessions(self):
        self.attach()
        self.wire.exchange(Connection())
        self.wait_until_received()
        rocectl("config", "set", "encrypted-peers", f"{CLIENT},{SERVER}")
        self.assertEqual(query("cache")["sessions"], [])
        self.assert_refused("config", "set", "encrypted-peers", CLIENT, status=2,
                            saying="encrypted-peers must be")
