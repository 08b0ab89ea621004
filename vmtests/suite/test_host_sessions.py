"""Sessions and failures that the host's queue pairs give, with nothing attached."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import product
import storage
import workloads
from case import FabricCase
from fabric import CLIENT, SERVER, netem
from guest import BUILD_DIR, TIMEOUT_S, Argument, background, run, wait_until
from product import Json

PACE = "delay 50ms"
CGROUPS = Path("/sys/fs/cgroup")


def workload(count: int, milliseconds: int, *more: str, gid: int | None = None,
             peer: str = SERVER.address) -> list[Argument]:
    index = CLIENT.gid_index() if gid is None else gid
    return [BUILD_DIR / "tests/qp_workload", CLIENT.device, str(index), peer, count, milliseconds,
            *more]


def pid_of_failing(*command: Argument) -> int:
    with background(*command) as process:
        output, _ = process.communicate(timeout=TIMEOUT_S)
    if process.returncode == 0 and "rping" not in command:
        raise AssertionError(f"{command[0]} did not fail\n{output}")
    return process.pid


def sessions_of(pid: int, *span: str) -> list[Json]:
    return list(product.query("cache", "--pid", str(pid), *span)["sessions"])


def findings_of(pid: int) -> list[Json]:
    return [finding for finding in product.query("diagnose")["findings"] if finding["pid"] == pid]


@contextmanager
def cgroup(path: str) -> Iterator[list[str]]:
    """Yield the words that run a command in that cgroup."""
    if not (CGROUPS / "cgroup.controllers").exists():
        run("mount", "-t", "cgroup2", "none", CGROUPS)
    (CGROUPS / "cgroup.subtree_control").write_text("+rdma")
    (CGROUPS / path).mkdir(parents=True, exist_ok=True)
    yield ["sh", "-c", f'echo $$ >{CGROUPS / path}/cgroup.procs && exec "$@"', "sh"]


class HostSessions(FabricCase):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.addClassCleanup(product.rocectl, "shutdown")

    def setUp(self) -> None:
        product.watch_without_packets()

    def assert_setup_failed(self, pid: int, command: str, **figures: object) -> Json:
        wait_until(lambda: findings_of(pid), f"diagnose names process {pid}", timeout=60)
        (finding,) = findings_of(pid)
        self.assert_fields(finding, kind="setup-failed", command=command)
        self.assert_fields(finding["figures"], **figures)
        return finding

    def test_connections_show_whether_they_began_before_the_daemon_or_after(self) -> None:
        def assert_shown() -> None:
            def find(**fields: object) -> list[Json]:
                return [session for session in product.sessions()
                        if fields.items() <= session.items() and session["state"] == "active"]

            wait_until(lambda: find(src_pid=client) and find(src_pid=client)[0]["s2d"]["psns"],
                       "perftest is listed, and busy")
            (plain,), (managed,) = find(src_pid=client), find(service_port=4422)
            self.assert_fields(plain, src_command="ib_read_bw", dst_pid=server, path_mtu=1024)
            self.assert_fields(plain["s2d"], packets=None, bytes=None, rtt_us=None)
            self.assert_fields(managed, src_command="rping", dst_command="rping")
            kernel = find(service_port=4420, src_kernel_owner="nvme_rdma",
                          dst_kernel_owner="nvmet_rdma")
            self.assertEqual(len(kernel), 2)
            for session in plain, managed, *kernel:
                self.assert_fields(session, seen_by=["host"], protocol="rocev2", service="RC",
                                   src_ip=CLIENT.address, dst_ip=SERVER.address)

        with ExitStack() as stack:
            stack.enter_context(storage.nvme_controller(CLIENT))
            stack.enter_context(netem(SERVER, PACE))
            stack.enter_context(workloads.endless_rping(port=4422))
            client, server = stack.enter_context(workloads.endless_perftest("read", "-e"))
            assert_shown()
            product.rocectl("shutdown")

            frame = run(BUILD_DIR / "bin/rocetop", "--frames=3", "--delay=1")
            self.assertRegex(frame, rf"{CLIENT.address} +\d+ +{SERVER.address} +\d+ +{client} "
                                    r"+ib_read_bw +RC .* [1-9][\d.]* +- ")
            (pair,) = product.query("qps", "--pid", str(client), "--state", "rts")["qps"]
            self.assert_fields(pair, peer_ip=SERVER.address, timeout=20, path_mtu=1024)

            product.watch_without_packets()
            assert_shown()

    def test_psns_are_those_of_the_packets_with_and_without_loss(self) -> None:
        for impairment, attached in ("delay 1ms", False), ("loss 0.5%", False), ("loss 0.5%", True):
            with self.subTest(impairment=impairment, attached=attached), ExitStack() as stack:
                if attached:
                    product.attach(CLIENT.interface, hook="xdp")
                    stack.callback(product.rocectl, "detach", "--all")
                with netem(SERVER, impairment):
                    transfer = workloads.perftest("write", size=65536, messages=300,
                                                  options=["--qp-timeout=14"])
                (session,) = [session for session in product.sessions()
                              if (session["src_qp"], session["dst_qp"]) in transfer.queue_pairs]
                self.assertEqual(session["seen_by"], ["packets", "host"] if attached else ["host"])
                self.assertEqual((session["s2d"]["psns"], session["d2s"]["psns"]), (19200, 0))

    def test_a_thousand_brief_qps_are_all_in_the_history_with_their_job(self) -> None:
        with (cgroup("slurmstepd.scope/job_4711/step_0") as in_job,
              background(*in_job, *workload(1000, 10)) as process):
            self.assertEqual(process.wait(TIMEOUT_S), 0)
        question = ("SELECT count(DISTINCT dst_qp) AS peers, count(*) AS sessions FROM sessions "
                    f"WHERE src_pid = {process.pid} AND src_job = '4711' AND s2d_dscp = 26 AND "
                    f"dst_ip = '{SERVER.address}' AND state = 'closed'")
        wait_until(lambda: product.query("sql", question, "--since=1h")["rows"]
                   == [{"peers": 1000, "sessions": 1000}], "the history has them", timeout=60)

    def test_a_qps_end_is_seen_as_it_happens(self) -> None:
        with background(*workload(20, 10)) as process:
            self.assertEqual(process.wait(TIMEOUT_S), 0)
        question = ("SELECT count(DISTINCT s2d_sender_qp_ended_us) AS ends FROM session_records "
                    f"WHERE src_pid = {process.pid}")
        # A poll would find many gone at one time.
        wait_until(lambda: product.query("sql", question)["rows"] == [{"ends": 20}],
                   "each has an end of its own", timeout=60)

    def test_a_cut_path_names_its_process_and_no_bystander(self) -> None:
        with ExitStack() as programs:
            idle = programs.enter_context(background(*workload(3, 600_000, "together")))
            with mock.patch.dict(os.environ, LD_PRELOAD=f"{BUILD_DIR}/tests/libfinite_retries.so"):
                pid, server = programs.enter_context(
                    workloads.endless_perftest("read", "-e", "--qp-timeout=17"))
            before = CLIENT.counters()["retry_exceeded_err"]
            with netem(SERVER, "loss 100%"):
                wait_until(lambda: CLIENT.counters()["retry_exceeded_err"] > before, "it gives up")
                wait_until(lambda: "State:\tZ" in Path(f"/proc/{pid}/status").read_text(),
                           "it has exited")
        wait_until(lambda: findings_of(pid), "diagnose names the process")
        time.sleep(5)  # in which a bystander could still be blamed
        (finding,) = findings_of(pid)
        self.assert_fields(finding, kind="stalled", receiver_ip=SERVER.address)
        self.assert_fields(finding["figures"], cause="retry-exceeded", timeout=17, retries=6,
                           path_mtu=1024, local_ip=CLIENT.address, gid_index=CLIENT.gid_index())
        self.assertLess(finding["figures"]["progress_stopped"], finding["figures"]["noticed"])
        self.assertEqual(findings_of(idle.pid) + findings_of(server), [])
        self.assertEqual(len(sessions_of(idle.pid)), 3)

    def test_failed_set_ups_name_their_process_call_and_cause(self) -> None:
        with background(*workload(1, 600_000, "together")) as healthy:
            limited = pid_of_failing(
                "prlimit", "--memlock=65536", "setpriv", "--bounding-set=-ipc_lock",
                "ibv_rc_pingpong", "-d", CLIENT.device, "-s", 1 << 20)
            bad_gid = pid_of_failing(*workload(1, 0, gid=9))
            no_route = pid_of_failing(*workload(1, 0, peer="203.0.113.9"))
            with cgroup("few") as in_few:
                (CGROUPS / "few/rdma.max").write_text(f"{CLIENT.device} hca_object=5")
                too_many = pid_of_failing(*in_few, *workload(9, 0, "together"))
            rejected = pid_of_failing("rping", "-c", "-I", CLIENT.address, "-a", SERVER.address,
                                      "-p", 4499)

            self.assert_setup_failed(limited, "ibv_rc_pingpong", call="ibv_reg_mr",
                                     cause="locked-memory-limit", locked_limit_bytes=65536,
                                     wanted_bytes=1 << 20)
            self.assert_setup_failed(bad_gid, "qp_workload", cause="bad-gid", gid_index=9)
            finding = self.assert_setup_failed(no_route, "qp_workload", cause="no-route")
            self.assertEqual(finding["receiver_ip"], "203.0.113.9")
            self.assert_setup_failed(too_many, "qp_workload", cause="cgroup-limit")
            self.assert_setup_failed(rejected, "rping", cause="rejected", reason=8,
                                     service_port=4499)
            self.assertEqual(findings_of(healthy.pid), [])

    def test_mlx5_is_hooked_when_it_appears_and_its_offsets_are_right(self) -> None:
        def hooked() -> set[str]:
            hooks = product.query("status")["qp_hooks"]
            return ({hook["module"] for hook in hooks}
                    - {hook["module"] for hook in hooks if hook["problem"]})

        self.assertEqual(hooked(), {"ib_core", "ib_uverbs", "rdma_cm", "rdma_rxe"})
        self.assertFalse(Path("/sys/module/mlx5_core").exists())
        run("modprobe", "mlx5_ib")
        wait_until(lambda: "mlx5_core" in hooked(), "mlx5_cmd_do is hooked", timeout=60)
        # Linux 6.1 cannot hook a function with so many arguments, and destroys no QP through it.
        functions = {hook["function"] for hook in product.query("status")["qp_hooks"]}
        self.assertEqual("mlx5_cmd_exec_cb" in functions, not os.uname().release.startswith("6.1."))
        run(BUILD_DIR / "tests/mlx5_layout")

    def test_without_hooks_netlink_goes_on_and_the_rest_is_a_blind_spot(self) -> None:
        def kinds() -> set[str]:
            return {spot["kind"] for spot in product.query("diagnose")["blind_spots"]}

        product.rocectl("shutdown")
        with (background("setpriv", "--bounding-set=-sys_admin", BUILD_DIR / "bin/roced") as roced,
              background(*workload(1, 600_000, "together")), netem(SERVER, PACE),
              workloads.endless_rping(port=4423)):
            wait_until(product.daemon_pid, "roced is up", timeout=TIMEOUT_S)
            wait_until(lambda: {"missing-hook", "unknown-peer"} <= kinds(), "it says so")
            # Of a QP that is older than the daemon, they are known from the second reading on.
            wait_until(lambda: any(each["s2d"]["psns"] for each in product.sessions()), "PSNs move")
            (session,) = product.sessions()
            self.assert_fields(session, seen_by=["host"], service_port=4423, src_command="rping",
                               src_ip=CLIENT.address)
            self.assertGreater(session["s2d"]["psns"], 0)
            product.rocectl("shutdown")
            roced.wait(TIMEOUT_S)

    def test_a_container_that_is_killed_does_not_hang_the_kernel(self) -> None:
        product.rocectl("shutdown")
        with background("unshare", "--pid", "--mount-proc", "--kill-child",
                        "sh", "-c", '"$0" & wait', BUILD_DIR / "bin/roced") as container:
            try:
                wait_until(product.daemon_pid, "roced is up", timeout=TIMEOUT_S)
                roced = Path(f"/proc/{product.daemon_pid()}")
                self.assertRegex(product.rocectl("status"), r"QP hooks +[1-9]")
            finally:
                container.kill()
        wait_until(lambda: not roced.exists(), "roced is gone", timeout=TIMEOUT_S)

    def test_devices_of_other_namespaces_are_a_blind_spot(self) -> None:
        def is_told() -> bool:
            return any(spot["kind"] == "other-namespace"
                       for spot in product.query("diagnose")["blind_spots"])

        self.assertFalse(is_told())
        run("rdma", "system", "set", "netns", "exclusive")
        self.addCleanup(run, "rdma", "system", "set", "netns", "shared")
        wait_until(is_told, "diagnose says so")

    def test_a_survey_has_psns_and_counters_and_no_address_or_name(self) -> None:
        with netem(SERVER, PACE), workloads.endless_perftest("read", "-e"):
            product.rocectl("survey", "-o", "/run/survey.json")
        text = Path("/run/survey.json").read_text()
        self.assertNotRegex(text, r"192\.0\.2|c000:020|ib_read_bw")
        first, _, last = json.loads(text)["readings"]
        self.assertNotEqual(first["qps"], last["qps"])
        self.assertIn("hw_counters/sent_pkts", last["ports"][0]["counters"])
        self.assertTrue(any(query["has_peer_gid"] for query in last["queries"]))
