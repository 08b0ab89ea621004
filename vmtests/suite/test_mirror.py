"""The switch mirrors its ports over ERSPAN to an analyser, which must see what a host sees.

    [ switch ] --mirred--> tunnel --> uplink ------ analyser
"""

import json
from typing import Any

import fabric
import product
import workloads
from case import FabricCase, observe
from fabric import CLIENT, SERVER
from guest import BUILD_DIR, run
from product import Json

# Left out are times, interfaces, and what depends on the order in which two CPUs deliver frames.
OF_SESSION = "protocol service paired_by src_ip src_qp dst_ip dst_qp vlan vni path_mtu".split()
OF_DIRECTION = ("packets bytes send_bytes write_bytes read_bytes messages retransmitted_packets "
                "naks rnr_naks ce_packets dscp udp_src_port").split()


def analyser(*arguments: str) -> Any:
    """Run rocectl for a second roced, which has only the mirror to go by."""
    output = run("env", "ROCETOP_RUN_DIR=/run/analyser", "ROCETOP_CONFIG_DIR=/run/analyser-config",
                 "ROCETOP_PIN_DIR=/sys/fs/bpf/analyser", "ROCETOP_STATE_DIR=/run/analyser-state",
                 BUILD_DIR / "bin/rocectl", *arguments, "--format", "json")
    return json.loads(output or "null")


def figures(sessions: list[Json]) -> dict[int, Json]:
    return {session["dst_qp"]: {name: session[name] for name in OF_SESSION}
            | {way: {name: session[way][name] for name in OF_DIRECTION} for way in ("s2d", "d2s")}
            for session in sessions}


class Erspan(FabricCase):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        run("ip", "link", "add", "uplink", "up", "mtu", 9000, "type", "veth",
            "peer", "name", "analyser", "mtu", 9000)
        cls.addClassCleanup(run, "ip", "link", "del", "uplink")
        run("ip", "link", "set", "analyser", "up")
        for own, far, extra in (("203.0.113.1/24", "203.0.113.2", ()),
                                ("2001:db8:e::1/64", "2001:db8:e::2", ("nodad",))):
            run("ip", "address", "add", own, "dev", "uplink", *extra)
            run("ip", "neighbour", "add", far, "lladdr", "00:00:5e:00:53:09", "dev", "uplink")
        # Emulation can hold the second copy of a frame back for far longer than a switch does.
        analyser("config", "set", "duplicate-window", "1000000")
        analyser("config", "set", "max-flows", "1024")
        analyser("attach", "analyser", "--mirror")
        cls.addClassCleanup(analyser, "shutdown")

    def mirror(self, tunnel: str, *ports: str) -> None:
        run("ip", "link", "add", "tunnel", "up", *tunnel.split())
        self.addCleanup(run, "ip", "link", "del", "tunnel")
        for port in ports:
            run("tc", "qdisc", "add", "dev", port, "clsact")
            self.addCleanup(run, "tc", "qdisc", "del", "dev", port, "clsact")
            for side in "ingress", "egress":
                run("tc", "filter", "add", "dev", port, side, "protocol", "ip", "matchall",
                    "action", "mirred", "egress", "mirror", "dev", "tunnel")

    def check_equal_views(self, operation: str, copies: int) -> None:
        self.attach(CLIENT.interface, hook="xdp")
        analyser("reset")
        with observe() as seen, fabric.netem(SERVER, "loss 3%"):
            transfer = workloads.perftest(operation, size=3001, messages=48, depth=4, queue_pairs=2)
        self.assert_transfer(seen, transfer)

        direct = figures(seen.sessions)
        mirrored = [session for session in analyser("cache")["sessions"]
                    if session["dst_qp"] in direct]
        self.assertEqual(figures(mirrored), direct)
        self.assert_fields(analyser("statistics"), received_packets=seen.received_packets,
                           duplicate_sightings=(copies - 1) * seen.received_packets)
        for session in mirrored:
            self.assertGreater(session["s2d"]["rtt_us"]["samples"], 0)

    def test_type_ii_over_ipv4_truncated(self) -> None:
        self.mirror("mtu 128 type erspan seq key 7 erspan_ver 1 erspan 3 "
                    "local 203.0.113.1 remote 203.0.113.2", CLIENT.switch_port)
        self.check_equal_views("read", copies=1)

    def test_type_iii_over_ipv6_of_both_ports(self) -> None:
        self.mirror("type ip6erspan seq key 7 erspan_ver 2 erspan_dir ingress erspan_hwid 1 "
                    "local 2001:db8:e::1 remote 2001:db8:e::2",
                    CLIENT.switch_port, SERVER.switch_port)
        self.check_equal_views("write", copies=2)


class Doctor(FabricCase):
    def test_it_knows_soft_roce_and_this_kernel(self) -> None:
        checks = product.query("doctor", "--interval", "0.1")["checks"]
        by_name = {(check["check"], check["subject"]): check for check in checks}
        self.assert_fields(by_name["kernel", None], status="ok")
        self.assertRegex(by_name["traffic", f"{CLIENT.device}/1"]["detail"], "^idle")
        self.assertRegex(by_name["driver", CLIENT.interface]["detail"], "^veth; no RDMA hardware")
