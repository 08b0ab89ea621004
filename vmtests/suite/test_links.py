"""Links: against the application, Soft-RoCE's counters, the carrier and real IPsec."""

import fabric
import product
import workloads
from case import FabricCase, observe
from fabric import CLIENT, SERVER, netem
from guest import run, wait_until
from product import Json

NEAR, FAR = "203.0.113.1", "203.0.113.2"
IN_FAR = ("ip", "netns", "exec", "far")


def links(local: str, vlan: int | None = None) -> list[Json]:
    return [row for row in product.query("links", "--local", local)["rows"]
            if (row["SOURCE_ADDRESS"], row["VIRTUAL_LAN_ID"]) == (local, vlan)]


def protect(*where: str, near: str, far: str) -> None:
    """Put UDP port 4791 under ESP, at one end."""
    for source, destination, way in (near, far, "out"), (far, near, "in"):
        ends = ("src", source, "dst", destination)
        run(*where, "ip", "xfrm", "state", "add", *ends, "proto", "esp", "spi", "0x1000",
            "aead", "rfc4106(gcm(aes))", "0x" + "42" * 20, 128)
        run(*where, "ip", "xfrm", "policy", "add", *ends, "proto", "udp", "dport", 4791,
            "dir", way, "tmpl", "proto", "esp")


def send_datagrams(*where: str, to: str, count: int) -> None:
    run(*where, "bash", "-c", f"for _ in {{1..{count}}}; do printf %64s >/dev/udp/{to}/4791; done")


class Links(FabricCase):
    def test_a_link_agrees_with_the_application_and_counts_one_failure(self) -> None:
        self.attach(CLIENT.interface, hook="tc")
        # On a VLAN of its own, the link has no past.
        client, server = hosts = self.enterContext(fabric.vlan(77))
        with netem(SERVER, "delay 30ms loss 5%"), observe() as seen:
            # Each lasts long enough for roced to see whose QP it is.
            options = ("--qp-timeout=17",)
            write = workloads.perftest("write", size=5000, messages=70, hosts=hosts,
                                       options=options)
            read = workloads.perftest("read", size=100, messages=70, hosts=hosts, options=options)

        (link,) = links(client.address, 77)
        moved = write.payload_bytes + read.payload_bytes
        self.assert_fields(
            link, TARGET_ADDRESS=server.address, LINE_DESCRIPTION=client.interface,
            RDMA_TYPE="ROCE V2", LINK_STATE="UP", LINK_FAILURES=0, ACTIVE_CONNECTIONS=2,
            PASSIVE_CONNECTIONS=0, OUTBOUND_RDMA_COUNT=140, OUTBOUND_RDMA_BYTES=moved,
            OUTBOUND_RDMA_USER_COUNT=140, OUTBOUND_RDMA_USER_BYTES=moved, INBOUND_RDMA_BYTES=0,
            OUTBOUND_PACKETS=seen.client["sent_pkts"], INBOUND_PACKETS=seen.client["rcvd_pkts"],
            SEQUENCE_ERROR_PACKETS=seen.server["out_of_seq_request"])
        self.assertGreater(link["SEQUENCE_ERROR_PACKETS"], 0)
        self.assert_fields(links(server.address, 77)[0], INBOUND_RDMA_USER_BYTES=moved,
                           OUT_OF_SEQUENCE_PACKETS=seen.server["out_of_seq_request"])
        self.assertEqual({session["src_command"] for session in seen.sessions},
                         {"ib_write_bw", "ib_read_bw"})

        self.addCleanup(run, "ip", "link", "set", CLIENT.switch_port, "up")
        for state in "DOWN", "UP":
            run("ip", "link", "set", CLIENT.switch_port, state.lower())
            wait_until(lambda: links(client.address, 77)[0]["LINK_STATE"] == state,
                       f"the link is {state}")
            self.assert_fields(links(client.address, 77)[0], LINK_FAILURES=1)

    def test_esp_that_a_policy_selects_is_encrypted_roce(self) -> None:
        run("ip", "netns", "add", "far")
        self.addCleanup(run, "ip", "netns", "del", "far")
        run("ip", "link", "add", "near0", "type", "veth", "peer", "name", "far0", "netns", "far")
        self.addCleanup(run, "ip", "xfrm", "policy", "flush")
        for where, interface, near, far in ((), "near0", NEAR, FAR), (IN_FAR, "far0", FAR, NEAR):
            run(*where, "ip", "address", "add", f"{near}/24", "dev", interface)
            run(*where, "ip", "link", "set", interface, "up")
            protect(*where, near=near, far=far)
        self.attach("near0", hook="xdp")

        def is_noticed() -> list[Json]:
            send_datagrams(to=FAR, count=1)
            return links(NEAR)

        wait_until(is_noticed, "roced has read the policy")
        (before,) = links(NEAR)
        send_datagrams(to=FAR, count=7)
        send_datagrams(*IN_FAR, to=NEAR, count=3)
        # IP, ESP and the IV; UDP, the payload and the trailer, padded; the tag.
        size = 20 + 8 + 8 + 76 + 16
        sent = before["OUTBOUND_PACKETS"] + 7
        self.assert_fields(links(NEAR)[0], RDMA_TYPE="ENCRYPTED ROCE V2", LINK_STATE="UP",
                           OUTBOUND_PACKETS=sent, OUTBOUND_BYTES=sent * size, INBOUND_PACKETS=3,
                           INBOUND_BYTES=3 * size, OUTBOUND_RDMA_BYTES=None, VPN_NAME=None)

        run("ip", "xfrm", "state", "flush")
        wait_until(lambda: links(NEAR)[0]["LINK_STATE"] == "DOWN", "the link is down")
        self.assert_fields(links(NEAR)[0], LINK_FAILURES=1)
