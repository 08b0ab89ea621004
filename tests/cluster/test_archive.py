"""The archive in roots that have nothing else of ours. scripts/check-cluster makes them."""

import http.server
import json
import os
import ssl
import threading
from contextlib import closing, contextmanager
from pathlib import Path

from harness import Case
from roce import Connection, Wire
from sandbox import NIC, PEER, SOURCE_DIR, Sandbox, run, wait_for
from terminal import Terminal

ROOTS = Path(os.environ["ROCETOP_ROOTS"])
RELEASES = ("bullseye", "bookworm", "trixie")
CAPTURE = SOURCE_DIR / "tests/captures/loss-write.pcap"


class Root:
    """It shares the sandbox's kernel file systems, and its directory, at the same paths."""

    def __init__(self, name, box):
        self.path, self.box = ROOTS / name, box
        run("mount", "-t", "tmpfs", "tmpfs", self.path / "tmp")
        for shared in "/dev", "/proc", "/sys", box.directory:
            inside = Path(f"{self.path}{shared}")
            inside.mkdir(parents=True, exist_ok=True)
            run("mount", "--rbind", shared, inside)
        self.capture = box.directory / CAPTURE.name
        self.capture.write_bytes(CAPTURE.read_bytes())

    def command(self, program, *arguments):
        return ["chroot", self.path, f"/opt/unpacked/bin/{program}", *arguments]

    def rocectl(self, *arguments, status=0):
        return run(*self.command("rocectl", *arguments), status=status)

    def query(self, *arguments):
        return json.loads(self.rocectl(*arguments, "--format", "json").stdout)


@contextmanager
def https_server(certificate, key):
    """It answers each request with an error, which a client that trusts it will get."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(418)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 8443), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield
        finally:
            server.shutdown()
            thread.join()


class Archive(Case):
    def test_it_counts_packets_and_reads_a_capture_with_and_without_verbs(self):
        for name in "glibc-2.28", *RELEASES, *(f"{release}-verbs" for release in RELEASES):
            with self.subTest(name), Sandbox() as box, closing(Wire(NIC, PEER)) as wire:
                root = Root(name, box)
                self.check_main_job(root, wire)
                self.check_verbs(root, has_them=name.endswith("-verbs"))
                root.rocectl("shutdown")

    def check_main_job(self, root, wire):
        self.assertIn("packet-loss", root.rocectl("--read", root.capture, "diagnose").stdout)
        root.rocectl("attach", NIC)
        wire.exchange(Connection(), writes=10)
        wait_for(lambda: root.query("statistics")["received_packets"] >= wire.sent, "all came")
        (session,) = root.query("cache")["sessions"]
        self.assertEqual([session[way]["packets"] for way in ("s2d", "d2s")], [10, 10])
        self.assertEqual(root.query("status")["warnings"], [])
        self.assertIn(session["src_ip"], run(*root.command("rocetop", "--frames=1")).stdout)

    def check_verbs(self, root, has_them):
        refusal = root.rocectl("attach", "rdma:mlx5_0", status=1).stderr
        self.assertIn("no such device" if has_them else "install libibverbs", refusal)
        notes = [check["detail"] for check in root.query("doctor", "--interval=0.1")["checks"]
                 if check["check"] == "verbs"]
        self.assertEqual(["libibverbs.so.1" in note for note in notes], [] if has_them else [True])
        maps = Path(f"/proc/{root.box.daemon_pid()}/maps").read_text()
        self.assertEqual(f"{root.path}/usr/lib/x86_64-linux-gnu/libibverbs.so" in maps, has_them)

    def test_the_live_view_finds_its_terminals_description(self):
        for release in RELEASES:
            with self.subTest(release), Sandbox() as box:
                root = Root(release, box)
                command = root.command("rocetop", "--read", root.capture, "--speed=0.05")
                terminal = Terminal(self, ["env", "TERM=screen", *command])
                terminal.wait_for("192.0.2.1", "Quit")
                terminal.press("q")
                terminal.wait_for("exit 0")

    def test_https_trusts_the_hosts_certificates_and_no_others(self):
        for bundle in ("ssl/certs/ca-certificates.crt",
                       "pki/ca-trust/extracted/pem/tls-ca-bundle.pem"):
            with self.subTest(bundle), Sandbox() as box:
                root = Root("bullseye", box)
                key, certificate = box.directory / "key.pem", box.directory / "certificate.pem"
                run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
                box.write_config('clickhouse-url = "https://127.0.0.1:8443"\n')
                run("mount", "-t", "tmpfs", "tmpfs", root.path / "etc")
                with https_server(certificate, key):
                    self.assertIn("cannot reach", root.rocectl("--fleet", "cache", status=1).stderr)
                    run("install", "-D", certificate, root.path / "etc" / bundle)
                    self.assertIn("answered 418", root.rocectl("--fleet", "cache", status=1).stderr)
