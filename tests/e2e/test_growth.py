"""The table's memory: none before an attach, more with each flow, and less as they age."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import SandboxCase
from sandbox import query, rocectl, run, wait_for
from traffic import connections, packets_in, totals

PAGE_FLOWS = 8192
SESSIONS_AT_A_TIME = 3500  # fewer flows than are kept ready, so that no test races the daemon


class Growth(SandboxCase):
    def setUp(self):
        super().setUp()
        self.sessions = 0

    def pages(self, name="flows"):
        return len(list(self.box.pin_dir.glob(f"table-*/{name}-*")))

    def add_sessions(self):
        for connection in connections(SESSIONS_AT_A_TIME, self.sessions):
            self.wire.exchange(connection)
        self.sessions += SESSIONS_AT_A_TIME

    def wait_for_room(self):
        wait_for(lambda: self.pages() * PAGE_FLOWS > 2 * self.sessions + PAGE_FLOWS, "it grows")
        self.assertEqual(query("status")["not_counted"]["table_full"], 0)

    def test_nothing_is_loaded_until_an_attach(self):
        def holds_pages():
            details = Path(f"/proc/{self.box.daemon_pid()}/fdinfo").iterdir()
            # A client's connection may close meanwhile.
            return re.search(rf"value_size:\s+640\nmax_entries:\s+{PAGE_FLOWS}\n",
                             run("cat", *details, status=None).stdout)

        self.box.start_daemon()
        self.assertFalse(holds_pages())
        self.attach()
        self.assertTrue(holds_pages())
        self.assertEqual(self.pages(), 2)

    def test_it_grows_past_65536_sessions_and_gives_the_memory_back(self):
        def ledger_size():
            return next(self.box.run_dir.glob("*/ledger-*")).stat().st_size

        self.box.write_config("inactive-timeout = 500\nhistory = false\n")
        self.attach()
        for _ in range(2):
            self.sessions = 0
            rocectl("config", "set", "inactive-timeout", 500)
            while self.sessions < 70_000:
                self.add_sessions()
                self.wait_for_room()
            self.assert_fields(self.wait_until_received(), active=self.sessions)

            rocectl("config", "set", "inactive-timeout", 5)
            wait_for(lambda: self.pages() == 2 and ledger_size() < 8 << 20, "the memory is back")
            self.assertEqual([self.pages(name) for name in ("links", "seats", "troubles")], [1] * 3)
        self.assertEqual(self.wait_until_received()["not_counted"]["table_full"], 0)

        self.box.stop_daemon()
        self.attach()
        self.assertEqual(query("status")["warnings"], [])

    def test_kills_while_it_grows_lose_nothing(self):
        self.record_to_file("inactive-timeout = 500\nreport-interval = 5\n")
        self.attach()
        for _ in range(4):
            with ThreadPoolExecutor(1) as pool:
                before = self.pages()
                sending = pool.submit(self.add_sessions)
                wait_for(lambda: self.pages() > before or sending.done(), "a page is being added",
                         longest_pause=0.0005)
                self.box.stop_daemon()
            sending.result()
            self.attach()
            self.wait_for_room()
        self.assert_fields(self.wait_until_received(), active=self.sessions, aged=0)
        sessions = query("cache")["sessions"]
        self.assertEqual(packets_in(sessions), self.wire.sent)
        self.assertEqual(totals(self.assert_all_recorded()), totals(sessions))
