import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from toolbelt.cli.connected import AsJson, connected
from toolbelt.cli.display import note, print_json
from toolbelt.errors import BadRequest

if TYPE_CHECKING:
    from toolbelt.client import Client

app = typer.Typer()


class Remote(NamedTuple):
    workspace_id: str | None
    path: str

    def __truediv__(self, name: str) -> "Remote":
        return Remote(self.workspace_id, posixpath.join(self.path, name))


@app.command()
@connected("workspace_id")
def cp(
    client: "Client",
    sources: Annotated[list[str], typer.Argument(help="Local paths, or :PATH and WORKSPACE:PATH.")],
    target: Annotated[str, typer.Argument(help="On the other side. End a folder with /.")],
    recursive: Annotated[bool, typer.Option("--recursive", "-r", help="The sources are folders.")] = False,
    as_json: AsJson = False,
) -> None:
    """Copy files into or out of a workspace."""
    remote_target = _remote(target)
    if any((_remote(source) is None) == (remote_target is None) for source in sources):
        raise BadRequest("Copy between a local path and a workspace's, which is :PATH or WORKSPACE:PATH")
    names = [_name(source) for source in sources]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise BadRequest(f"Two sources are named {twice!r}, and one would replace the other")
    into = len(sources) > 1 or (not _name(target) or target.endswith("/"))
    into |= not remote_target and Path(target).is_dir()
    copied: list[str] = []
    for source, name in zip(sources, names, strict=True):
        if remote := _remote(source):
            copied += _pull(client, remote, Path(target, name) if into else Path(target), recursive)
        elif remote_target:
            copied += _push(client, Path(source), remote_target / name if into else remote_target, recursive)
    if as_json:
        print_json(copied)


def _remote(text: str) -> Remote | None:
    """As with scp, `./a:b` is local."""
    found = re.fullmatch(r"([^/:]*):(.*)", text, re.DOTALL)
    return Remote(found[1] or None, found[2]) if found else None


def _name(text: str) -> str:
    """Empty for a path like `.`, which names a folder's contents."""
    name = posixpath.basename((remote.path if (remote := _remote(text)) else text).rstrip("/"))
    return "" if name in (".", "..") else name


def _push(client: "Client", source: Path, target: Remote, recursive: bool) -> Iterator[str]:
    if not source.is_dir():
        client.put_file(source, target.path, workspace_id=target.workspace_id)
        yield target.path
        return
    if not recursive:
        raise BadRequest(f"{source} is a folder. Add -r")
    for entry in sorted(source.iterdir()):
        if entry.is_symlink() or not (entry.is_file() or entry.is_dir()):
            note(f"Skipped {entry}: not a regular file or folder")
        else:
            yield from _push(client, entry, target / entry.name, recursive)


def _pull(client: "Client", source: Remote, target: Path, folder: bool) -> Iterator[str]:
    if not folder:
        client.get_file(source.path, target, workspace_id=source.workspace_id)
        yield os.fspath(target)
        return
    entries = client.list_files(source.path or ".", workspace_id=source.workspace_id)
    target.mkdir(parents=True, exist_ok=True)
    for entry in entries:
        # The names come from a sandbox, and must not lead out of the target.
        plain = entry.name not in ("", ".", "..") and not {"/", "\0"} & set(entry.name)
        if (
            plain
            and (entry.is_file or entry.is_dir)
            and not (entry.is_symlink or (target / entry.name).is_symlink())
        ):
            yield from _pull(client, source / entry.name, target / entry.name, entry.is_dir)
        else:
            note(f"Skipped {entry.path}: not a regular file or folder, on one side")
