"""An earlier release, for tests of an upgrade: the oldest, or the commit in $ROCETOP_RELEASE."""

import functools
import os
import unittest
from pathlib import Path

from sandbox import BUILD_DIR, SOURCE_DIR, run

COMMIT = os.environ.get("ROCETOP_RELEASE", "0618551")


@functools.cache
def built_release() -> Path:
    """Return the folder of its programs."""
    if run("git", "-C", SOURCE_DIR, "cat-file", "-e", COMMIT, status=None).returncode != 0:
        raise unittest.SkipTest("the release is built from the git history, which is not here")
    run(SOURCE_DIR / "scripts/build-release", COMMIT, timeout=1800)
    return BUILD_DIR / f"release-{COMMIT}/build/bin"
