"""Timing contenders side by side, and printing the result."""

import time
import tracemalloc
from typing import Any, NamedTuple

import numpy as np

SETTLE = 0.15  # seconds for the last contender's idle BLAS or TBB threads to stop spinning


class Lap(NamedTuple):
    seconds: float
    result: Any


def race(contenders, rounds=3, calls=1):
    """Each contender's best time over interleaved rounds. One that is far behind the best peer drops out."""
    laps = {}
    for _ in range(rounds):
        peers = [lap.seconds for name, lap in laps.items() if name != "kernelopt"]
        for name, contender in contenders.items():
            if name != "kernelopt" and name in laps and laps[name].seconds > max(1.5 * min(peers), 1):
                continue
            time.sleep(SETTLE)
            started = time.perf_counter()
            for _ in range(calls):
                result = contender()
            lap = Lap((time.perf_counter() - started) / calls, result)
            laps[name] = min(laps.get(name, lap), lap, key=lambda lap: lap.seconds)
    return laps


class Table:
    """Rows of one comparison, printed as they arrive."""

    def __init__(self, title):
        self.ratios = []
        print(
            f"\n{title}\n  {'case':30}{'kernelopt':>11}{'gap':>7}   "
            f"{'fastest peer':14}{'time':>11}{'gap':>7}{'ratio':>8}"
        )

    def add(self, case, laps, gaps=None, note=""):
        ours, gaps = laps["kernelopt"], gaps or {}
        peer = min((name for name in laps if name != "kernelopt"), key=lambda name: laps[name].seconds)
        own_gap, peer_gap = (
            f"{gaps[name](laps[name].result):.0e}" if name in gaps else "" for name in ("kernelopt", peer)
        )
        self.ratios.append(laps[peer].seconds / ours.seconds)
        print(
            f"  {case:30}{duration(ours.seconds):>11}{own_gap:>7}   {peer:14}{duration(laps[peer].seconds):>11}"
            f"{peer_gap:>7}{self.ratios[-1]:7.2f}×  {note}".rstrip(),
            flush=True,
        )

    def summarize(self):
        print(f"  geometric mean {np.exp(np.log(self.ratios).mean()):.2f}×, least {min(self.ratios):.2f}×")


def measured(work):
    """work()'s seconds, its result, and the most MB that it had allocated at once, whether touched or not."""
    tracemalloc.start()
    started = time.perf_counter()
    result = work()
    seconds, peak = time.perf_counter() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, result, peak / 1e6


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"
