"""Where a path leads, and the only way that file operations open it.

A path is resolved and judged once. It is then opened a folder at a time without following any link, so
a link swapped in afterwards fails the operation instead of redirecting it.
"""

import errno
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from typing import Any

from .. import WORKSPACE, disk
from ..channel import Failure

STATE = ".toolbelt"
"""Toolbelt's own folder in a workspace. Listings leave it out."""
HISTORY = f"{STATE}/undo"
DRAFT = f"{STATE}-draft-"
"""Begins the name of a write or restore that has not finished."""

_PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_REASONS = {
    errno.ENOENT: ("not_found", "does not exist"),
    errno.ENOTDIR: ("not_a_directory", "needs a folder where there is a file"),
    errno.EISDIR: ("not_a_file", "is a folder, not a file"),
    errno.ENOTEMPTY: ("not_a_file", "is a folder that is not empty. Remove it with `rm -r` in bash"),
    errno.EACCES: ("permission_denied", "is not open to this: permission denied"),
    errno.EPERM: ("permission_denied", "is not open to this: permission denied"),
    errno.EROFS: ("permission_denied", "is on a read-only file system. Write under /workspace or /tmp"),
    errno.ELOOP: ("path_changed", "is a symbolic link that loops, or that changed during the call"),
    errno.ENOSPC: ("disk_full", "was not written, because the disk is full"),
    errno.EFBIG: ("too_large", "was not written, because it passes the sandbox's limit on a file's size"),
}


@contextmanager
def explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        code, reason = _REASONS.get(error.errno or 0, ("io_error", f"cannot be used: {error.strerror}"))
        raise Failure(code, f"{path!r} {reason}") from None


def _under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


class Target:
    """A resolved path. `root` is the folder that stands for /workspace: itself, inside a sandbox."""

    def __init__(self, path: str, root: str = WORKSPACE, *, follow: bool = True) -> None:
        self.path, self.root = path, root
        if _under(path, WORKSPACE) and not _under(path, root):
            path = root + path.removeprefix(WORKSPACE)
        folder, name = os.path.split(joined := os.path.join(root, path))
        if follow or name in ("", ".", ".."):
            self.real = os.path.realpath(joined)
        else:
            self.real = os.path.join(os.path.realpath(folder), name)
        self.name = os.path.basename(self.real) or "."

    @property
    def canonical(self) -> str:
        """The real path as the sandbox and policy spell it."""
        if not _under(self.real, self.root):
            return self.real
        return WORKSPACE + self.real.removeprefix(self.root)

    def check(self, *, confined: bool, judged: str | None = None) -> None:
        if confined and not _under(self.real, self.root):
            raise Failure("outside_workspace", f"{self.path!r} is outside the workspace. Use a path in it")
        # The kernel lets a process read all of itself, so these would expose the runner.
        if re.match(r"/proc/\d", self.real):
            raise Failure("permission_denied", f"{self.path!r} belongs to a process. Read it with bash")
        if _under(self.canonical, f"{WORKSPACE}/{HISTORY}"):
            raise Failure("permission_denied", f"{self.path!r} is the editor's undo history")
        if judged not in (None, printable(self.canonical)):
            raise Failure("path_changed", f"{self.path!r} changed after policy judged it. Try again")

    @contextmanager
    def folder(self, *, make: bool = False) -> Iterator[int]:
        """A descriptor of the folder that holds `name`."""
        descriptor = os.open("/", _PASS_THROUGH)
        try:
            for part in self.real.split("/")[1:-1]:
                inner = _enter(descriptor, part, make)
                os.close(descriptor)
                descriptor = inner
            yield descriptor
        finally:
            os.close(descriptor)

    def status(self) -> os.stat_result | None:
        with suppress(FileNotFoundError, NotADirectoryError), self.folder() as folder:
            return os.lstat(self.name, dir_fd=folder)
        return None

    def open(self, limit_bytes: int | None = None, advice: str = "") -> BufferedReader:
        """Open a regular file. Merely opening a pipe would wake its writer, so the kind is seen first."""
        with self.folder() as folder:
            status = os.lstat(self.name, dir_fd=folder)
            self._require_regular(status)
            if limit_bytes is not None and status.st_size > limit_bytes:
                message = f"{self.path!r} has {status.st_size:,} bytes, and the limit is {limit_bytes:,}"
                raise Failure("too_large", f"{message}. {advice}" if advice else message)
            return open(os.open(self.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb")

    def replace(self, pieces: Iterable[bytes]) -> None:
        """Write beside the file and rename, so that it is never seen in part. Its mode and owner stay."""
        if self.path.endswith("/"):
            raise IsADirectoryError(errno.EISDIR, "")
        with self.folder(make=True) as folder:
            if old := self.status():
                self._require_regular(old)
                if not os.access(self.name, os.W_OK, dir_fd=folder):
                    raise Failure("permission_denied", f"{self.path!r} is read-only")
            draft = DRAFT + os.urandom(8).hex()
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
            try:
                with open(descriptor, "wb") as file:
                    _give(descriptor, old or os.fstat(folder))
                    if old:
                        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
                    for piece in pieces:
                        if _under(self.real, self.root):
                            disk.check(len(piece))
                        file.write(piece)
                os.rename(draft, self.name, src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)
                raise

    def remove(self) -> None:
        with self.folder() as folder:
            is_folder = stat.S_ISDIR(os.lstat(self.name, dir_fd=folder).st_mode)
            (os.rmdir if is_folder else os.unlink)(self.name, dir_fd=folder)

    def _require_regular(self, status: os.stat_result) -> None:
        if stat.S_ISDIR(status.st_mode):
            raise IsADirectoryError(errno.EISDIR, "")
        if stat.S_ISLNK(status.st_mode):
            raise OSError(errno.ELOOP, "")
        if not stat.S_ISREG(status.st_mode):
            kind = {stat.S_IFIFO: "named pipe (FIFO)", stat.S_IFSOCK: "socket"}
            what = kind.get(stat.S_IFMT(status.st_mode), "device")
            raise Failure("not_a_file", f"{self.path!r} is a {what}, not a regular file. Use bash for it")


def _enter(folder: int, name: str, make: bool) -> int:
    try:
        return os.open(name, _PASS_THROUGH, dir_fd=folder)
    except FileNotFoundError:
        if not make:
            raise
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=folder)
        _give(name, os.fstat(folder), dir_fd=folder, follow_symlinks=False)
    return os.open(name, _PASS_THROUGH, dir_fd=folder)


def _give(file: int | str, like: os.stat_result, **where: Any) -> None:
    """Root, in someone's local folder, must not make files that the folder's sandbox cannot change."""
    with suppress(OSError):
        os.chown(file, like.st_uid, like.st_gid, **where)


def printable(name: str) -> str:
    """A name that is not UTF-8 would not survive JSON."""
    return os.fsencode(name).decode(errors="replace")
