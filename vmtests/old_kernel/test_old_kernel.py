"""Linux 5.10, which has no BTF for modules and refuses the datapath.

scripts/check-cluster runs this on the archive. It needs no other program of the build.
"""

import json
import os
import unittest
from pathlib import Path

import product
import workloads
from case import FabricCase
from fabric import CLIENT, SERVER, netem
from guest import BUILD_DIR, TIMEOUT_S, background, run, wait_until
from product import Json

PACE = "delay 50ms"


def busy_session_of(pid: int) -> Json:
    def find() -> list[Json]:
        return [session for session in product.sessions()
                if session["src_pid"] == pid and session["s2d"]["psns"]]

    wait_until(find, f"process {pid} has a busy session", timeout=60)
    (session,) = find()
    return session


class OldKernel(FabricCase):
    older_client: int

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.enterClassContext(netem(SERVER, PACE))
        product.rocectl("config", "set", "report-interval", "5")
        with workloads.endless_perftest("read", "-e") as (cls.older_client, _):
            cls.enterClassContext(background(BUILD_DIR / "bin/roced"))
            wait_until(product.daemon_pid, "roced is up", timeout=TIMEOUT_S)
            busy_session_of(cls.older_client)

    def test_a_qp_that_is_older_than_the_daemon_has_its_peer(self) -> None:
        self.assert_fields(busy_session_of(self.older_client), seen_by=["host"],
                           src_ip=CLIENT.address, dst_ip=SERVER.address, path_mtu=1024)

    def test_a_new_qp_is_followed_to_its_end_and_into_the_history(self) -> None:
        with workloads.endless_perftest("read", "-e") as (client, server):
            self.assert_fields(busy_session_of(client), src_command="ib_read_bw", dst_pid=server,
                               protocol="rocev2", src_ip=CLIENT.address, dst_ip=SERVER.address)
            (pair,) = product.query("qps", "--pid", str(client), "--state", "rts")["qps"]
            self.assert_fields(pair, peer_ip=SERVER.address, timeout=20)
        question = f"SELECT state FROM sessions WHERE src_pid = {client}"
        wait_until(lambda: product.query("sql", question, "--since=1h")["rows"]
                   == [{"state": "closed"}], "the history has it", timeout=60)

    def test_a_failed_set_up_names_its_process(self) -> None:
        def causes() -> list[str]:
            return [finding["figures"]["cause"] for finding in product.query("diagnose")["findings"]
                    if finding["pid"] == process.pid]

        with background("prlimit", "--memlock=65536", "setpriv", "--bounding-set=-ipc_lock",
                        "ibv_rc_pingpong", "-d", CLIENT.device, "-s", 1 << 20) as process:
            process.wait(TIMEOUT_S)
        wait_until(lambda: causes() == ["locked-memory-limit"], "diagnose names it", timeout=60)

    def test_only_hooks_that_read_a_modules_own_structures_are_blind_spots(self) -> None:
        spots = product.query("diagnose")["blind_spots"]
        self.assertEqual({spot["subject"] for spot in spots if spot["kind"] == "missing-hook"},
                         {"rdma_cm", "rdma_rxe"})

    def test_attach_and_doctor_say_why_not_and_their_advice_works(self) -> None:
        with self.assertRaisesRegex(AssertionError, r"exited with 1\n.*Linux 6\.1.*pcap:"):
            product.attach(CLIENT.interface, hook="xdp")
        with workloads.endless_perftest("read", "-e") as (client, _):
            checks = {(check["check"], check["subject"]): check
                      for check in product.query("doctor")["checks"]}
            self.assertEqual(checks["kernel", None]["status"], "problem")
            self.assertIn("Linux 6.1", checks["kernel", None]["detail"])
            source = f"pcap:{CLIENT.interface}"
            self.assertIn(f"attach {source}", json.dumps(checks["traffic", f"{CLIENT.device}/1"]))

            product.rocectl("attach", source)
            self.addCleanup(product.rocectl, "detach", "--all")
            wait_until(lambda: any(session["src_pid"] == client and session["s2d"]["packets"]
                                   for session in product.sessions()), "its packets are counted")

    @unittest.skipUnless("ROCETOP_ROOTS" in os.environ, "needs the roots of scripts/check-cluster")
    def test_the_archive_opens_a_device_through_each_roots_provider(self) -> None:
        script = ('for each in dev proc sys; do mount --rbind /$each "$0/$each"; done; '
                  'exec chroot "$0" /opt/unpacked/bin/rocectl devices --format json')
        for name in "bullseye", "bullseye-verbs", "bookworm-verbs", "trixie-verbs":
            with self.subTest(name):
                root = Path(os.environ["ROCETOP_ROOTS"], name)
                devices = json.loads(run("unshare", "--mount", "sh", "-ec", script, root))
                self.assertEqual([bool(device["max_qps"]) for device in devices["devices"]],
                                 [name.endswith("-verbs")] * 2)
