"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """An empty file beside `path`, which takes its place and its permissions if the block succeeds.

    Beside it, and not in a temporary folder, whose private permissions a file keeps on Windows.
    """
    target = writable(path)
    draft = target.with_name(f".genclass-{secrets.token_hex(8)}")
    draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
    try:
        if target.exists():
            _copy_permissions(target, draft)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(target: Path, draft: Path) -> None:
    old = target.stat()
    if os.name == "posix":
        with suppress(OSError):
            os.chown(draft, -1, old.st_gid)  # only a member of the group may
            os.chown(draft, old.st_uid, -1)  # only root may
    shutil.copystat(target, draft)  # with any access list; writing renews the time
    if draft.stat().st_gid != old.st_gid:  # another group must not gain the old one's rights
        draft.chmod(old.st_mode & ~stat.S_IRWXG | (old.st_mode & stat.S_IRWXO) << 3)


def writable(path: str | os.PathLike[str]) -> Path:
    """The file that `path` leads to, or an error that says why it cannot be written."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    if not os.access(target.parent, os.W_OK) or (
        target.exists() and not os.access(target, os.W_OK)
    ):
        raise PermissionError(f"Cannot write {path}: permission denied.")
    return target
