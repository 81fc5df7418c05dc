"""A whole workspace at once: `archive.py pack|unpack|survey FOLDER`, with the tar on stdout or stdin.

This is a program of its own, so that it never holds up the runner. It has only the sandbox user's
rights, which do not reach into a file or folder of mode 000 until its owner grants them for a moment.
"""

import fcntl
import json
import os
import shutil
import stat
import sys
import tarfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from decimal import Decimal
from hashlib import blake2b
from typing import BinaryIO

CHUNK_BYTES = 1024**2
CLOCK_TICK_SECONDS = 0.02
DRAFT = ".toolbelt-draft-"
"""As in `files.paths`, which this program runs without."""

_VANISHED = (FileNotFoundError, NotADirectoryError)
_KINDS = {
    stat.S_IFREG: tarfile.REGTYPE,
    stat.S_IFDIR: tarfile.DIRTYPE,
    stat.S_IFLNK: tarfile.SYMTYPE,
    stat.S_IFIFO: tarfile.FIFOTYPE,
}


def pack(root: str, output: BinaryIO) -> None:
    """A file that changes meanwhile keeps the size it had when opened. Sockets are left out."""
    first_names: dict[tuple[int, int], str] = {}
    for path, status in _walk(root):
        kind = _KINDS.get(stat.S_IFMT(status.st_mode))
        if kind is None or f"/{DRAFT}" in path:
            continue
        member = tarfile.TarInfo(path[len(root) + 1 :] or ".")
        member.type, member.mode = kind, stat.S_IMODE(status.st_mode)
        member.mtime = status.st_mtime_ns // 10**9
        member.pax_headers = {"mtime": f"{Decimal(status.st_mtime_ns).scaleb(-9):f}"}
        # A deleted file's inode number is reused at once, so the number alone proves no link.
        identity = (status.st_ino, status.st_mtime_ns)
        if member.isreg() and status.st_nlink > 1 and identity in first_names:
            member.type, member.linkname = tarfile.LNKTYPE, first_names[identity]
        if _pack_member(member, path, status, output) and member.isreg() and status.st_nlink > 1:
            first_names[identity] = member.name
    output.write(bytes(2 * tarfile.BLOCKSIZE))


def _pack_member(member: tarfile.TarInfo, path: str, status: os.stat_result, output: BinaryIO) -> bool:
    with ExitStack() as stack:
        try:
            if member.issym():
                member.linkname = os.readlink(path)
            elif member.isreg():
                with _granted(path, status):
                    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                stack.callback(os.close, descriptor)
                opened = os.fstat(descriptor)
                member.size = opened.st_size if stat.S_ISREG(opened.st_mode) else 0
        except OSError:
            if _is_unchanged(path, status):
                raise
            return False
        output.write(member.tobuf(tarfile.PAX_FORMAT))
        left = member.size
        while left:
            wanted = min(left, CHUNK_BYTES)
            left -= output.write(os.read(descriptor, wanted) or bytes(wanted))
        output.write(bytes(-member.size % tarfile.BLOCKSIZE))
    return True


def unpack(root: str, source: BinaryIO) -> None:
    """Replace everything in `root`. What is there stays until the whole archive has been read."""
    os.chmod(root, 0o755)
    os.mkdir(draft := os.path.join(root, DRAFT + os.urandom(8).hex()))
    try:
        folders = _extract(draft, source)
        for name in set(os.listdir(root)) - {os.path.basename(draft)}:
            _remove(os.path.join(root, name))
        for name in os.listdir(draft):
            os.rename(os.path.join(draft, name), os.path.join(root, name))
    finally:
        _remove(draft)
    for folder in reversed(folders):
        _set_attributes(os.path.join(root, folder.name), folder)


def _extract(root: str, source: BinaryIO) -> list[tarfile.TarInfo]:
    """Returns the folders, whose modes and times are set last."""
    folders: dict[str, tarfile.TarInfo] = {}
    with tarfile.open(fileobj=source, mode="r|", bufsize=2**16) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            path = _inside(root, member.name, folders)
            if member.isdir():
                os.makedirs(path, exist_ok=member.name == ".")
                folders[member.name] = member
                continue
            if member.islnk():
                os.link(_inside(root, member.linkname, folders), path, follow_symlinks=False)
                continue
            if member.issym():
                os.symlink(member.linkname, path)
            elif member.isfifo():
                os.mkfifo(path)
            elif content := archive.extractfile(member):
                with open(path, "xb") as file:
                    shutil.copyfileobj(content, file, CHUNK_BYTES)
            _set_attributes(path, member)
        # tarfile stops quietly at a missing or damaged header, as it does at the first of two empty blocks.
        if not archive.fileobj or archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise ValueError("the archive is incomplete")
    source.read()
    return list(folders.values())


def _inside(root: str, name: str, folders: dict[str, tarfile.TarInfo]) -> str:
    """Only a folder that the archive itself made may hold a member, which rules out `..` and links."""
    if (folder := os.path.dirname(name)) and folder not in folders:
        raise ValueError(f"{name!r} is not in one of the archive's folders")
    return os.path.join(root, name)


def _set_attributes(path: str, member: tarfile.TarInfo) -> None:
    nanoseconds = int(Decimal(member.pax_headers.get("mtime", member.mtime)).scaleb(9))
    os.utime(path, ns=(nanoseconds, nanoseconds), follow_symlinks=False)
    if not member.issym():
        os.chmod(path, member.mode)


def _remove(path: str) -> None:
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        os.unlink(path)
        return
    folders = [path]
    for folder in folders:
        os.chmod(folder, 0o700)
        for entry in list(os.scandir(folder)):
            (folders.append if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
    for folder in reversed(folders):
        os.rmdir(folder)


def survey(root: str) -> dict[str, int | str]:
    """The disk space in use, and a marker that any later change will alter."""
    marker, used_bytes, linked = blake2b(digest_size=16), 0, set[int]()
    for path, status in _walk(root):
        changed = 0 if _lacking(status) else status.st_ctime_ns  # `_granted` moves it.
        facts = (status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, changed)
        marker.update(os.fsencode(f"{path}\0{facts}"))
        if status.st_ino not in linked:
            used_bytes += status.st_blocks * 512
        if status.st_nlink > 1:
            linked.add(status.st_ino)
    # File times move in ticks, and a write in the tick just seen would leave them the same.
    time.sleep(CLOCK_TICK_SECONDS)
    return {"usage_bytes": used_bytes, "change_marker": marker.hexdigest()}


def _walk(root: str) -> Iterator[tuple[str, os.stat_result]]:
    """Each folder and then its contents, by name, less whatever vanishes on the way."""
    with ExitStack() as grants:
        pending = [root]
        while pending:
            with suppress(*_VANISHED):
                status = os.lstat(path := pending.pop())
                yield path, status
                if stat.S_ISDIR(status.st_mode):
                    if _lacking(status):
                        grants.enter_context(_granted(path, status))
                    pending += (f"{path}/{name}" for name in sorted(os.listdir(path), reverse=True))


def _lacking(status: os.stat_result) -> int:
    return (0o500 if stat.S_ISDIR(status.st_mode) else 0o400) & ~status.st_mode


@contextmanager
def _granted(path: str, status: os.stat_result) -> Iterator[None]:
    if not (lacking := _lacking(status)):
        yield
        return
    os.chmod(path, stat.S_IMODE(status.st_mode | lacking))
    try:
        yield
    finally:
        with suppress(*_VANISHED):
            if os.lstat(path).st_mode == status.st_mode | lacking:
                os.chmod(path, stat.S_IMODE(status.st_mode))


def _is_unchanged(path: str, status: os.stat_result) -> bool:
    with suppress(*_VANISHED):
        return os.lstat(path).st_ctime_ns == status.st_ctime_ns
    return False


def main(command: str, root: str) -> None:
    with _granted(root, os.lstat(root)):
        lock = os.open(root, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)  # Or one run could save the rights that another has granted.
    with open(sys.stdout.fileno(), "wb", CHUNK_BYTES) as output:
        if command == "pack":
            pack(root, output)
        elif command == "unpack":
            unpack(root, sys.stdin.buffer)
        else:
            output.write(json.dumps(survey(root)).encode())


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (OSError, ValueError, tarfile.TarError) as error:
        reason = str(error)
    else:
        sys.exit()
    sys.exit(reason)  # Outside the handler, whose traceback would keep `_walk` and its grants alive.
