"""An audit as three files, which replace the last audit's together or not at all. Its page and record are kept."""

import hashlib
import itertools
import json
import math
import os
import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from xdrift import replacing
from xdrift.checks.audit.changes import single_precision
from xdrift.checks.audit.page import page
from xdrift.checks.audit.result import Audit
from xdrift.errors import InputError, checked_count
from xdrift.parallel import threads
from xdrift.spreadsheets import inert

FORMAT_VERSION = 1
ROWS = "rows.csv"
PAGE = "audit.html"
RECORD = "audit.json"
FILES = (ROWS, PAGE, RECORD)
NOT_RECORDED = ("rows", "sentences", "retraining")
CHUNK_ROWS = 25_000
LINE_END = "\r\n"
MARK_ROWS = 50
"""A log is known by a run of this many scores from each of its tables."""


def record(audit: Audit) -> dict[str, Any]:
    """The content of ``audit.json``, but for the checksums of the files. It holds no individual's row."""
    content = {
        name: each for name, each in vars(audit).items() if name[0] != "_" and name not in NOT_RECORDED
    }
    content |= {"thresholds": vars(audit.thresholds), "windows": audit.windows.reset_index()}
    return _plain({"format_version": FORMAT_VERSION} | content)


def _plain(value: Any) -> Any:
    """`value` as JSON holds it. A table whose rows have names is a mapping, and any other a list."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("index" if value.index.name else "records")
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    if pd.isna(value) or (isinstance(value, float) and math.isinf(value)):
        return None
    return value.isoformat() if isinstance(value, pd.Timestamp) else value


def check_folder(folder: Path, fingerprint: Callable[[str | None], str | None]) -> dict[str, Any] | None:
    """The record of the audit that saving would replace, if any. It must be unedited, and of this model.

    `fingerprint` takes the name of the class that was audited, and gives the model's for it. A log has None.
    """
    present = [name for name in FILES if os.path.lexists(folder / name)]
    if not present:
        return None
    try:
        earlier = json.loads((folder / RECORD).read_bytes())
        recorded = {**earlier["files"]}
        model = earlier["checksums"].get("model")
        output = earlier["about"]["output"]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise _in_the_way(f"{folder / present[0]} is not known to be part of an earlier audit") from None
    edited = replacing.not_ours(folder, (ROWS, PAGE), recorded)
    if _record_checksum(earlier) != recorded.get(RECORD):
        edited.append(RECORD)
    if edited:
        raise _in_the_way(f"{folder / edited[0]} was changed after the audit wrote it")
    if model != fingerprint(output):
        raise _in_the_way(f"{folder} holds the audit of another model")
    return earlier


def _in_the_way(clause: str) -> InputError:
    return InputError(f"{clause}, and would be lost. Move it, or name another folder.")


def _runs(scores: np.ndarray) -> np.ndarray:
    """A hash of each run of `MARK_ROWS` scores, in single precision, as a file may have kept them."""
    hashes = pd.util.hash_array(np.nan_to_num(single_precision(pd.Series(scores))))
    weights = pd.util.hash_array(np.arange(1, MARK_ROWS + 1))
    return np.convolve(hashes, weights, "valid")


def _record_checksum(content: dict[str, Any]) -> str:
    others = {key: value for key, value in content.items() if key != "files"}
    return hashlib.sha256(json.dumps(others).encode()).hexdigest()


def save(audit: Audit, folder: Path, show_rows: int, title: str | None) -> Path:
    """Write the three files, and return the page's path."""
    show_rows = checked_count("show_rows", show_rows, least=0, most=10**9)
    runs = [_runs(scores) for scores in audit._logged_scores]
    with replacing.together(folder) as staging:
        _write_rows(audit.rows, staging / ROWS)
        (staging / PAGE).write_text(page(audit, show_rows, title), encoding="utf-8")
        content = record(audit)
        content["title"] = None if title is None else str(title)
        content["log"] = [str(each.min()) for each in runs]
        content["files"] = {name: replacing.checksum(staging / name) for name in (ROWS, PAGE)}
        content["files"][RECORD] = _record_checksum(content)
        (staging / RECORD).write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")

        earlier = check_folder(folder, lambda _: audit.checksums.get("model"))
        if (
            earlier
            and runs
            and not np.isin(np.array(earlier.get("log", []), np.uint64), np.concatenate(runs)).any()
        ):
            raise _in_the_way(f"{folder} holds the audit of another log of scores")
        if earlier and earlier["files"] != content["files"]:
            _keep(earlier, folder, staging)
    return folder / PAGE


def _keep(earlier: dict[str, Any], folder: Path, staging: Path) -> None:
    """Copy the earlier page and record to a folder that is named after the day on which they were made."""
    day = re.sub(r"[^\d-]", "", str(earlier["about"].get("created"))[:10])
    names = (f"{day}{f'-{number}' if number > 1 else ''}" for number in itertools.count(1))
    kept = staging / next(name for name in names if not os.path.lexists(folder / name))
    kept.mkdir()
    for name in (PAGE, RECORD):
        if (folder / name).exists():
            shutil.copy2(folder / name, kept)


def _write_rows(rows: pd.DataFrame, path: Path) -> None:
    is_flat = rows.index.nlevels == 1
    names = [name or ("row" if is_flat else f"row_{level}") for level, name in enumerate(rows.index.names)]
    table = rows.reset_index(names=names, allow_duplicates=True)
    spellers = [_speller(column) for _, column in table.items()]

    def text_from(start: int) -> pa.Buffer:
        cells = [spell(slice(start, start + CHUNK_ROWS)) for spell in spellers]
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        as_one_list = pa.ListArray.from_arrays([0, len(lines)], lines)
        return pc.binary_join(as_one_list, LINE_END)[0].as_buffer()

    # The mark at the start is how a spreadsheet knows UTF-8.
    header = ",".join(_as_text(table.columns.to_series()).to_pylist()).encode("utf-8-sig")
    with path.open("wb") as file, ThreadPoolExecutor(threads()) as pool:
        for text in itertools.chain([header], pool.map(text_from, range(0, len(table), CHUNK_ROWS))):
            file.writelines([text, LINE_END.encode()])


def _speller(column: pd.Series) -> Callable[[slice], pa.Array]:
    """Gives the cells of some rows of a column. Times are spelt as coarsely as all of them allow."""
    if column.dtype.kind == "f" and _is_whole(column):
        # An identifier with a gap must not get an exponent.
        values = pa.array(column.to_numpy(np.int64, na_value=0), mask=column.isna().to_numpy())
    elif column.dtype.kind in "iuf":
        values = pa.table([column], ["cells"])["cells"].combine_chunks()
    elif pd.api.types.is_datetime64_dtype(column):
        times = pa.array(column)
        coarse = (times.cast(unit, safe=False) for unit in (pa.date32(), pa.timestamp("s"), times.type))
        values = next(each for each in coarse if each.cast(times.type).equals(times))
    else:
        return lambda rows: _as_text(column.iloc[rows])
    return lambda rows: values[rows].cast(pa.string())


def _is_whole(column: pd.Series) -> bool:
    """Whether every number is a whole one that a float holds exactly."""
    known = column.to_numpy(float, na_value=0)
    return bool((np.floor(known) == known).all() and (abs(known) < 2**53).all())


def _as_text(column: pd.Series) -> pa.Array:
    """Quoted where CSV needs it, and never run by a spreadsheet. Each distinct value is looked at once."""
    codes, distinct = pd.factorize(column)
    texts = inert(pd.Series(distinct, dtype=object))
    texts = texts.mask(texts.str.contains('[,"\r\n]'), '"' + texts.str.replace('"', '""') + '"')
    return pa.array(texts.tolist(), pa.string()).take(pa.array(codes, mask=codes < 0))
