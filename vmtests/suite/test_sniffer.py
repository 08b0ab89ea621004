"""The adapter's own sniffer, on a real verbs provider."""

import product
from case import FabricCase
from fabric import CLIENT


class Sniffer(FabricCase):
    def test_soft_roce_has_none_and_the_refusal_says_what_to_do(self) -> None:
        with self.assertRaisesRegex(AssertionError, "exited with 1\n(.*\n)?rocectl: cannot open "
                                    f"rdma:{CLIENT.device}: it has no sniffer.*Ethernet interface"):
            product.rocectl("attach", f"rdma:{CLIENT.device}", "--duration", "5")
        self.assertEqual(product.query("status")["sources"], [])
