"""Traffic that runs while a test does something else, and what the records make of it."""

import itertools
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from roce import Connection
from sandbox import wait_for

COUNTERS = "packets", "bytes", "write_bytes", "messages"


def connections(count, first=0):
    """Return connections whose PSNs are too far apart for any doubt about their pairing."""
    return [Connection(client=f"198.18.{number // 250 % 250}.{number % 250 + 1}",
                       client_qp=2 * number + 2, server_qp=2 * number + 3,
                       psn=number * 7919 % (1 << 24))
            for number in range(first, first + count)]


@contextmanager
def flowing(wire, group):
    """Keep exchanges going round the group, from before the block until after it."""
    stop = Event()

    def send():
        for number, connection in enumerate(itertools.cycle(group)):
            if stop.is_set():
                return
            wire.exchange(connection)
            if number % 8 == 0:
                time.sleep(0.001)

    def wait_for_more(frames):
        target = wire.sent + frames
        wait_for(lambda: wire.sent >= target or sending.done(), "traffic flows")

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        try:
            wait_for_more(2 * len(group))
            yield
            wait_for_more(2)
        finally:
            stop.set()
        sending.result()


def totals(rows):
    """Add up sessions or records, by flow and counter."""
    sums = Counter()
    for row in rows:
        for way, end in ("s2d", "dst"), ("d2s", "src"):
            for name in COUNTERS if row[way] else ():
                sums[row[f"{end}_ip"], row[f"{end}_qp"], name] += row[way][name]
    return sums


def packets_in(rows):
    return sum(count for (_, _, name), count in totals(rows).items() if name == "packets")
