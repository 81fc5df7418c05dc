"""`AsyncClient`'s methods, with the same parameters and types, run to the end on a blocking wire."""

import functools
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from toolbelt.client.asynchronous import AsyncClient
from toolbelt.client.options import ClientOptions
from toolbelt.client.records import Execution, Output, Progress
from toolbelt.client.wire import BlockingWire, finish

P = ParamSpec("P")
R = TypeVar("R")


class _OnBlockingWire(AsyncClient):
    _make_wire = BlockingWire


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, R]],
) -> Callable[Concatenate["Client", P], R]:
    def run(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return finish(method(self._inner, *args, **kwargs))

    functools.update_wrapper(run, method)
    return run


class Client:
    """A Toolbelt server. With no arguments it is the local one, as the login name. Threads may share it."""

    def __init__(
        self, url: str | None = None, api_key: str | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        self._inner = _OnBlockingWire(url, api_key, **options)
        self.url = self._inner.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stream(self, execution_id: str) -> Generator[Output | Progress | Execution, None, None]:
        """Output from the start, progress, and changes of status. The ended execution comes last."""
        events = self._inner.stream(execution_id)
        try:
            while True:
                yield finish(events.__anext__())
        except StopAsyncIteration:
            return
        finally:
            finish(events.aclose())

    close = _blocking(AsyncClient.close)

    execute = _blocking(AsyncClient.execute)
    bash = _blocking(AsyncClient.bash)
    run_code = _blocking(AsyncClient.run_code)
    submit = _blocking(AsyncClient.submit)
    get_execution = _blocking(AsyncClient.get_execution)
    wait = _blocking(AsyncClient.wait)
    cancel = _blocking(AsyncClient.cancel)
    list_executions = _blocking(AsyncClient.list_executions)

    write_file = _blocking(AsyncClient.write_file)
    read_file = _blocking(AsyncClient.read_file)
    put_file = _blocking(AsyncClient.put_file)
    get_file = _blocking(AsyncClient.get_file)
    list_files = _blocking(AsyncClient.list_files)
    remove_file = _blocking(AsyncClient.remove_file)
    upload = _blocking(AsyncClient.upload)
    delete_upload = _blocking(AsyncClient.delete_upload)
    read_artifact = _blocking(AsyncClient.read_artifact)
    get_artifact = _blocking(AsyncClient.get_artifact)
    delete_artifact = _blocking(AsyncClient.delete_artifact)

    convert = _blocking(AsyncClient.convert)
    convert_url = _blocking(AsyncClient.convert_url)

    list_tools = _blocking(AsyncClient.list_tools)
    tool_definitions = _blocking(AsyncClient.tool_definitions)
    answer = _blocking(AsyncClient.answer)

    list_workspaces = _blocking(AsyncClient.list_workspaces)
    delete_workspace = _blocking(AsyncClient.delete_workspace)
    snapshot = _blocking(AsyncClient.snapshot)
    list_snapshots = _blocking(AsyncClient.list_snapshots)
    delete_snapshot = _blocking(AsyncClient.delete_snapshot)
    restore = _blocking(AsyncClient.restore)
    fork = _blocking(AsyncClient.fork)

    list_approvals = _blocking(AsyncClient.list_approvals)
    get_approval = _blocking(AsyncClient.get_approval)
    approve = _blocking(AsyncClient.approve)
    deny = _blocking(AsyncClient.deny)
    get_policy = _blocking(AsyncClient.get_policy)
    set_policy = _blocking(AsyncClient.set_policy)
    check_policy = _blocking(AsyncClient.check_policy)
    create_key = _blocking(AsyncClient.create_key)
    list_keys = _blocking(AsyncClient.list_keys)
    revoke_key = _blocking(AsyncClient.revoke_key)
    list_workers = _blocking(AsyncClient.list_workers)

    create_project = _blocking(AsyncClient.create_project)
    list_projects = _blocking(AsyncClient.list_projects)
    register_tool = _blocking(AsyncClient.register_tool)
    list_registered_tools = _blocking(AsyncClient.list_registered_tools)
    get_registered_tool = _blocking(AsyncClient.get_registered_tool)
    update_registered_tool = _blocking(AsyncClient.update_registered_tool)
    delete_registered_tool = _blocking(AsyncClient.delete_registered_tool)
    create_agent = _blocking(AsyncClient.create_agent)
    list_agents = _blocking(AsyncClient.list_agents)
    update_agent = _blocking(AsyncClient.update_agent)
    delete_agent = _blocking(AsyncClient.delete_agent)
    create_script_tool = _blocking(AsyncClient.create_script_tool)
    list_script_tools = _blocking(AsyncClient.list_script_tools)
    replace_script_tool = _blocking(AsyncClient.replace_script_tool)
    delete_script_tool = _blocking(AsyncClient.delete_script_tool)
