"""Links that are more than a cable: VLANs, and a bridge observed at both ports."""

import fabric
import workloads
from case import FabricCase, observe
from fabric import CLIENT, SERVER
from guest import run

VLAN_ID = 100


class Vlan(FabricCase):
    def check_vlan(self, hook: str) -> None:
        hosts = self.enterContext(fabric.vlan(VLAN_ID))
        self.attach(CLIENT.interface, hook=hook)
        with observe() as seen:
            transfer = workloads.perftest("write", size=3001, messages=20, hosts=hosts)

        self.assert_transfer(seen, transfer)
        self.assert_packets(seen, at=CLIENT)
        self.assert_fields(seen.sessions[0], vlan=VLAN_ID)

    def test_auto_sees_offloaded_tags(self) -> None:
        features = run("ethtool", "--show-features", CLIENT.interface)
        self.assertIn("rx-vlan-offload: on", features)
        self.assertIn("tx-vlan-offload: on", features)
        self.check_vlan("auto")

    def test_xdp_sees_tags_in_the_frame(self) -> None:
        for interface in CLIENT.interface, CLIENT.switch_port:
            run("ethtool", "--features", interface, "rxvlan", "off", "txvlan", "off")
            self.addCleanup(run, "ethtool", "--features", interface, "rxvlan", "on", "txvlan", "on")
        self.check_vlan("xdp")


class Bridge(FabricCase):
    def check_both_ports(self, hook: str) -> None:
        self.attach(CLIENT.switch_port, SERVER.switch_port, hook=hook)
        with fabric.in_order(), observe() as seen:
            transfer = workloads.perftest("write", size=3001, messages=48, depth=4, queue_pairs=2)

        self.assert_transfer(seen, transfer)
        self.assert_packets(seen, at=CLIENT)
        for session in seen.sessions:
            for direction, sender, receiver in ("s2d", CLIENT, SERVER), ("d2s", SERVER, CLIENT):
                self.assert_fields(session[direction], retransmitted_packets=0,
                                   interface_in=sender.switch_port,
                                   interface_out=receiver.switch_port)

    def test_xdp_counts_each_frame_once(self) -> None:
        self.check_both_ports("xdp")

    def test_tc_counts_each_frame_once(self) -> None:
        self.check_both_ports("tc")
