"""rocectl and roced, as a user meets them."""

import functools
import json
import os
import re
import signal
import socket
import struct
from pathlib import Path
from typing import Any

from guest import BUILD_DIR, run, wait_until

RUN_DIR = Path("/run/rocetop")
PIN_DIR = Path("/sys/fs/bpf/rocetop")

Json = dict[str, Any]


@functools.cache
def _isolate() -> None:
    # The other default places are the guest's own, but /etc and /var are the host's.
    os.environ.pop("ROCETOP_RUN_DIR", None)
    os.environ.pop("ROCETOP_PIN_DIR", None)
    os.environ["ROCETOP_CONFIG_DIR"] = "/run/rocetop-config"
    os.environ["ROCETOP_STATE_DIR"] = "/run/rocetop-state"
    os.mkdir(os.environ["ROCETOP_CONFIG_DIR"])


@functools.cache
def _keep_in_memory() -> None:
    """Have the overlay copy rocectl's libraries: to open each on the host takes most of a run."""
    libraries = run("env", "LD_TRACE_LOADED_OBJECTS=1", BUILD_DIR / "bin/rocectl")
    run("touch", *re.findall(r"=> (/\S+)", libraries))


def rocectl(*arguments: str) -> str:
    _isolate()
    _keep_in_memory()
    return run(BUILD_DIR / "bin/rocectl", *arguments)


def query(*command: str) -> Json:
    answer: Json = json.loads(rocectl(*command, "--format", "json"))
    return answer


def sessions() -> list[Json]:
    return list(query("cache")["sessions"])


def attach(*interfaces: str, hook: str) -> None:
    rocectl("attach", *interfaces, "--hook", hook, "--yes")


def watch_without_packets() -> None:
    """Leave roced running, with nothing attached."""
    attach("lo", hook="tc")
    rocectl("detach", "--all")


def daemon_pid() -> int | None:
    """Ask the kernel who listens on roced's socket."""
    for path in filter(Path.is_socket, RUN_DIR.glob("*")):
        with socket.socket(socket.AF_UNIX) as connection:
            if connection.connect_ex(str(path)) == 0:
                credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                return int(struct.unpack("iII", credentials)[0])
    return None


def kill_daemon() -> None:
    """End roced without giving it the chance to clean up."""
    pid = daemon_pid()
    if pid is None:
        raise AssertionError("roced is not running")
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{pid}").exists(), "roced is gone")
