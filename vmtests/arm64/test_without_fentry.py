"""Linux 6.1 on arm64, which attaches BPF to a function only by a kprobe."""

import product
import workloads
from case import FabricCase
from fabric import CLIENT, SERVER, netem
from guest import wait_until
from product import Json

PORT = 4423
REASON = "this kernel cannot attach BPF to a function"


def managed_sessions() -> list[Json]:
    return [session for session in product.sessions() if session["service_port"] == PORT]


class WithoutFentry(FabricCase):
    def setUp(self) -> None:
        product.watch_without_packets()

    def test_it_says_which_hooks_are_missing_and_why(self) -> None:
        for hook in product.query("status")["qp_hooks"]:
            if hook["module"] in ("ib_core", "ib_uverbs", "rdma_cm"):
                self.assertIsNone(hook["problem"], hook)
            else:
                self.assertIn(REASON, hook["problem"], hook)
        wait_until(lambda: REASON in str(product.query("diagnose")["blind_spots"]), "it says why")

    def test_a_managed_connection_is_a_session_until_it_ends(self) -> None:
        with netem(SERVER, "delay 50ms"), workloads.endless_rping(port=PORT):
            wait_until(lambda: any(each["s2d"]["psns"] for each in managed_sessions()), "PSNs move")
            (session,) = managed_sessions()
            self.assert_fields(session, seen_by=["host"], state="active", src_command="rping",
                               src_ip=CLIENT.address, dst_ip=SERVER.address)
        wait_until(lambda: [each["state"] for each in managed_sessions()] == ["closed"], "it ends")
