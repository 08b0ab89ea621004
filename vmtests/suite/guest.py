"""The virtual machine that the suite runs in: its places, and running commands there."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# The suite rewires the first network namespace, which on a real host is somebody's network.
if "ROCETOP_VM_KEEP" not in os.environ:
    raise RuntimeError("this suite runs only in a virtual machine; start it with vmtests/run")

KEEP_DIR = Path(os.environ["ROCETOP_VM_KEEP"])
BUILD_DIR = Path(os.environ["ROCETOP_BUILD_DIR"])

# Only a hang should reach this, however loaded the emulating host is.
TIMEOUT_S = 120

Argument = str | int | Path


def run(*command: Argument, timeout: float = TIMEOUT_S) -> str:
    """Return the standard output of a command that must succeed."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, timeout=timeout, check=False)
    if result.returncode != 0:
        raise AssertionError(
            f"{' '.join(words)} exited with {result.returncode}\n{result.stdout}{result.stderr}"
        )
    return result.stdout


@contextmanager
def background(*command: Argument) -> Iterator[subprocess.Popen[str]]:
    """Run a command for no longer than the block, with both outputs on one pipe."""
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_until(condition: Callable[[], object], what: str, timeout: float = 30,
               pause: float = 0.1) -> None:
    asked = time.monotonic()
    deadline = asked + timeout
    while not condition():
        now = time.monotonic()
        if now > deadline:
            raise AssertionError(f"waited {timeout} s until {what}")
        # Under emulation, starting programs to ask would take most of a CPU from what is awaited.
        time.sleep(max(pause, min(3 * (now - asked), 1)))
        asked = time.monotonic()
