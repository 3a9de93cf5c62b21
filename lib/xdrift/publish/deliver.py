"""Putting a finished build in place of the last one, without losing a file that is the user's."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from xdrift import replacing
from xdrift.errors import InputError

LEDGER = ".xdrift-files.json"
"""In each delivered folder: the SHA-256 of each file that the build wrote there."""


def deliver(folders: Iterable[Path], out: Path) -> None:
    """Move the `folders` into `out`, all at once, in place of their namesakes."""
    notes = []
    with replacing.together(out) as staging:
        for built in folders:
            old = out / built.name
            check_replaceable(old)
            new = Path(shutil.move(built, staging))
            (new / LEDGER).write_text(
                json.dumps({file: replacing.checksum(new / file) for file in _files(new)})
            )
            if set_aside := _keep_users_files(old, new):
                notes.append(
                    f"{old} held files that were edited, or that xdrift did not write. They are now in {set_aside}."
                )
    for note in notes:
        print(note)


def check_replaceable(folder: Path) -> None:
    """Refuse a link or a file where a folder of the build belongs."""
    if folder.is_symlink() or folder.is_file():
        raise InputError(f"{folder} is not a plain folder, so it cannot be replaced. Choose another --out.")


def _keep_users_files(old: Path, new: Path) -> Path | None:
    """Copy the user's files from `old` to `new`. Those in the way go to a folder beside `old`, which is returned."""
    ledger = _read_ledger(old)
    theirs = set(replacing.not_ours(old, _files(old), ledger)) - {LEDGER}
    in_the_way = {file for file in theirs if _is_taken(new, file)}
    if in_the_way and not ledger:  # the folder is another program's, so its files stay together
        in_the_way = theirs
    for file in theirs - in_the_way:
        _copy(old / file, new / file)
    if not in_the_way:
        return None
    beside = Path(tempfile.mkdtemp(prefix=f"{old.name}-before-", dir=new.parent))
    for file in in_the_way:
        _copy(old / file, beside / file)
    return old.with_name(beside.name)


def _read_ledger(folder: Path) -> dict[str, str]:
    try:
        return {**json.loads((folder / LEDGER).read_text())}
    except (OSError, ValueError, TypeError):  # without a whole ledger, every file counts as the user's
        return {}


def _is_taken(folder: Path, file: str) -> bool:
    return (folder / file).exists() or any((folder / parent).is_file() for parent in Path(file).parents)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink() or not source.is_dir():
        shutil.copy2(source, target, follow_symlinks=False)
    else:
        target.mkdir()


def _files(folder: Path) -> list[str]:
    """Every file, link and empty folder. A folder that cannot be read is an error, since it could not be kept."""
    paths = [
        path for path in folder.rglob("*") if path.is_symlink() or not (path.is_dir() and os.listdir(path))
    ]
    return sorted(path.relative_to(folder).as_posix() for path in paths)
