"""What a cell means: a number however it is spelt, a category's level, or no value at all."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.errors import InputError

BLANKS = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null"]
"""What programs write for a gap. In a file it is one in any column, unless it is a known level."""
PLACEHOLDERS = {*BLANKS, "na", "n.a.", "n.d.", "k.a.", "#n/a", "?", "-", "--", "–", "—", "."}
PLACEHOLDERS |= {"unknown", "missing", "pending", "tbd"}
"""What people write where they have no number or label. In a category, "unknown" is a level like any other."""
TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
LARGEST = float(np.finfo(np.float32).max)
CURRENCY = r"(?:[$€£¥₹]|(?:USD|EUR|GBP|CHF|R\$)\s?)"

_PARTS = re.compile(
    rf"^(?P<before>[-+(]?\s?{CURRENCY}?\s?[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)"
    r"(?P<after>[-)]?)\s?(?P<unit>[^\d\s)-][^\d)]{0,11}?)??\s?(?P<last>[-)]?)$"
)
_GROUP_MARKS = {".": ",' ", ",": ".' "}
_SPELLINGS = {
    decimal: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?=(?P<group>[{groups}]))(?:(?P=group)\d{{2}})*(?:(?P=group)\d{{3}})+)"
        rf"(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for decimal, groups in _GROUP_MARKS.items()
}
"""For each decimal mark, the digits of a number."""
_INFINITE = {sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")}
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_FLAGS_IN_DOUBT = [("y", "n", "yes", "no"), ("t", "f", "true", "false"), ("positive", "negative")]
_SCALES = {"%", "‰", "k", "K", "M", "bn"}
"""Units beside which a bare number may be on another scale."""
_CURRENCY_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£"}
_TYPOGRAPHY = str.maketrans("−–’", "--'")


class Caution(str):
    """A note that cells or rows were lost, or that a guess was made. A result shows it as a warning."""


def warn(notes: Iterable[str]) -> None:
    """Give each caution as a warning, for a function whose result has no place for notes."""
    for note in notes:
        if isinstance(note, Caution):
            warnings.warn(str(note), stacklevel=4)


def rows_named(numbers: pd.Index) -> str:
    """Where some cells are, for a note that must not quote them: "rows 4, 9, 12 and 2 more"."""
    first = ", ".join(map(str, numbers.sort_values()[:3]))
    more = f" and {len(numbers) - 3:,} more" if len(numbers) > 3 else ""
    return f"{'row' if len(numbers) == 1 else 'rows'} {first}{more}"


def is_placeholder(cell: Any, among_numbers: bool = False) -> bool:
    """Whether a cell says that there is no value. Among numbers, so do "none", "error" and ``#DIV/0!``."""
    text = word(cell).casefold()
    return text in PLACEHOLDERS or bool(among_numbers and re.fullmatch("none|err(or)?|nd|#.*", text))


# Numbers.


class Numbers(NamedTuple):
    """A column as floats, the cells that could not be read, and the unit that was taken off."""

    values: pd.Series
    unread: pd.Series
    unit: str = ""


def read_numbers(cells: pd.Series, decimal: str | None = ".") -> Numbers:
    """`decimal` is the table's decimal mark, or None if that is in doubt. A column may prove another."""
    if cells.dtype.kind in "biuf":
        return Numbers(cells.astype(float), cells.iloc[:0])
    if cells.dtype.kind == "m":
        return Numbers(cells.dt.total_seconds(), cells.iloc[:0], "seconds")
    codes, distinct = factorized(cells)
    distinct.append("")  # for a gap, whose code is -1
    counts = np.bincount(codes % len(distinct), minlength=len(distinct))
    # Spreadsheets and chunked parsers mix real numbers with text, and only the text has a spelling.
    texts = np.array([_plain(cell) if isinstance(cell, str) else None for cell in distinct], object)
    is_filled = np.array([text not in BLANKS for text in texts])
    is_text = is_filled & pd.notna(texts)
    values = np.array([_number(cell) for cell in distinct])
    values[is_text], unit = _parse(texts[is_text], counts[is_text], counts @ is_filled, decimal, cells.name)
    if unit in _SCALES:
        values[(values != 0) & [unit not in str(cell) for cell in distinct]] = np.nan
    is_unread = is_filled & np.isnan(values)
    return Numbers(pd.Series(values[codes], cells.index, name=cells.name), cells[is_unread[codes]], unit)


def as_numbers(cells: pd.Series, source: str, decimal: str | None, notes: list[str]) -> pd.Series:
    """A column that must hold numbers. A stray word is a gap, and a column of words is refused."""
    numbers = read_numbers(cells, decimal)
    if is_mostly_words(numbers):
        raise InputError(
            f"{source} has a column that is not numeric: {cells.name!r} must hold numbers, and has text in "
            f"{rows_named(numbers.unread.index)}. Encode it as in training or in the first table, or drop it."
        )
    if numbers.unit:
        notes.append(Caution(f"Column {cells.name!r} was read as numbers in {numbers.unit!r}."))
    note_gaps(cells.name, numbers.unread.index, "unreadable cell(s)", notes)
    return numbers.values


def is_mostly_words(numbers: Numbers) -> bool:
    """Whether more cells are words than are numbers. A placeholder is neither, as long as there is a number."""
    n_numbers = numbers.values.count()
    return len(words_among(numbers) if n_numbers else numbers.unread) > n_numbers


def words_among(numbers: Numbers) -> pd.Series:
    """The cells that are neither numbers nor placeholders."""
    return numbers.unread[~each_distinct(numbers.unread, lambda cell: is_placeholder(cell, True))]


def note_gaps(name: object, rows: pd.Index, what: str, notes: list[str]) -> None:
    """Say which cells of a column were made gaps, without quoting any."""
    if len(rows):
        notes.append(
            Caution(f"Column {name!r} has {len(rows):,} {what}, counted as missing: {rows_named(rows)}.")
        )


def digits_of(cells: Iterable[str]) -> list[str]:
    """The cells that look like numbers, without their signs, currencies and units."""
    return [parts["digits"] for cell in cells if (parts := _PARTS.match(_plain(cell)))]


def decimal_mark(digits: Iterable[str]) -> str | None:
    """The decimal mark that most numbers prove; None if none does (1,234 proves nothing)."""
    point, comma = _SPELLINGS.values()
    votes = [bool(point.fullmatch(each)) - bool(comma.fullmatch(each)) for each in digits if each[-1:] != "."]
    if not any(votes):
        return None
    return "." if sum(votes) >= 0 else ","


def doubtful(digits: Iterable[str]) -> str | None:
    """The first number whose mark may be a decimal mark or a thousands separator."""
    return next(filter(_EITHER_MARK.fullmatch, digits), None)


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY).strip()


def _number(cell: Any) -> float:
    try:
        return float(cell) if isinstance(cell, Real | Decimal) else np.nan
    except OverflowError:
        return np.inf


def _parse(
    texts: np.ndarray, counts: np.ndarray, n_filled: int, decimal: str | None, name: object
) -> tuple[Any, str]:
    """The value of each of the `texts`, and their unit. They fill `counts` of the column's `n_filled` cells."""
    words = [text.casefold() for text in texts]
    if TRUTH.keys() >= set(words):
        return [TRUTH[word] for word in words], ""
    signs, currencies, numerals, units = np.array(list(map(_parts, texts)), object).T
    unit = _commonest(units, counts)
    # A unit belongs to the column only if most of its cells carry it: "12 approx" stays unread.
    unit = unit if 2 * counts @ (units == unit) > n_filled > 2 else ""
    fits = np.isin(units, ["", unit]) & np.isin(currencies, ["", _commonest(currencies, counts)])
    digits = np.where(fits, numerals, "").tolist()

    decimal = decimal_mark(digits[:2000]) or decimal
    if decimal is None and (either := doubtful(digits)):
        raise InputError(
            f"In column {name!r}, {either!r} may have a decimal mark or a thousands separator. "
            "Say which with --decimal . or --decimal ,"
        )
    decimal = decimal or "."
    to_plain = str.maketrans(decimal, ".", _GROUP_MARKS[decimal])
    plain = [each.translate(to_plain) if _SPELLINGS[decimal].fullmatch(each) else "" for each in digits]
    values = signs * pd.to_numeric(plain, errors="coerce").astype(float)
    return [_INFINITE.get(word, value) for word, value in zip(words, values)], unit


def _parts(text: str) -> tuple[int, str, str, str]:
    """A number's sign, currency, digits and unit. Any other text has none of the last three."""
    found = _PARTS.match(text)
    before, digits, after, unit, last = found.groups("") if found else [""] * 5
    currency = before.strip("-+( ")
    is_negative = "(" in before or "-" in before + after + last
    return -1 if is_negative else 1, _CURRENCY_SIGNS.get(currency, currency), digits, unit


def _commonest(marks: np.ndarray, counts: np.ndarray) -> str:
    """The unit or the currency that most cells have, if any has one."""
    places, distinct = pd.factorize(marks, sort=True)
    return str(distinct[np.argmax(np.bincount(places, counts) * (distinct != ""))])


# Levels.


def as_text(level: Any) -> str:
    """A level whatever its type. 7.0 is 7, since a gap makes floats of whole numbers, and 0.1 has no precision."""
    if not isinstance(level, float):
        return str(level)
    if level.is_integer():
        return str(int(level))
    return str(np.float32(level) if abs(level) < LARGEST and float(np.float32(level)) == level else level)


def word(level: Any) -> str:
    """`as_text`, without the differences that nobody can see."""
    return unicodedata.normalize("NFC", as_text(level)).replace("\xa0", " ").strip()


def loosely(level: Any) -> str:
    """What web, WEB, "web." and the same in full-width letters have in common. Single letters keep their case."""
    text = word(level)
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".") if len(text) > 1 else text


def value_of(level: Any) -> str:
    """What 1, "01", "1.0" and "TRUE" have in common, and 1.5 and "1,5", and a date with and without its midnight."""
    text = word(level).removesuffix(" 00:00:00")
    text = {"true": "1", "false": "0"}.get(text.casefold(), text)
    text = re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text)
    return re.sub(r"^(-?)0*(\d+?)(\.0+)?$", r"\1\2", text)


def flags_among(*groups: Iterable[Any]) -> dict[str, str]:
    """The words, in small letters, that stand for "1" and "0" where these groups of levels occur.

    F and N may be fraud and normal. So a word in doubt counts only beside its opposite, or beside no other word.

    >>> ["n" in flags_among(levels) for levels in (["Y", "N", "F"], ["N", "no"], ["F", "N"])]
    [True, True, False]
    """
    flags = {"true": "1", "yes": "1", "1": "1", "false": "0", "no": "0", "0": "0"}
    for group in groups:
        words = {word(level).casefold() for level in group} - PLACEHOLDERS
        for one, zero, *in_full in _FLAGS_IN_DOUBT:
            if {one, zero} <= words or (words and words <= {one, zero, *in_full}):
                flags |= {one: "1", zero: "0"}
    return flags


AS_TYPED = (as_text,)
"""How a table with types may differ from a model in spelling a level: as 7 differs from "7"."""
AS_WRITTEN = (str, word, value_of)
"""How a file may, which has lost its types. The closest match counts."""


def spelt_as(
    levels: Iterable[Any], known: Sequence[Any], spellings: Sequence[Callable[[Any], Any]] = AS_TYPED
) -> list[Any]:
    """Each level as `known` has it, where one of the `spellings` makes them the same. Any other stays as it is.

    >>> spelt_as([7.0, "8", "x"], ["7", 8])
    ['7', 8, 'x']
    """
    lookups = [(spell, {spell(level): level for level in reversed(known)}) for spell in spellings]
    exact = {(type(level), level) for level in known}

    def spelt(level: Any) -> Any:
        matches = (lookup[key] for spell, lookup in lookups if (key := spell(level)) in lookup)
        return level if (type(level), level) in exact else next(matches, level)

    return list(map(spelt, levels))


def read_levels(
    cells: pd.Series, known: Sequence[Any] = (), blanks: Collection[str] = ("",), exact: bool = False
) -> pd.Series:
    """The cells as a pandas category whose levels start with `known`, however those are spelt.

    A word in `blanks` is a gap unless it is known. Other levels lose their outer spaces. They are integers or
    flags if all are. Yes, Y and true are one level of a flag, unless they must be `exact`, as for a model.
    """
    if isinstance(cells.dtype, pd.CategoricalDtype) and not known:
        return cells
    codes, distinct = factorized(cells.astype(object).fillna("") if "" in known else cells)
    if any(isinstance(level, float) for level in distinct):  # a part with no word in it has made 1.1 of 1.10
        texts = [level for level in distinct if isinstance(level, str)]
        distinct = spelt_as(distinct, texts, [lambda level: re.sub(r"(\.\d+?)0+$", r"\1", str(level))])
    levels = spelt_as(distinct, known, AS_WRITTEN)
    familiar = set(known)
    words = {word(level) for level in levels if level not in familiar}.difference(blanks)
    is_text = any(isinstance(level, str) for level in known)
    typed = dict(zip(words, words)) if is_text else _typed(words)
    levels = [each if each in familiar else typed.get(word(each)) for each in levels]
    return _category(cells, codes, levels if exact else _as_one_flag(levels, known), known)


def exact_levels(cells: pd.Series, known: Sequence[Any] = (), gaps: Collection[str] = ()) -> pd.Series:
    """`read_levels` as a model sees them: only equal cells share a level. Empty text is a gap, as in a file."""
    codes, distinct = factorized(cells)
    whole = [int(level) if isinstance(level, float) and level.is_integer() else level for level in distinct]
    return _category(
        cells, codes, [None if each in ("", *gaps) else each for each in spelt_as(whole, known)], known
    )


def in_one_case(levels: pd.Series, known: Sequence[Any] = ()) -> pd.Series:
    """A category in which web, Web and WEB are one level: the `known` one, or else the commonest."""
    commonest_first = levels.value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    spellings = {loosely(level): level for level in reversed([*known, *commonest_first])}
    codes, distinct = factorized(levels)
    familiar = set(known)
    spelt = [level if level in familiar else spellings[loosely(level)] for level in distinct]
    return levels if spelt == distinct else _category(levels, codes, spelt, known)


def factorized(cells: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each cell's position among the distinct ones, with -1 for a gap, and those as Python objects."""
    try:
        codes, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # lists and the like
        codes, distinct = pd.factorize(cells.astype(object).map(str, na_action="ignore"))
    return codes, [level.item() if isinstance(level, np.generic) else level for level in distinct.tolist()]


def each_distinct(cells: pd.Series, function: Callable[[Any], Any], gap: Any = False) -> np.ndarray:
    """`function` of each cell, worked out once for equal ones."""
    codes, distinct = factorized(cells)
    return np.array([*map(function, distinct), gap])[codes]


def _typed(words: Collection[str]) -> dict[str, Any]:
    """The level that each word stands for."""
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", each) for each in words):
        return {each: int(each) for each in words}
    if {each.casefold() for each in words} <= {"true", "false"}:
        return {each: each.casefold() == "true" for each in words}
    return dict(zip(words, words))


def _as_one_flag(levels: list[Any], known: Sequence[Any]) -> list[Any]:
    """If the `known` levels are a flag's, or else these are, each truth gets the spelling that comes first."""
    own = sorted(set(levels) - {None}, key=str)
    flags = flags_among(known, own)
    if not all(word(each).casefold() in flags or is_placeholder(each) for each in known or own):
        return levels
    first = {flags.get(word(each).casefold()): each for each in reversed([*known, *own])}
    return [
        each if each in known else first.get(flags.get(word(each).casefold(), ""), each) for each in levels
    ]


def _category(cells: pd.Series, codes: np.ndarray, spelt: list[Any], known: Sequence[Any]) -> pd.Series:
    """The category in which each of the distinct `cells` is `spelt` thus, or is a gap for None."""
    others = set(spelt) - {None, *known}
    are_whole = all(isinstance(level, int) for level in others)
    levels = [*known, *sorted(others, key=None if are_whole else str)]
    places = {level: place for place, level in enumerate(levels)}
    recoded = np.array([*(places.get(level, -1) for level in spelt), -1])[codes]
    # pandas 2 overflows while it looks for the type of a whole number beyond any float.
    dtype = object if any(isinstance(level, int) and abs(level) > LARGEST for level in levels) else None
    category = pd.Categorical.from_codes(recoded, pd.Index(levels, dtype, tupleize_cols=False))
    return pd.Series(category, cells.index, name=cells.name)
