"""The long fault run: `python -m benchmarks.faults [--calls 10000] [--faults 100] [--seed 0]`.

It needs root, since it starts two engines of its own, and PostgreSQL, Redis and SeaweedFS.
"""

import argparse
import os
import statistics
import time
from collections import Counter, defaultdict
from contextlib import ExitStack

from benchmarks.harness import report
from tests.scale.cluster import cluster
from tests.scale.fault_run import FaultRun, ledger
from tests.scale.servers import another_engine, s3
from tests.stack import Postgres
from toolbelt.sandbox import engine

REPEATED = ["kill_worker", "kill_worker", "freeze_worker", "kill_api", "restart_redis", "restart_postgres"]
TARGET_SECONDS = 10


def inflict_all(run: FaultRun, faults: int, calls: int) -> None:
    """The engine stops for good three quarters of the way through. Every fifth round has two faults."""
    count = 0
    while count < faults:
        chosen = [run.random.choice(REPEATED)]
        if count >= faults * 3 // 4 and len(run.cluster.addresses) > 1:
            chosen = ["stop_engine"]
        elif len(run.recoveries) % 5 == 4:
            chosen.append(run.random.choice([each for each in REPEATED[3:] if each != chosen[0]]))
        run.inflict(*chosen)
        count += len(chosen)
        print(f"{count:>4} {run.recoveries[-1][0]:<32}{run.recoveries[-1][1]:5.1f} s", flush=True)
        while len(run.outcomes) < calls * count // faults:
            run.await_answers()


def summarise(run: FaultRun) -> None:
    seconds = defaultdict(list)
    for fault, taken in run.recoveries:
        seconds["two at once" if "+" in fault else fault].append(taken)
    report("Until every workspace answered", "times", "median", "worst")
    for fault, times in sorted(seconds.items()):
        report(f"  {fault}", len(times), f"{statistics.median(times):.1f} s", f"{max(times):.1f} s")
    slowest = max(seconds["kill_worker"] + seconds["freeze_worker"], default=0)
    report(f"A dead worker's workspaces (target {TARGET_SECONDS} s)", f"{slowest:.1f} s at worst")
    for outcome, count in Counter(error or "succeeded" for error in run.outcomes.values()).most_common():
        report(f"Calls: {outcome}", count)
    for_good = [each for each in run.rollbacks if each.engine not in run.cluster.addresses]
    report("Announced rollbacks", len(run.rollbacks), f"{len(for_good)} from the stopped engine")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"calls": 10_000, "faults": 100, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, started = parser.parse_args(), time.monotonic()
    with ExitStack() as stack:
        os.environ["DOCKER_HOST"] = stack.enter_context(engine.ensure_running())
        stack.enter_context(s3())
        first, last = stack.enter_context(another_engine()), stack.enter_context(another_engine())
        postgres = stack.enter_context(Postgres())
        hosts = stack.enter_context(cluster(postgres, first.address, last, workers=(2, 1), save_seconds=20))
        ledger_url, seen = stack.enter_context(ledger())
        run = FaultRun(hosts, ledger_url, seen, options.seed)
        with run.load(pause_seconds=0.05):
            inflict_all(run, options.faults, options.calls)
        summarise(run)
        run.check()
        hosts.drain()
        assert not hosts.orphans(), hosts.orphans()
    print(f"Nothing ran twice, was lost unannounced or was left over, in {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
