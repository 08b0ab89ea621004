"""rocectl decode, against tshark."""

import itertools
import os
import shutil
import tempfile
import unittest
from pathlib import Path

import iwarp
from harness import Case
from iwarp import Conversation, tagged, terminate, untagged
from roce import CLIENT, SERVER, frame, write_pcap
from sandbox import SOURCE_DIR, query, rocectl, run

needs_tshark = unittest.skipUnless(shutil.which("tshark"), "needs tshark")
PUBLIC_CAPTURES = Path(os.environ.get("ROCETOP_PUBLIC_CAPTURES", ""))
needs_public_captures = unittest.skipUnless(
    PUBLIC_CAPTURES.name, "ROCETOP_PUBLIC_CAPTURES does not name the public captures")

TAGGED_HEADER, UNTAGGED_HEADER = tagged(iwarp.WRITE, b""), untagged(iwarp.SEND, b"")
READ_HEADER = iwarp.read_request(64)[18:]


def fields(prefix=""):
    return [field["name"] for field in query("decode", "--list")["fields"]
            if field["name"].startswith(prefix)]


def options(names):
    return [word for name in names for word in ("-e", name)]


def table(text, names):
    return [{name: value for name, value in zip(names, line.split("\t"), strict=True) if value}
            for line in text.splitlines()]


def decode(capture, names):
    return table(rocectl("--read", capture, "decode", *options(names)).stdout, names)


def every_operation(conversation):
    for msn, opcode in enumerate(range(iwarp.SEND, iwarp.TERMINATE), 1):
        conversation.send(0, untagged(opcode, bytes(msn), msn, stag=0x80000001 * (msn % 2 == 0)))
    for opcode in (iwarp.IMMEDIATE, iwarp.IMMEDIATE_SE):
        conversation.send(0, untagged(opcode, b"8 bytes!", opcode))
    conversation.send(0, tagged(iwarp.WRITE, bytes(1001), last=False))
    conversation.send(0, iwarp.read_request(64))
    conversation.send(1, tagged(iwarp.READ_RESPONSE, bytes(64)))
    for code in (0, 2):
        conversation.send(0, iwarp.atomic_request(code, 0xffffff00 + code))
        conversation.send(1, iwarp.atomic_response(0xffffff00 + code))
    for cause in ((0, 0, 0), (0, 1, 2, TAGGED_HEADER), (0, 2, 6, UNTAGGED_HEADER, READ_HEADER),
                  (1, 0, 0), (1, 1, 1, TAGGED_HEADER), (1, 2, 5, UNTAGGED_HEADER), (2, 0, 2),
                  (5, 6, 7)):
        conversation.send(1, terminate(*cause))
    return conversation.frames


class Decode(Case):
    def setUp(self):
        self.capture = Path(self.enterContext(tempfile.TemporaryDirectory())) / "test.pcap"

    def assert_as_tshark(self, capture, names):
        """Return the names that had a value."""
        theirs = table(run("tshark", "-n", "-r", capture, "-o", "tcp.try_heuristic_first:TRUE",
                           "-T", "fields", *options(names)).stdout, names)
        ours = decode(capture, names)
        self.assertEqual(len(ours), len(theirs))
        for our, their in zip(ours, theirs):
            self.assertEqual(our, their)
        return {name for line in ours for name in line}

    @needs_tshark
    def test_iwarp_agrees_with_tshark(self):
        frames = []
        for number in range(4):
            frames += every_operation(Conversation(crc=number % 2, markers=number > 1,
                                                   client_port=40000 + number))
        cut = Conversation(crc=True, client_port=40010)
        cut.send(0, *(tagged(iwarp.WRITE, bytes(size)) for size in (10, 0, 3000, 21, 700)))
        for layer, kind in itertools.product(range(4), repeat=2):
            cut.send(1, terminate(layer, kind, 1))
        names = ["frame.number", *fields("iwarp")]
        write_pcap(self.capture, frames + cut.frames)
        self.assertEqual(self.assert_as_tshark(self.capture, names), set(names))

    @needs_tshark
    def test_roce_agrees_with_tshark(self):
        captures = [SOURCE_DIR / f"tests/captures/{name}.pcap" for name in (
            "access-error", "atomic", "cm-rping", "ipv6-write", "read", "rnr", "uc-write",
            "ud-pingpong")]
        run("mergecap", "-a", "-F", "pcap", "-w", self.capture, *captures)
        names = ["frame.number", *fields("infiniband")]
        self.assertEqual(set(names) - self.assert_as_tshark(self.capture, names),
                         {"infiniband.aeth.syndrome.reserved_value"})

    @needs_tshark
    @needs_public_captures
    def test_public_iwarp_captures_agree_with_tshark(self):
        captures = sorted(PUBLIC_CAPTURES.glob("iwarp*.pcap"))
        self.assertTrue(captures)
        for capture in captures:
            with self.subTest(capture.name):
                if capture.stem.endswith("read_write_markers"):
                    self.assertIn("lost sync", rocectl("--read", capture, "decode", "-e",
                                                       "frame.number").stderr)
                else:
                    self.assert_as_tshark(capture, ["frame.number", *fields("iwarp")])

    @needs_public_captures
    def test_public_capture_has_its_known_messages(self):
        [session] = query("--read", PUBLIC_CAPTURES / "iwarp_ws_read_write.pcap",
                          "cache")["sessions"]
        there, back = (session[way]["messages_by_operation"] for way in ("s2d", "d2s"))
        self.assertEqual({kind: there[kind] + back[kind] for kind in there},
                         {"send": 3, "write": 20, "read": 20, "atomic": 0})
        self.assertEqual(session["d2s"]["rtt_us"]["samples"], 20)

    def test_reth_lies_where_the_specification_puts_it(self):
        """tshark misplaces RD's, and does not know Flush, Atomic Write or XRC's."""
        before = {0x4a: 12, 0x1c: 4, 0x1d: 0, 0xaa: 4}
        reth = bytes(range(1, 17))
        write_pcap(self.capture, (frame(CLIENT, SERVER, opcode, 20, 0,
                                        headers=bytes(size) + reth + bytes(8))
                                  for opcode, size in before.items()))
        self.assertEqual(decode(self.capture, ["infiniband.reth"]),
                         [{"infiniband.reth": reth.hex()}] * len(before))

    def test_terminated_header_is_as_long_as_its_own_flag_says(self):
        """tshark goes by the error type, which says nothing of a Read Request's header."""
        conversation = Conversation()
        conversation.send(1, terminate(0, 1, 0, UNTAGGED_HEADER, READ_HEADER))
        names = ["iwarp_rdma.term_ddp_h", "iwarp_rdma.term_rdma_h"]
        self.assertEqual(decode(write_pcap(self.capture, conversation.frames), names)[-1],
                         dict(zip(names, (UNTAGGED_HEADER.hex(), READ_HEADER.hex()))))

    def test_lost_sync_is_reported(self):
        conversation = Conversation()
        conversation.segment(0, bytes(range(1, 101)))
        result = rocectl("--read", write_pcap(self.capture, conversation.frames), "decode",
                         "-e", "iwarp_rdma.opcode")
        self.assertEqual(result.stdout, "\n" * 6)
        self.assertIn("lost sync in 1 iWARP flow", result.stderr)

    def test_wrong_calls(self):
        for typed, nearest in (("iwarp_rdma.opcod", "iwarp_rdma.opcode"),
                               ("bth.psn", "infiniband.bth.psn")):
            self.assert_refused("--read", self.capture, "decode", "-e", typed, status=2,
                                saying=f"no field '{typed}'; did you mean {nearest}")
        self.assert_refused("--read", self.capture, "decode", saying="with -e", status=2)
        self.assert_refused("decode", "-e", "frame.number", saying="--read FILE", status=2)
