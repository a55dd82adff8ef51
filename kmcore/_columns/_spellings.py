"""The ways in which one cell may spell a number, a date, a category or a blank.

The parsers return NaN for a cell that they cannot read. None depends on the locale.
"""

from __future__ import annotations

import datetime
import math
import re
import unicodedata
from typing import Any

import numpy as np

from kmcore._input._categories import canonical, is_missing, is_number

EPOCH = datetime.datetime(1970, 1, 1)
DAY = 86_400

_BLANKS = frozenset({"", "?", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
# These may be categories, as "NA" is for North America, but are blanks among numbers and dates.
_NO_VALUES = _BLANKS | {"na", "n.a.", "none", "nil", "missing", "unknown", ".", "-", "--", "\u2013"}

_SYMBOL = r"(?:(?:US|[ACR])?[$€£¥₹₩₽%]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)"
_SPACES = " '\u2019\u00a0\u202f"


def _number_pattern(point: str, group: str) -> re.Pattern[str]:
    # Groups of two digits are the Indian style, as in 12,34,567.
    whole = rf"[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{2,3}})*[{group}{_SPACES}]\d{{3}}|\d*"
    return re.compile(
        rf"([-+(\u2212]?)\s*(?:{_SYMBOL}\s*)?(-?)({whole})(?:[{point}](\d*))?([eE][-+]?\d+)?"
        rf"\s*{_SYMBOL}?(\)?)"
    )


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_SEPARATORS = str.maketrans("", "", ".," + _SPACES)
_ZERO_PADDED = re.compile(r"0\d+")
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_WITH_UNIT = re.compile(r"(\D{0,12}?)[-+]?(\d[\d.,]*)\s*([^\d\s.,:+-][^\d\s]{0,11}[23]?)?")

_CLOCK = r"(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap]m)?"
_TIME = re.compile(_CLOCK)
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/. ]+(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:[-/., ]+(\d{1,4}))?"
    rf"(?:[t, ]+{_CLOCK}\s*(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?)?"
)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
# As in POSIX, a year of two digits lies from 1969 to 2068.
_FIRST_YEAR = 1969


def is_blank(cell: Any) -> bool:
    """Tell whether a cell is missing, in a column of any kind."""
    return cell.strip().lower() in _BLANKS if isinstance(cell, str) else bool(is_missing(cell))


def has_no_value(cell: Any) -> bool:
    """Tell whether a cell is missing, in a column of numbers or dates."""
    return cell.strip().lower() in _NO_VALUES if isinstance(cell, str) else bool(is_missing(cell))


def is_zero_padded(cell: Any) -> bool:
    """Tell whether a cell is a code such as 007."""
    return isinstance(cell, str) and bool(_ZERO_PADDED.fullmatch(cell.strip()))


def has_fraction(cell: Any) -> bool:
    """Tell whether a cell is a number such as 7.5, which is no code."""
    return isinstance(cell, str) and bool(_FRACTION.fullmatch(cell.strip()))


def unit_of(text: str) -> str | None:
    """Return what stands beside an amount, as in "12 kg" or "ca. 1.5". A bare number gives "".

    A whole number after letters is no amount, since ids such as C17 are written so.
    """
    match = _WITH_UNIT.fullmatch(text.strip())
    if not match or (match[1] and not has_fraction(match[2])):
        return None
    return match[1] + (match[3] or "")


def plain_category(cell: Any) -> Any:
    """Return a category as a boolean, a number or text, which any file can store."""
    if isinstance(cell, str):
        return str(cell).strip()
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell if isinstance(cell, bool | int | float) else str(canonical(cell))


def category_key(category: Any) -> str:
    """Return what the spellings of one plain category share: True and " TRUE" give "true"."""
    return " ".join(unicodedata.normalize("NFC", str(category)).split()).casefold()


def as_number(cell: Any, decimal: str) -> float:
    """Return a cell as a number. Durations and times of day give seconds."""
    if isinstance(cell, str):
        return _parse_number(cell.strip(), decimal)
    if is_number(cell):
        return math.nan if isinstance(cell, bool) else float(cell)
    if isinstance(cell, datetime.time):
        return cell.hour * 3600 + cell.minute * 60 + cell.second + cell.microsecond / 1e6
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return float(np.timedelta64(cell) / np.timedelta64(1, "s"))
    return math.nan


def _parse_number(text: str, decimal: str) -> float:
    if decimal == "." and text.replace(".", "", 1).isdecimal():  # The usual case, for speed.
        return float(text)
    if text.endswith("-") and text[0].isdecimal():  # Some accounting programs write 12.50-.
        text = "-" + text[:-1]
    if not (match := _NUMBERS[decimal].fullmatch(text)):
        clock = _TIME.fullmatch(text.lower())
        return _seconds(*clock.groups()) if clock else math.nan
    sign, inner_sign, whole, fraction, exponent, bracket = match.groups("")
    if not (whole or fraction) or (sign == "(") != bool(bracket):
        return math.nan
    value = float(f"{whole.translate(_SEPARATORS)}.{fraction}{exponent}")
    if math.isinf(value):  # A hexadecimal code, such as 12e4567.
        return math.nan
    return -value if inner_sign or sign not in ("", "+") else value


def _seconds(hour: str, minute: str, second: str | None, half: str | None) -> float:
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    return hours * 3600 + int(minute) * 60 + float(second or 0)


def as_date(cell: Any, dayfirst: bool) -> float:
    """Return a cell as seconds since 1970. A time without a zone counts as UTC."""
    if isinstance(cell, str):
        try:
            cell = datetime.datetime.fromisoformat(cell)
        except ValueError:
            return _parse_date(cell.strip().lower(), dayfirst)
    elif hasattr(cell, "to_timestamp"):  # A period of pandas.
        cell = cell.to_timestamp()
    if isinstance(cell, np.datetime64):
        return float(in_seconds(cell))
    if not isinstance(cell, datetime.date) or is_missing(cell):
        return math.nan
    moment = canonical(cell)
    return float(moment.timestamp() if moment.tzinfo else (moment - EPOCH).total_seconds())


def _parse_date(text: str, dayfirst: bool) -> float:
    if not (match := _DATE.fullmatch(text)):
        return math.nan
    first, second, third, *clock, sign, zone_hours, zone_minutes = match.groups()
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third or "1"
    elif third is None:  # A month and a year, which must be unlike a range such as 10-20.
        year, month, day = second if len(second) == 4 or first in _MONTHS else "", first, "1"
    elif second in _MONTHS or (dayfirst and first not in _MONTHS):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    if len(year) not in (2, 4):
        return math.nan
    try:
        number = int(year) if len(year) == 4 else _FIRST_YEAR + (int(year) - _FIRST_YEAR) % 100
        midnight = datetime.datetime(number, _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return math.nan
    seconds = (midnight - EPOCH).total_seconds() + (_seconds(*clock) if clock[0] else 0)
    if sign:
        seconds -= int(sign + "1") * _seconds(zone_hours, zone_minutes or "0", None, None)
    return seconds


def in_seconds(times: Any) -> Any:
    """Return NumPy's dates as seconds since 1970, or its durations as seconds. NaT gives NaN."""
    if np.datetime_data(times.dtype)[0] in ("Y", "M", "generic"):  # These have no fixed length.
        times = times.astype(f"{times.dtype.kind}8[s]")
    unit, count = np.datetime_data(times.dtype)
    tick, second = np.array(count, f"m8[{unit}]"), np.timedelta64(1, "s")
    ticks = np.where(np.isnat(times), np.nan, times.view(np.int64))
    return ticks * (tick / second) if tick >= second else ticks / (second / tick)


def compact_dates(numbers: Any) -> Any:
    """Return numbers such as 20240131 as seconds since 1970, and any others as NaN."""
    is_valid = (numbers >= 1900_01_01) & (numbers < 2100_00_00) & (numbers == np.floor(numbers))
    digits = np.where(is_valid, numbers, 0).astype(np.int64)
    month, day = digits // 100 % 100, digits % 100
    months = ((digits // 10_000 - EPOCH.year) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    is_valid &= (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    return np.where(is_valid, in_seconds(days), np.nan)
