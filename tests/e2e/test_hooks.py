"""Attaching: which hook is taken, what it counts, and what it leaves to others."""

import json
import re

from harness import SandboxCase
from roce import Connection
from sandbox import NIC, PEER, add_veth, query, rocectl, run, wait_for

# Another tool's programs. Each counts frames and lets them pass.
OTHER_TOOL = """
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} seen SEC(".maps");
static int count(int verdict) {
    __u32 key = 0;
    __u64 *frames = bpf_map_lookup_elem(&seen, &key);
    if (frames)
        __sync_fetch_and_add(frames, 1);
    return verdict;
}
SEC("xdp") int other_xdp(void *frame) { return count(XDP_PASS); }
SEC("tc") int other_tc(void *frame) { return count(0); }
"""


def xdp_mode(interface=NIC):
    found = re.search(r" (xdp\w*) ", run("ip", "link", "show", interface).stdout)
    return found and found[1]


class HookCase(SandboxCase):
    def assert_counts(self, size=64):
        connection = Connection(server_qp=1000 + self.wire.sent, client_qp=2000 + self.wire.sent)
        self.wire.exchange(connection, writes=5, size=size)
        self.wait_until_received()
        [session] = query("cache", "--qp", connection.server_qp)["sessions"]
        self.assert_fields(session["s2d"], packets=5, write_bytes=5 * size, interface_out=NIC)
        self.assert_fields(session["d2s"], packets=5, interface_in=NIC)


class Hooks(HookCase):
    def test_each_hook_counts_and_comes_off(self):
        for request, mode in ("auto", "xdp"), ("xdp", "xdp"), ("xdp-generic", "xdpgeneric"), \
                ("tc", None):
            with self.subTest(request):
                attached = self.attach("--hook", request)
                self.assertIn(attached["egress_hook"], ("tcx", "clsact"))
                hook = {"auto": "xdp", "tc": attached["egress_hook"]}.get(request, request)
                self.assert_fields(attached, hook=hook, note=None, state="up")
                self.assertEqual(xdp_mode(), mode)
                self.assert_counts()

                rocectl("detach", NIC)
                self.assertIsNone(xdp_mode())
                counted = self.wire.sent
                self.wire.exchange(Connection())
                self.wait_until_received(counted)
                self.wire.sent = counted

    def test_jumbo_frames_on_each_hook(self):
        for end in NIC, PEER:
            run("ip", "link", "set", end, "mtu", 9000)
        for number, request in enumerate(("auto", "xdp-generic", "tc")):
            with self.subTest(request):
                self.assertIsNone(self.attach("--hook", request)["note"])
                self.assert_counts(size=8192)
                self.wire.incoming(Connection(server_qp=50 + number).write(8192))
                self.wait_until_received()
                [session] = query("cache", "--qp", 50 + number)["sessions"]
                self.assert_fields(session["s2d"], write_bytes=8192, interface_in=NIC)
                rocectl("detach", "--all")

    def test_fallbacks_are_named(self):
        self.assertRegex(rocectl("attach", "lo").stdout, r"lo: attached with (tcx|clsact) for "
                         "incoming .*; the driver refuses native XDP")
        run("ip", "link", "add", "bridge0", "type", "bridge")
        run("ip", "link", "set", NIC, "master", "bridge0")
        self.assertIn("VLAN offload hides tags", self.attach()["note"])
        self.assert_counts()

    def test_a_hook_that_was_asked_for_does_not_fall_back(self):
        self.attach()
        self.assert_refused("attach", "lo", "--hook", "xdp", saying="native XDP is refused.*tc")
        self.assertEqual([each["name"] for each in query("status")["interfaces"]], [NIC])
        self.assertEqual(len(list((self.box.pin_dir / "links").glob("1-*"))), 0)

    def test_attaching_twice_counts_once(self):
        self.assertEqual(self.attach(), self.attach())
        self.assert_refused("attach", NIC, "--hook", "tc", saying=f"rocectl detach {NIC}")
        self.assert_counts()

    def test_wrong_calls(self):
        self.assert_refused("attach", NIC, "nothing0", saying="nothing0: there is no such")
        self.assertIsNone(self.box.daemon_pid())
        self.assert_refused("attach", NIC, "--hook", "tap", saying="xdp-generic", status=2)
        self.assert_refused("detach", saying="--all", status=2)
        self.assert_refused("detach", NIC, saying="not running.*--all")
        self.attach()
        self.assert_refused("detach", NIC, PEER, saying=f"{PEER} is not attached")
        self.assert_counts()

    def test_several_interfaces(self):
        add_veth("nic1", "peer1")
        self.assertEqual(len(query("attach", NIC, "nic1", "peer1")["interfaces"]), 3)
        rocectl("detach", "nic1", "peer1")
        self.assertIsNone(xdp_mode("nic1"))
        self.assertRegex(rocectl("status").stdout, rf"{NIC} +up +xdp +(tcx|clsact)")
        self.assert_counts()


class OtherTools(HookCase):
    def setUp(self):
        super().setUp()
        program, self.pins = self.box.directory / "other.o", self.box.pin_dir.with_name("other")
        includes = "/usr/include/" + run("gcc", "-print-multiarch").stdout.strip()
        run("clang", "-target", "bpf", "-O2", "-g", "-I", includes, "-x", "c", "-c", "-",
            "-o", program, stdin=OTHER_TOOL)
        run("bpftool", "prog", "loadall", program, self.pins, "pinmaps", self.pins)

    def add_tc_programs(self):
        run("tc", "qdisc", "replace", "dev", NIC, "clsact")
        for way in "ingress", "egress":
            run("tc", "filter", "add", "dev", NIC, way, "bpf", "direct-action",
                "object-pinned", self.pins / "other_tc")

    def assert_other_tool_saw(self, frames):
        def seen():
            dump = run("bpftool", "--json", "map", "dump", "pinned", self.pins / "seen").stdout
            return json.loads(dump)[0]["formatted"]["value"]
        wait_for(lambda: seen() >= frames, f"the other tool sees {frames} frames", timeout=10)
        self.assertEqual(seen(), frames)

    def test_its_xdp_program_is_never_replaced(self):
        for round_, mode in enumerate(("xdpdrv", "xdpgeneric"), 1):
            run("ip", "link", "set", NIC, mode, "pinned", self.pins / "other_xdp")
            attached = self.attach()
            self.assertEqual(attached["hook"], attached["egress_hook"])
            self.assertIn("XDP is taken", attached["note"])
            self.assert_counts()
            rocectl("detach", NIC)
            for hook in "xdp", "xdp-generic":
                self.assert_refused("attach", NIC, "--hook", hook, saying="never replaced")
            self.assert_other_tool_saw(5 * round_)
            self.assertIn("other_xdp", run("ip", "link", "show", NIC).stdout)
            run("ip", "link", "set", NIC, mode, "off")

    def test_doctor_names_its_programs_and_not_ours(self):
        run("ip", "link", "set", NIC, "xdp", "pinned", self.pins / "other_xdp")
        self.add_tc_programs()
        self.attach()
        checks = query("doctor", "--interval", 0.1)["checks"]
        [hooks] = [check["detail"] for check in checks if check["check"] == "hooks"]
        self.assertEqual(re.findall(r"(\w[\w ]+): (\w+) \(id", hooks),
                         [("XDP", "other_xdp"), ("tc ingress", "other_tc"),
                          ("tc egress", "other_tc")])

    def test_its_programs_work_whether_they_came_first_or_last(self):
        self.attach("--hook", "tc")
        self.add_tc_programs()
        run("ip", "link", "set", NIC, "xdp", "pinned", self.pins / "other_xdp")
        self.assert_counts()
        self.assert_other_tool_saw(15)

        rocectl("detach", NIC)
        self.attach("--hook", "tc")
        self.assert_counts()
        rocectl("shutdown")
        self.wire.exchange(Connection(), writes=5)
        self.assert_other_tool_saw(45)

    def test_our_programs_come_back_after_it_removes_them(self):
        self.attach()
        for link in (self.box.pin_dir / "links").glob("*-egress"):
            run("bpftool", "link", "detach", "pinned", link)
        run("tc", "qdisc", "del", "dev", NIC, "clsact", status=None)
        wait_for(lambda: "has it again" in self.box.log.read_text(), "it is repaired", timeout=20)
        self.assert_counts()


class RdmaPorts(HookCase):
    def sysfs_with(self, device, *files):
        for name in "ports/1/gid_attrs/ndevs/0", *files:
            path = self.box.directory / "sys/class/infiniband" / device / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(NIC + "\n")
        return "--sysfs", self.box.directory / "sys"

    def test_hardware_is_asked_about_before_native_xdp(self):
        call = "attach", NIC, "--hook", "xdp", *self.sysfs_with("mlx5_0")
        for answer in "", "n\n", "maybe\n":
            refused = rocectl(*call, stdin=answer, status=1)
            self.assertRegex(refused.stderr, r"(?s)mlx5_0.*interrupt.*\[y/N\].*--yes")
            self.assertIsNone(xdp_mode())
            self.assertEqual(query("status")["interfaces"], [])

        rocectl(*call, stdin="y\n")
        self.assertEqual(xdp_mode(), "xdp")
        rocectl("detach", NIC)
        self.assertEqual(rocectl(*call, "--yes").stderr, "")
        self.assert_counts()

    def test_auto_keeps_off_xdp_on_hardware(self):
        has_tcx = self.attach(interface="lo")["egress_hook"] == "tcx"
        call = "attach", NIC, *self.sysfs_with("mlx5_0")
        if not has_tcx:
            self.assertIn("clsact", rocectl(*call, status=1).stderr)
        self.assertIn("port of mlx5_0", rocectl(*call, *[] if has_tcx else ["--yes"]).stdout)
        self.assertIsNone(xdp_mode())
        self.assert_counts()

    def test_soft_roce_is_not_asked_about(self):
        self.assert_fields(self.attach(*self.sysfs_with("rxe0", "parent")), hook="xdp", note=None)
