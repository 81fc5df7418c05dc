"""Numbered calls against a cluster whose parts are killed, frozen and restarted.

Each call reports its number to a ledger outside the cluster, which shows what ran twice, and appends it
to a file in its workspace, which shows what was lost.
"""

import itertools
import random
import re
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.scale.cluster import Cluster
from tests.stack import eventually, stop
from toolbelt.store.batch import UNREACHABLE
from toolbelt.store.workers import LEASE_SECONDS

RECOVERY_SECONDS = 90
"""Past this the run fails. The promised time is for the benchmark to judge."""
EXCUSED = {"worker_lost", "sandbox_lost", "sandbox_unavailable", "connection_refused"}


@contextmanager
def ledger():
    """Yields its URL, and a count of the requests for each number."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(int(self.path[1:]))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", seen
        server.shutdown()


@dataclass
class Rollback:
    workspace_id: str
    snapshot_id: str
    lost: set[int]
    engine: str
    """The address of the engine that acknowledged the last of them."""


@dataclass
class Agent:
    """Makes one call at a time in one workspace, and knows what its file must hold."""

    workspace_id: str
    acknowledged: set[int] = field(default_factory=set)
    engine: str = ""
    announced: list[str] = field(default_factory=list)
    answered_since: float = 0
    """When the latest shell call that succeeded was sent."""


class FaultRun:
    def __init__(self, cluster: Cluster, ledger_url, seen, seed=0, agents=8):
        self.cluster, self.random = cluster, random.Random(seed)
        self.agents = [Agent(f"w{number}") for number in range(agents)]
        self.outcomes: dict[int, str | None] = {}
        self.rollbacks: list[Rollback] = []
        self.recoveries: list[tuple[str, float]] = []
        self._ledger_url, self._seen = ledger_url, seen
        self._user = cluster.user()
        self._numbers = itertools.count()
        self._finished = threading.Event()
        self._callers = []

    @contextmanager
    def load(self, pause_seconds):
        with ThreadPoolExecutor(len(self.agents)) as pool:
            self._callers = [pool.submit(self._keep_calling, agent, pause_seconds) for agent in self.agents]
            try:
                self.await_answers()
                yield
                self.await_answers()
            finally:
                self._finished.set()
        for caller in self._callers:
            caller.result()

    def inflict(self, *faults):
        """Several faults overlap. The time until every workspace has answered again is kept."""
        started = time.monotonic()
        repairs = [getattr(self, fault)() for fault in faults]
        for repair in repairs:
            next(repair)
        self.await_answers()
        self.recoveries.append(("+".join(faults), time.monotonic() - started))
        for repair in repairs:
            next(repair, None)
        self.cluster.await_workers()

    def await_answers(self):
        def answered():
            for caller in self._callers:
                assert not caller.done(), caller.result()
            return all(agent.answered_since > since for agent in self.agents)

        since = time.monotonic()
        eventually(answered, RECOVERY_SECONDS, "every workspace answering")

    def kill_worker(self):
        """Half the time its supervisor restarts it at once."""
        address = self.cluster.kill(self.cluster.busiest_worker(self.random))
        if at_once := self.random.random() < 0.5:
            self.cluster.add_worker(address)
        yield
        if not at_once:
            self.cluster.add_worker(address)

    def freeze_worker(self):
        worker, started = self.cluster.busiest_worker(self.random), time.monotonic()
        worker.send_signal(signal.SIGSTOP)
        yield
        time.sleep(max(0, started + LEASE_SECONDS + 2 - time.monotonic()))
        worker.send_signal(signal.SIGCONT)

    def kill_api(self):
        self.cluster.restart_api(self.random.choice(list(self.cluster.api_by_port)), signal.SIGKILL)
        yield

    def restart_redis(self):
        stop(self.cluster.stack.redis, signal.SIGKILL)
        time.sleep(self.random.uniform(0, 2))
        self.cluster.stack.start_redis()
        yield

    def restart_postgres(self):
        """Sometimes for longer than a lease, which must cost no worker its own."""
        self.cluster.postgres.stop()
        time.sleep(self.random.choice([0, 1, LEASE_SECONDS + 2]))
        self.cluster.postgres.start()
        yield

    def stop_engine(self):
        self.cluster.stop_last_engine()
        yield

    def check(self):
        """Call it after the load has ended, with the workers still up."""
        runs = Counter(self._seen)
        assert not [number for number, count in runs.items() if count > 1], "Calls ran twice"
        assert all(runs[number] for number, error in self.outcomes.items() if not error), "Calls did not run"
        assert set(self.outcomes.values()) <= {None, *EXCUSED}, Counter(self.outcomes.values())
        assert "Traceback" not in self.cluster.stack.log()
        assert self.cluster.count("executions WHERE finished_at IS NULL") == 0
        assert self.cluster.count(f"executions WHERE user_id = '{self._user.user_id}'") == len(self.outcomes)
        for rollback in self.rollbacks:
            if rollback.lost and rollback.engine in self.cluster.addresses:
                assert rollback.lost <= self._recovered(rollback), rollback
        eventually(lambda: not self.cluster.orphans(), RECOVERY_SECONDS, "the removal of orphans")

    def _keep_calling(self, agent, pause_seconds):
        chance = random.Random(agent.workspace_id)
        while not self._finished.wait(chance.uniform(0, 2 * pause_seconds)):
            number, sent_at = next(self._numbers), time.monotonic()
            url = f"{self._ledger_url}/{number}"
            if chance.random() < 0.15:
                reply = self._send(number, chance, {"tool": "http.post", "args": {"url": url}})
            else:
                command = (
                    f"curl -fsS --noproxy '' -x 127.0.0.1:3128 -X POST {url} && echo {number} >> log"
                    f" && sleep {chance.choice([0, 0, 0.05, 0.3])} && cat log"
                )
                tool = chance.choice(["bash", "shell.exec"])
                body = {"tool": tool, "args": {"command": command}, "workspace_id": agent.workspace_id}
                reply = self._send(number, chance, body)
                self._judge(agent, number, reply, sent_at)
            self.outcomes[number] = reply.get("error_code")

    def _send(self, number, chance, body):
        """As a careful client does: to any API, again and again under one key, until there is an answer."""
        path = chance.choice(["/api/v1/tools/execute", "/api/v1/executions"])
        deadline = time.monotonic() + 2 * RECOVERY_SECONDS
        while time.monotonic() < deadline:
            url = f"http://127.0.0.1:{chance.choice(list(self.cluster.api_by_port))}"
            with suppress(httpx.TransportError):
                headers = {"idempotency-key": str(number)}
                response = self._user.post(url + path, json=body | {"timeout": 120}, headers=headers)
                if response.status_code != 503:
                    assert response.is_success, response.text
                    view = f"{url}/api/v1/executions/{response.json()['execution_id']}"
                    reply = self._user.get(view, params={"wait": 60}).json()
                    if reply.get("finished_at"):
                        return reply
            time.sleep(0.1)
        raise AssertionError(f"Call {number} never ended")

    def _judge(self, agent, number, reply, sent_at):
        agent.announced += re.findall(r"rolled back .* snapshot (snap_\w+)", reply.get("notice") or "")
        if not reply["success"] or not reply["result"]["success"]:
            # While the database is down no policy can be read, so the sandbox's connections are refused.
            refused = UNREACHABLE in (reply["notice"] or "")
            reply["error_code"] = reply["error_code"] or ("connection_refused" if refused else str(reply))
            return
        present = set(map(int, reply["result"]["stdout"].split()))
        lost = agent.acknowledged - present
        assert agent.announced or not lost, f"{agent.workspace_id} lost {lost} unannounced: {reply}"
        if agent.announced:
            self.rollbacks.append(Rollback(agent.workspace_id, agent.announced[0], lost, agent.engine))
        assert number in present
        agent.acknowledged, agent.announced = present, []
        agent.engine, agent.answered_since = self.cluster.engine_of(reply["worker_id"]), sent_at

    def _recovered(self, rollback):
        base, wanted = f"/api/v1/workspaces/{rollback.workspace_id}", {"snapshot_id": rollback.snapshot_id}
        eventually(lambda: self._user.post(f"{base}/restore", json=wanted).is_success, RECOVERY_SECONDS)
        return set(map(int, self._user.get(f"{base}/files/log").text.split()))
