"""More workers, workspaces, waiting callers and history: `python -m benchmarks.scale [PART ...]`."""

import asyncio
import json
import resource
import secrets
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import psutil

from benchmarks.harness import Caller, measure, measure_together, report, service
from tests.stack import Postgres, Stack, User, eventually
from toolbelt.store.executions import FIELDS
from toolbelt.store.prepared import Prepared

SLOTS = 4
SLEEP_SECONDS = 0.5
WORKSPACES = 200
CALLERS = 2_000
STORED = 1_000_000
QUEUED = 10_000


def cpu_percent(stack: Stack, seconds: float = 10) -> float:
    """Of one core, for the API, the workers and Redis together."""

    def used_seconds() -> float:
        processes = (psutil.Process(each.pid) for each in (stack.api, stack.redis, *stack.workers))
        return float(sum(sum(process.cpu_times()[:2]) for process in processes))

    before = used_seconds()
    time.sleep(seconds)
    return (used_seconds() - before) / seconds * 100


def memory_mb(pid: int) -> int:
    return int(psutil.Process(pid).memory_info().rss / 1e6)


def workers() -> None:
    report(
        f"Calls that sleep {SLEEP_SECONDS} s, {SLOTS} at once per worker",
        "a second",
        "of linear (target 90%)",
    )
    alone = 0.0
    with Postgres() as postgres:
        for count in (1, 2, 4):
            with service(workers=count, sandbox_calls=SLOTS, database_url=postgres.new_database()) as stack:
                rate = _sleeping_rate(stack, count)
                alone = alone or rate
                report(f"  {count} workers", f"{rate:.1f}", f"{rate / count / alone:.0%}")


def _sleeping_rate(stack: Stack, count: int) -> float:
    user = stack.user()
    eventually(
        lambda: [w["state"] for w in user.get("/api/v1/admin/workers").json()["data"]] == ["ready"] * count
    )
    callers = [Caller(user, f"w{number}") for number in range(2 * SLOTS * count)]
    for caller in callers:
        caller.bash()
    started = time.monotonic()

    def count_calls(caller: Caller) -> int:
        """Those that end in the ten seconds when every caller is at work."""
        counted = 0
        while True:
            caller.call("bash", {"command": f"sleep {SLEEP_SECONDS}"})
            if (seconds := time.monotonic() - started) >= 12:
                return counted
            counted += seconds >= 2

    with ThreadPoolExecutor(len(callers)) as pool:
        return sum(pool.map(count_calls, callers)) / 10


def workspaces() -> None:
    with service() as stack:
        user = stack.user()
        callers = [Caller(user, f"w{number}") for number in range(WORKSPACES)]
        alone, started = measure(callers[0].bash), time.monotonic()
        with ThreadPoolExecutor(8) as pool:
            list(
                pool.map(
                    lambda caller: caller.call("bash", {"command": f"me={caller.workspace_id}"}), callers
                )
            )
        report(
            f"{WORKSPACES} live workspaces on one worker", f"started in {time.monotonic() - started:.0f} s"
        )
        # New connections, since the API closes those that stay idle.
        callers = [Caller(user, caller.workspace_id) for caller in callers]
        for caller in callers:
            assert caller.call("bash", {"command": "echo $me"})["stdout"].strip() == caller.workspace_id
        turns = iter(callers * 3)
        report(
            "  warm bash, in each by turns / in one alone", measure(lambda: next(turns).bash(), 500), alone
        )
        report(
            "  8 callers at once",
            f"{measure_together([c.bash for c in callers[:8]]).per_second:.0f} a second",
        )
        report(
            "  worker's memory, idle CPU",
            f"{memory_mb(stack.workers[0].pid)} MB",
            f"{cpu_percent(stack):.1f}%",
        )
        started = time.monotonic()
        stack.workers[0].terminate()
        stack.workers[0].wait()
        saved = sum(
            bool(each["saved_at"]) for each in user.get("/api/v1/workspaces?limit=1000").json()["data"]
        )
        report("  drain", f"{time.monotonic() - started:.0f} s", f"{saved} saved")


def callers() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with service() as stack:
        asyncio.run(_await_together(stack, stack.user()))


async def _await_together(stack: Stack, user: User) -> None:
    """Each caller waits for a call of its own, queued behind a long one in one of eight shells."""
    bystander = Caller(stack.user())
    alone = measure(bystander.bash)
    blocking = {"command": "sleep 600", "timeout": 600}
    blockers = [user.submit("bash", blocking, workspace_id=f"w{number}") for number in range(8)]
    waiting = [asyncio.create_task(_echo(stack, user, number)) for number in range(CALLERS)]
    count_queued = partial(_sql, stack, "SELECT count(*) FROM executions WHERE status = 'queued'")
    await asyncio.to_thread(eventually, lambda: count_queued() == [(CALLERS,)], 120)
    report(
        f"{CALLERS} callers awaiting one API",
        f"{memory_mb(stack.api.pid)} MB",
        f"{cpu_percent(stack):.1f}% CPU",
    )
    report("  another's warm bash, meanwhile / before", measure(bystander.bash, 1000), alone)
    started = time.monotonic()
    for blocker in blockers:
        user.post(f"/api/v1/executions/{blocker}/cancel")
    assert await asyncio.gather(*waiting) == [f"{number}\n" for number in range(CALLERS)]
    report("  all run and answered", f"in {time.monotonic() - started:.1f} s")


async def _echo(stack: Stack, user: User, number: int) -> Any:
    request = {"tool": "bash", "args": {"command": f"echo {number}"}, "workspace_id": f"w{number % 8}"}
    body = json.dumps(request | {"timeout": 600})
    reader, writer = await asyncio.open_connection("127.0.0.1", stack.port)
    writer.write(
        f"POST /api/v1/tools/execute HTTP/1.1\r\nhost: toolbelt\r\nauthorization: Bearer {user.key}\r\n"
        f"x-allternit-user-id: {user.user_id}\r\nconnection: close\r\n"
        f"content-length: {len(body)}\r\n\r\n{body}".encode()
    )
    reply = await reader.read()
    writer.close()
    return json.loads(reply.partition(b"\r\n\r\n")[2])["result"]["stdout"]


def history() -> None:
    with Postgres() as postgres:
        for name, settings in {"SQLite": {}, "PostgreSQL": {"database_url": postgres.new_database()}}.items():
            with service(**settings) as stack:
                _with_history(name, stack, stack.user())


def _with_history(name: str, stack: Stack, user: User) -> None:
    before = measure(Caller(user).bash, 500)
    _copy_first_execution(stack, STORED)
    report(f"{name}: warm bash with {STORED:,} stored / none", measure(Caller(user).bash, 500), before)
    listing = measure(partial(user.get, "/api/v1/executions"), 20)
    report("  listing the newest; idle CPU", listing, f"{cpu_percent(stack):.1f}%")
    blocker = user.submit("bash", {"command": "sleep 600", "timeout": 600})
    eventually(lambda: user.wait(blocker, 0)["status"] == "running")
    unstarted = {"finished_at": "NULL", "worker_id": "NULL", "start_by": "start_by + 9000"}
    _copy_first_execution(stack, QUEUED, status="'queued'", **unstarted)
    beside = measure(Caller(stack.user()).bash, 500)
    report(f"  with another's {QUEUED:,} queued too; idle CPU", beside, f"{cpu_percent(stack):.1f}%")
    user.post(f"/api/v1/executions/{blocker}/cancel")


def _copy_first_execution(stack: Stack, count: int, **changed: str) -> None:
    columns = {field: field for field in FIELDS if field != "seq"}
    columns |= {"id": f"'exec_0{secrets.token_hex(4)}' || (number + {10 * STORED})", **changed}
    for start in range(0, count, QUEUED):
        _sql(
            stack,
            f"WITH RECURSIVE numbers(number) AS (SELECT {start} UNION ALL SELECT number + 1 FROM numbers"
            f" WHERE number < {start + QUEUED - 1}) INSERT INTO executions ({', '.join(columns)})"
            f" SELECT {', '.join(columns.values())} FROM numbers, executions WHERE seq = 1",
        )


def _sql(stack: Stack, sql: str) -> list[tuple[Any, ...]]:
    database = stack.installation().database
    with database.transaction() as session:
        rows = Prepared(sql)(session)
    database.close()
    return rows


if __name__ == "__main__":
    parts = {part.__name__: part for part in (workers, workspaces, callers, history)}
    for name in sys.argv[1:] or parts:
        parts[name]()
