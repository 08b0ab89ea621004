"""Attaching: which hook is taken, and what it counts."""

from harness import SandboxCase
from roce import Connection
from sandbox import query


class Hooks(SandboxCase):
    def test_auto_takes_native_xdp(self):
        self.assert_fields(self.attach(), hook="xdp", note=None)
        self.wire.exchange(Connection(), writes=5)
        self.wait_until_received()
        [session] = query("cache")["sessions"]
        self.assert_fields(session["s2d"], packets=5, write_bytes=320)
        self.assertTrue(self.box.log.exists())
