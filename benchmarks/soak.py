"""Whether the service stays flat under a mixed load: `python -m benchmarks.soak [--minutes 20]`.

Caches fill, and live output is kept for five minutes, so the first 40% of the run is not judged.
The rest is cut in two, and the medians of the halves are compared.
"""

import argparse
import random
import statistics
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import redis

from benchmarks.harness import report, service
from benchmarks.mixed_load import WEIGHTS, Tenant, Visit, play
from tests.registry.upstream import Upstream
from tests.stack import Stack
from toolbelt.sandbox import engine, images
from toolbelt.sandbox.containers import INSTALLATION_LABEL

TENANTS = 2
SAMPLE_SECONDS = 10
WARM_UP_SHARE = 0.4
TOLERATED_SHARE = 0.03
TOLERATED = {"MB": 2, "descriptors": 4, "threads": 3, "keys": 30, "containers": 1, "volumes": 1, "clients": 3}
"""Growth that is taken for noise, by the last word of a measure's name."""

Sample = dict[str, float]


class Gauges:
    def __init__(self, stack: Stack) -> None:
        self._processes = {"API": [stack.api.pid], "worker": [stack.workers[0].pid]}
        self._redis = redis.Redis(port=stack.redis_port)
        self._docker = engine.connect().api
        installation = stack.installation()
        installation.database.close()
        self._ours = {"label": f"{INSTALLATION_LABEL}={installation.id}"}
        self._lasting = {container["Id"] for container in self._docker.containers(filters=self._ours)}

    def sample(self) -> Sample:
        containers = self._docker.containers(all=True, filters=self._ours)
        sample: Sample = {}
        for name, pids in (self._processes | {"runners'": self._runners(containers)}).items():
            processes = [psutil.Process(pid) for pid in pids]
            sample[f"{name} memory, MB"] = sum(each.memory_info().rss for each in processes) / 2**20
            sample[f"{name} threads"] = sum(each.num_threads() for each in processes)
            with suppress(psutil.AccessDenied):
                sample[f"{name} descriptors"] = sum(each.num_fds() for each in processes)
        return sample | {
            "Redis keys": self._redis.dbsize(),
            "Redis memory, MB": self._redis.info("memory")["used_memory"] / 2**20,
            "Redis clients": self._redis.info("clients")["connected_clients"],
            "containers": len(containers),
            "volumes": len(self._docker.volumes(self._ours)["Volumes"] or ()),
        }

    def _runners(self, containers: list[dict[str, str]]) -> list[int]:
        """Of the sandboxes that have been there all along, if the engine is on this host."""
        self._lasting &= {container["Id"] for container in containers}
        pids = [self._docker.inspect_container(id)["State"]["Pid"] for id in self._lasting]
        return [pid for pid in pids if pid and psutil.pid_exists(pid)]


def load(stack: Stack, upstream: Upstream, seconds: float, rate: float) -> tuple[list[Sample], int]:
    """The samples, and how many visits failed."""
    tenants, chance = [Tenant(stack, upstream.url) for _ in range(TENANTS)], random.Random(1)
    outcomes: Counter[str] = Counter()

    def attempt(visit: Visit, tenant: Tenant) -> None:
        try:
            play(visit, tenant)
            outcomes["passed"] += 1
        except Exception:
            outcomes["failed"] += 1
            print(traceback.format_exc(limit=-2)[-1000:], file=sys.stderr, flush=True)

    for tenant in tenants:
        for visit in WEIGHTS:
            attempt(visit, tenant)
    gauges, started = Gauges(stack), time.monotonic()
    samples: list[Sample] = []
    with ThreadPoolExecutor(32) as visitors:
        for index, visit in enumerate(chance.choices([*WEIGHTS], [*WEIGHTS.values()], k=int(seconds * rate))):
            time.sleep(max(0, started + index / rate - time.monotonic()))
            visitors.submit(attempt, visit, chance.choice(tenants))
            if index / rate >= len(samples) * SAMPLE_SECONDS:
                with suppress(psutil.NoSuchProcess):
                    samples.append(gauges.sample())
                print(f"{index / rate:5.0f} s", *(f"{v:.0f}" for v in samples[-1].values()), flush=True)
                upstream.requests.clear()
                upstream.calls.clear()
    print(f"{outcomes['passed']:,} visits passed and {outcomes['failed']} failed")
    return samples, outcomes["failed"]


def stays_flat(name: str, values: list[float]) -> bool:
    judged = values[int(len(values) * WARM_UP_SHARE) :]
    middle = len(judged) // 2
    earlier, later = statistics.median(judged[:middle]), statistics.median(judged[middle:])
    flat = later - earlier <= max(TOLERATED[name.split()[-1]], earlier * TOLERATED_SHARE)
    figures = f"{values[0]:.0f}, {earlier:.0f}, {later:.0f}"
    report(name, figures, f"{max(values):.0f}", "flat" if flat else "GROWS")
    return flat


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=float, default=3, help="visits a second, each of a few requests")
    parser.add_argument("--log", type=Path, help="where to keep the service's log")
    options = parser.parse_args()
    with service(trusted_hosts="127.0.0.1") as stack, Upstream() as upstream:
        for image in ("node", "rust", "convert"):
            images.ensure_image(engine.connect(), image)
        samples, failures = load(stack, upstream, options.minutes * 60, options.rate)
        if options.log:
            options.log.write_text(stack.log())
    report("", "start, earlier, later", "most")
    verdicts = [stays_flat(name, [sample[name] for sample in samples]) for name in samples[0]]
    sys.exit(bool(failures) or not all(verdicts))


if __name__ == "__main__":
    main()
