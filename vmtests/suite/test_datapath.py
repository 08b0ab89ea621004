"""The GoogleTest cases that load the datapath, on this kernel's verifier and JIT."""

import json
import sys
import unittest
from pathlib import Path

from guest import BUILD_DIR, run

REPORT = Path("/run/datapath_tests.json")


class Datapath(unittest.TestCase):
    def test_kernel_cases(self) -> None:
        # Test runs on these kernels cannot split a small frame between buffers, so that case is
        # left to the host's kernel.
        cases = "*Xdp*:*Tc*-*MayEndWithinAnyHeader*"
        run(BUILD_DIR / "tests/datapath_tests", f"--gtest_filter={cases}", "--gtest_brief=1",
            f"--gtest_output=json:{REPORT}", timeout=600)

        # GoogleTest also succeeds when the filter matches nothing, or every case skips.
        suites = json.loads(REPORT.read_text())["testsuites"]
        results = {f"{suite['name']}.{case['name']}": case["result"]
                   for suite in suites for case in suite["testsuite"]}
        print(f"{len(results)} cases", end=" ", file=sys.stderr)
        self.assertTrue(any("Xdp" in name for name in results))
        self.assertTrue(any("Tc" in name for name in results))
        self.assertEqual([name for name, result in results.items() if result != "COMPLETED"], [])
