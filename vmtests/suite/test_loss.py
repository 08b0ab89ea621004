"""NAKs, resends and payload on a wire that loses packets.

netem drops in the switch, so the sender's interface sees every packet before the loss,
and the receiver's only those that survived it.
"""

import os

import fabric
import workloads
from case import FabricCase, observe
from fabric import CLIENT, SERVER, Host, netem
from product import Json


class Loss(FabricCase):
    """The cases, which each subclass runs on one hook at one end of the wire."""

    hook: str
    observer: Host

    def setUp(self) -> None:
        self.attach(self.observer.interface, hook=self.hook)

    def transfer_with_loss(self, operation: str, towards: Host, percent: int, size: int,
                           doubtful: int = 0) -> Json:
        """Check all that holds under any loss, and return the session."""
        # The depth keeps the PSNs in flight inside the 64 that a flow remembers. The
        # ACK timeout, 134 ms, is what the loss of a last packet costs.
        with netem(towards, f"loss {percent}%"), observe() as seen:
            transfer = workloads.perftest(
                operation, size=size, messages=80, depth=4, options=["--qp-timeout=15"]
            )
            self.assertGreater(fabric.dropped(towards), 0)

        self.assert_transfer(seen, transfer, doubtful)
        self.assert_packets(seen, at=self.observer)
        (session,) = seen.sessions

        payload = session["d2s" if operation == "read" else "s2d"]
        # Read responses share their direction with the NAKs.
        first_sightings = payload["packets"] - payload["naks"] - payload["retransmitted_packets"]
        self.assertEqual(first_sightings, transfer.payload_packets, payload)

        naks = seen.server["out_of_seq_request"]
        self.assert_fields(session["s2d"], naks=0, rnr_naks=0)
        self.assert_fields(session["d2s"], naks=naks, rnr_naks=0)
        self.assert_fields(session["d2s"]["naks_by_code"], sequence=naks)
        return session

    def assert_gaps_only_downstream(self, direction: Json, lost_towards: Host,
                                    doubtful: int = 0) -> None:
        if self.observer == lost_towards:
            self.assertGreater(direction["psn_gaps"], 0)
            self.assertGreaterEqual(direction["late_packets"] + doubtful, direction["psn_gaps"])
        else:
            self.assert_fields(direction, psn_gaps=0, late_packets=0)

    def test_lost_writes(self) -> None:
        session = self.transfer_with_loss("write", towards=SERVER, percent=4, size=8193)
        self.assertGreater(session["d2s"]["naks"], 0)
        self.assert_gaps_only_downstream(session["s2d"], lost_towards=SERVER)

    def test_lost_read_responses(self) -> None:
        session = self.transfer_with_loss("read", towards=CLIENT, percent=4, size=8193)
        self.assertGreater(session["s2d"]["retransmitted_packets"], 0)
        self.assert_gaps_only_downstream(session["d2s"], lost_towards=CLIENT)

    def test_lost_read_requests(self) -> None:
        # Until a response shows the MTU, the PSNs of a read that was lost upstream may as well
        # belong to the read before it. That can befall all but one of the first four.
        doubtful = 3 if self.observer == SERVER else 0
        session = self.transfer_with_loss("read", towards=SERVER, percent=15, size=2049,
                                          doubtful=doubtful)
        self.assertGreater(session["d2s"]["naks"], 0)
        self.assert_gaps_only_downstream(session["s2d"], lost_towards=SERVER, doubtful=doubtful)

    def test_receiver_not_ready(self) -> None:
        # Bursts of sends meet two receive buffers, and on one CPU the server cannot
        # post more until a burst is over.
        self.addCleanup(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {0})
        with netem(SERVER, "slot 10ms"), observe() as seen:
            transfer = workloads.perftest(
                "send", size=256, messages=64, depth=16, options=["--rx-depth=2", "--events"]
            )

        self.assertGreater(seen.server["send_rnr_err"], 0)
        self.assert_transfer(seen, transfer)
        self.assert_packets(seen, at=self.observer)
        (session,) = seen.sessions
        self.assert_fields(session["d2s"], rnr_naks=seen.server["send_rnr_err"],
                           naks=seen.server["out_of_seq_request"])


class XdpAtClient(Loss):
    hook, observer = "xdp", CLIENT


class XdpAtServer(Loss):
    hook, observer = "xdp", SERVER


class TcAtClient(Loss):
    hook, observer = "tc", CLIENT


class TcAtServer(Loss):
    hook, observer = "tc", SERVER


del Loss
