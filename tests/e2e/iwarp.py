"""iWARP streams: DDP segments, their MPA framing, and TCP frames for captures."""

import socket
import struct

from roce import CLIENT, SERVER

PORT = 4210
(WRITE, READ_REQUEST, READ_RESPONSE, SEND, SEND_INVALIDATE, SEND_SE, SEND_SE_INVALIDATE, TERMINATE,
 IMMEDIATE, IMMEDIATE_SE, ATOMIC_REQUEST, ATOMIC_RESPONSE) = range(12)
QUEUES = {READ_REQUEST: 1, ATOMIC_REQUEST: 1, TERMINATE: 2, ATOMIC_RESPONSE: 3}
FIN, SYN, ACK = 0x01, 0x02, 0x10
SINK = (0x1234abcd, 0x1122334455667788)


def tagged(opcode, payload, last=True):
    return struct.pack("!BBIQ", 0x81 | last << 6, 0x40 | opcode, *SINK) + payload


def untagged(opcode, payload, msn=1, stag=0):
    return struct.pack("!BBIIII", 0x41, 0x40 | opcode, stag, QUEUES.get(opcode, 0), msn,
                       0) + payload


def read_request(size, msn=1):
    return untagged(READ_REQUEST, struct.pack("!IQIIQ", *SINK, size, 0xfedcba98, 1 << 63), msn)


def atomic_request(code, identifier):
    return untagged(ATOMIC_REQUEST, struct.pack("!IIIQQQQQ", code, identifier, 0xf0000001,
                                                1 << 63, 2**64 - 1, 0xff00, 7, 0xabc))


def atomic_response(identifier):
    return untagged(ATOMIC_RESPONSE, struct.pack("!IQ", identifier, 2**63 + 5))


def terminate(layer, kind, code, ddp=b"", rdmap=b""):
    control = (0xc000 if ddp else 0) | (0x2000 if rdmap else 0)
    length = struct.pack("!H", 1038) if ddp else b""
    return untagged(TERMINATE, struct.pack("!BBH", layer << 4 | kind, code, control) + length
                    + ddp + rdmap)


def crc32c(data):
    crc = 0xffffffff
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (crc & 1) * 0x82f63b78
    return crc ^ 0xffffffff


class Framer:
    """One direction of MPA."""

    def __init__(self, crc=False, markers=False):
        self.crc, self.markers, self.position = crc, markers, 0

    def opening(self, request, reject=False, revision=1):
        flags = self.markers << 7 | self.crc << 6 | reject << 5
        return (b"MPA ID Re%s Frame" % (b"q" if request else b"p")
                + struct.pack("!BBH", flags, revision, 4) + bytes(4))

    def fpdu(self, segment):
        data = struct.pack("!H", len(segment)) + segment + bytes(-(len(segment) + 2) % 4)
        if self.markers:
            data = bytearray(data)
            first = at = -self.position % 512
            while at <= len(data):
                data[at:at] = struct.pack("!I", at - 4 if at and not first else at)
                at += 512
        self.position += len(data) + 4
        return bytes(data) + struct.pack("<I", crc32c(data) if self.crc else 0)


class Conversation:
    """The frames of a TCP connection that has been through MPA's handshake."""

    def __init__(self, crc=False, markers=False, reject=False, client_port=40000):
        self.frames = []
        self._ends = [(CLIENT, client_port), (SERVER, PORT)]
        self._next = [1000, 5000]
        self.framers = [Framer(crc, markers), Framer(crc, markers)]
        self.segment(0, b"", SYN)
        self.segment(1, b"", SYN | ACK)
        self.segment(0, b"")
        self.segment(0, self.framers[0].opening(True))
        self.segment(1, self.framers[1].opening(False, reject))

    def segment(self, side, data, flags=ACK):
        (source, source_port), (target, target_port) = self._ends[side], self._ends[1 - side]
        tcp = struct.pack("!HHIIBBHI", source_port, target_port, self._next[side],
                          self._next[1 - side] if flags & ACK else 0, 0x50, flags, 0xffff, 0)
        self._next[side] += len(data) + bool(flags & (SYN | FIN))
        self.frames.append(
            bytes.fromhex("00005e005302" "00005e005301" "0800")
            + struct.pack("!HHIBBH", 0x4500, 40 + len(data), 0x4000, 64, 6, 0)
            + socket.inet_aton(source) + socket.inet_aton(target) + tcp + data)

    def send(self, side, *segments, mss=1460):
        data = b"".join(map(self.framers[side].fpdu, segments))
        for start in range(0, len(data), mss):
            self.segment(side, data[start:start + mss])
