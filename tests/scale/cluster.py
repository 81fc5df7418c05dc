"""Two APIs and some workers, on PostgreSQL, S3 and more than one engine."""

import json
import secrets
import signal
from contextlib import closing, contextmanager, suppress

import docker
import psycopg

from tests.stack import Stack, eventually, free_port, stop
from toolbelt.sandbox.containers import INSTALLATION_LABEL, WORKER_LABEL


class Cluster:
    def __init__(self, stack, postgres, addresses, last_engine):
        self.stack, self.postgres = stack, postgres
        self.addresses = list(addresses)
        """Of the engines that still run."""
        self.api_by_port = {stack.port: stack.api}
        self._last_engine = last_engine
        self._address_by_worker, self._address_by_id = {}, {}

    def user(self):
        return self.stack.user(organization_id="trusted", user_id=secrets.token_hex(4))

    def add_worker(self, address, **settings):
        worker = self.stack.start_worker(docker_host=address, **settings)
        self._address_by_worker[worker] = address
        return worker

    @property
    def workers(self):
        """Those that are alive, and whose engine is."""
        return [w for w, at in self._address_by_worker.items() if w.poll() is None and at in self.addresses]

    def await_workers(self):
        """As a supervisor would, it restarts any that refused to start while the database was down."""

        def ready():
            for refused in [worker for worker in self._address_by_worker if worker.poll() == 1]:
                self.add_worker(self._address_by_worker.pop(refused))
            return {
                pid for (pid,) in self.query("SELECT pid FROM workers WHERE state = 'ready' AND pool > 0")
            }

        eventually(lambda: ready() == {worker.pid for worker in self.workers}, 90, "every worker being ready")

    def busiest_worker(self, chance):
        """Chosen by chance, in proportion to the workspaces that each holds."""
        held, workers = dict(self.query("SELECT pid, workspaces FROM workers")), self.workers
        return chance.choices(workers, [held.get(worker.pid, 0) + 0.1 for worker in workers])[0]

    def kill(self, worker, signal_number=signal.SIGKILL):
        """Returns the address of its engine."""
        stop(worker, signal_number)
        return self._address_by_worker[worker]

    def restart_api(self, port, signal_number):
        stop(self.api_by_port[port], signal_number)
        self.api_by_port[port] = self.stack.start_api(port)

    def stop_last_engine(self):
        self.addresses.remove(self._last_engine.address)
        self._last_engine.stop()

    def engine_of(self, worker_id):
        if worker_id not in self._address_by_id:
            lines = self.stack.log().splitlines()
            pid = json.loads(next(line for line in lines if worker_id in line and "joined" in line))["pid"]
            found = (
                address for worker, address in list(self._address_by_worker.items()) if worker.pid == pid
            )
            self._address_by_id[worker_id] = next(found)
        return self._address_by_id[worker_id]

    def query(self, sql, *parameters):
        with psycopg.connect(self.stack.settings["database_url"]) as connection:
            return connection.execute(sql, parameters).fetchall()

    def count(self, rows):
        return self.query(f"SELECT count(*) FROM {rows}")[0][0]

    def orphans(self):
        """The containers and volumes of workers that are gone, less the volumes that a row names."""
        ours = {"label": f"{INSTALLATION_LABEL}={self.query('SELECT id FROM installation')[0][0]}"}
        found = {}
        for address in self.addresses:
            with closing(docker.APIClient(address)) as client:
                found |= {each["Id"]: each["Labels"] for each in client.containers(all=True, filters=ours)}
                found |= {each["Name"]: each["Labels"] for each in client.volumes(ours)["Volumes"] or ()}
        names = (
            "SELECT id FROM workers UNION SELECT volume FROM workspaces UNION SELECT volume FROM snapshots"
        )
        named = {name for (name,) in self.query(names)}
        return [name for name, labels in found.items() if not {name, labels[WORKER_LABEL]} & named]

    def drain(self):
        running = [worker for worker in self._address_by_worker if worker.poll() is None]
        for worker in running:
            worker.terminate()
        assert {worker.wait(120) for worker in running} <= {0}, self.stack.log()


@contextmanager
def cluster(postgres, first_address, last_engine, workers=(1, 1), **settings):
    """`workers` says how many run on each of the two engines. Only the last may be stopped."""
    defaults = {
        "database_url": postgres.new_database(),
        "blob_url": f"s3://toolbelt/{secrets.token_hex(4)}",
        "trusted_hosts": "trusted@127.0.0.1",
        "pool_size": 1,
    }
    addresses = [first_address, last_engine.address]
    with Stack(workers=0, **defaults | settings) as stack:
        made = Cluster(stack, postgres, addresses, last_engine)
        try:
            for address, count in zip(addresses, workers, strict=True):
                for _ in range(count):
                    made.add_worker(address)
            port = free_port()
            made.api_by_port[port] = stack.start_api(port)
            made.await_workers()
            yield made
        except BaseException:
            with suppress(OSError):
                print(*(line for line in stack.log().splitlines() if '"succeeded"' not in line), sep="\n")
            raise
