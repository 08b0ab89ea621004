"""Two Soft-RoCE hosts and the switch between them.

    rxe_client                                         rxe_server
     client0 ------ to_client [ switch ] to_server ------ server0
    192.0.2.1                                          192.0.2.2

Soft-RoCE works only in the first network namespace, so everything lives there. Its
packets cross the wire all the same, since it routes them through its own interface.
"""

import functools
import ipaddress
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from guest import run, wait_until

PATH_MTU = 1024


@dataclass(frozen=True)
class Host:
    device: str
    interface: str
    switch_port: str
    mac: str
    address: str

    @property
    def _port(self) -> Path:
        return Path("/sys/class/infiniband", self.device, "ports/1")

    def counters(self) -> Counter[str]:
        """Return what Soft-RoCE itself has counted."""
        files = (self._port / "hw_counters").iterdir()
        return Counter({file.name: int(file.read_text()) for file in files})

    def gid_index(self) -> int | None:
        gid = ipaddress.IPv6Address(f"::ffff:{self.address}")
        for index in range(8):
            if ipaddress.IPv6Address((self._port / f"gids/{index}").read_text().strip()) == gid:
                return index
        return None


CLIENT = Host("rxe_client", "client0", "to_client", "00:00:5e:00:53:01", "192.0.2.1")
SERVER = Host("rxe_server", "server0", "to_server", "00:00:5e:00:53:02", "192.0.2.2")


def _configure(host: Host, *peers: Host) -> None:
    run("ip", "address", "add", f"{host.address}/24", "dev", host.interface)
    run("ip", "link", "set", host.interface, "up")
    # With ARP, every interface of the namespace would answer for the peer.
    for peer in peers:
        run("ip", "neighbour", "add", peer.address, "lladdr", peer.mac, "dev", host.interface)
    wait_until(lambda: host.gid_index() is not None, f"{host.address} has a GID")


def _plug_in(host: Host) -> None:
    run("ip", "link", "add", host.interface, "address", host.mac,
        "type", "veth", "peer", "name", host.switch_port)
    run("ip", "link", "set", host.switch_port, "master", "switch", "up")
    run("rdma", "link", "add", host.device, "type", "rxe", "netdev", host.interface)


@functools.cache
def build() -> None:
    """Build the fabric, once: it lasts as long as the machine."""
    # Each end's packets come from an address that is also the receiver's own.
    Path("/proc/sys/net/ipv4/conf/all/accept_local").write_text("1")
    # No device node asks for the connection manager to be loaded.
    run("modprobe", "rdma_ucm")

    run("ip", "link", "add", "switch", "up", "type", "bridge")
    for host, peer in (CLIENT, SERVER), (SERVER, CLIENT):
        _plug_in(host)
        # By default the kernel answers from a cache of the counters, 10 ms old.
        Path("/sys/class/infiniband", host.device, "ports/1/hw_counters/lifespan").write_text("0")
        _configure(host, peer)


@contextmanager
def netem(towards: Host, impairment: str) -> Iterator[None]:
    """Impair the frames that the switch sends to one host."""
    run("tc", "qdisc", "add", "dev", towards.switch_port, "root", "netem", *impairment.split())
    try:
        yield
    finally:
        run("tc", "qdisc", "del", "dev", towards.switch_port, "root")


@contextmanager
def in_order() -> Iterator[None]:
    """Have one CPU receive at every port, so that no frame overtakes another.

    A veth receives on whichever CPU gave it the frame. Behind XDP on a switch port, that can
    differ from one frame to the next, and Soft-RoCE then resends though nothing was lost.
    """
    masks = [Path("/sys/class/net", interface, "queues/rx-0/rps_cpus")
             for host in (CLIENT, SERVER) for interface in (host.interface, host.switch_port)]
    for mask in masks:
        mask.write_text("1")
    try:
        yield
    finally:
        for mask in masks:
            mask.write_text("0")


def dropped(towards: Host) -> int:
    """Return how many frames the current netem has dropped."""
    qdiscs = json.loads(run("tc", "-json", "-stats", "qdisc", "show", "dev", towards.switch_port))
    return sum(qdisc["drops"] for qdisc in qdiscs if qdisc["kind"] == "netem")


@contextmanager
def vlan(vlan_id: int) -> Iterator[tuple[Host, Host]]:
    """Yield the client and the server as they are on a VLAN of their link."""
    client = replace(CLIENT, interface=f"{CLIENT.interface}.{vlan_id}", address="198.51.100.1")
    server = replace(SERVER, interface=f"{SERVER.interface}.{vlan_id}", address="198.51.100.2")
    for parent, host, peer in (CLIENT, client, server), (SERVER, server, client):
        run("ip", "link", "add", host.interface, "link", parent.interface,
            "type", "vlan", "id", vlan_id)
        _configure(host, peer)
    try:
        yield client, server
    finally:
        for host in client, server:
            run("ip", "link", "del", host.interface)


@contextmanager
def more_clients(count: int) -> Iterator[list[Host]]:
    """Yield clients that share the client's device, each with an address of its own."""
    clients = [replace(CLIENT, address=f"192.0.2.{11 + number}") for number in range(count)]
    for client in clients:
        run("ip", "address", "add", f"{client.address}/24", "dev", client.interface)
        run("ip", "neighbour", "replace", client.address, "lladdr", client.mac,
            "dev", SERVER.interface)
    try:
        wait_until(lambda: all(client.gid_index() is not None for client in clients),
                   "every client has a GID")
        yield clients
    finally:
        for client in clients:
            run("ip", "address", "del", f"{client.address}/24", "dev", client.interface)


@contextmanager
def more_hosts(count: int) -> Iterator[list[Host]]:
    """Yield hosts on the switch, each with a device of its own and no address yet."""
    hosts = [Host(f"rxe_rank{number}", f"rank{number}", f"to_rank{number}",
                  f"00:00:5e:00:53:1{number}", "") for number in range(count)]
    for host in hosts:
        _plug_in(host)
    try:
        yield hosts
    finally:
        for host in hosts:
            run("rdma", "link", "delete", host.device)
            run("ip", "link", "del", host.interface)


def connect_ring(hosts: list[Host]) -> None:
    """Give each its address, and let it reach the two beside it."""
    for place, host in enumerate(hosts):
        _configure(host, hosts[place - 1], hosts[(place + 1) % len(hosts)])
