"""The options of ``kmcore fit`` and ``kmcore predict``, and their names in messages."""

from __future__ import annotations

import argparse
import codecs
import re
from pathlib import Path

COMMANDS = ("fit", "predict")

# The suffixes of the files whose columns have types. All others are read as CSV.
PARQUET = (".parquet", ".pq")
TYPED = (*PARQUET, ".npy")

# The library's messages name its parameters. Each pattern stands for what to type instead.
_FLAGS = {
    r"Pass decimal=.*": "Give the decimal mark with --decimal . or --decimal ,",
    r"Pass dayfirst=.*": "Give the order with --day-first or --no-day-first.",
    r"give its kind in columns=": "name it with --number, --category or --date",
    r"give it the kind 'number'": "name it with --number",
    r"n_samples=(\d+) should be >= n_clusters=(\d+)": r"There are \1 rows for \2 clusters",
    r" \(n_samples=\d+\)": "",
    r"\bn_clusters(?:=|\b)": "-k ",
    r"\b(size_min|size_max|max_clusters)\b": lambda match: "--" + match[1].replace("_", "-"),
    r"\brandom_state\b": "--seed",
    r"\bn_threads\b": "--threads",
    r"(?<=['\"]) of X\b": "",
    r"\bof X\b": "of the file",
    r"^X\b": "The file",
    r"-k  ": "-k ",
}


def in_terms_of_flags(message: object) -> str:
    """Return a message of the library with flags in place of parameters."""
    text = str(message)
    for pattern, flag in _FLAGS.items():
        text = re.sub(pattern, flag, text)  # type: ignore[call-overload]
    return text


def parser() -> argparse.ArgumentParser:
    """Return the parser of both commands."""
    root = argparse.ArgumentParser(prog="kmcore")
    commands = root.add_subparsers(dest="command", required=True)
    fit = commands.add_parser("fit", description="Find the clusters of a table, and describe them.")
    predict = commands.add_parser("predict", description="Label new rows with a saved model.")
    predict.add_argument("model", type=Path, metavar="MODEL", help="a file from fit --model")
    for command in fit, predict:
        add = command.add_argument
        add("file", type=Path, metavar="FILE", help="a CSV, TSV, Parquet or .npy file")
        add(
            "--labels",
            type=Path,
            metavar="OUT",
            required=command is predict,
            help="write the rows and their clusters to a .csv, .tsv or .parquet file, or the "
            "clusters alone to a .npy file",
        )
        if command is fit:
            _add_fit_options(fit)
        _add_reading_options(command)
        add("--threads", type=int, metavar="N", help="the most threads to use (default: automatic)")
        add(
            "--progress",
            action=argparse.BooleanOptionalAction,
            help="show progress (default: on a terminal)",
        )
    return root


def _add_fit_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-k", type=int, help="the number of clusters (default: chosen from the rows)")
    add("--model", type=Path, metavar="OUT", help="save the model, for kmcore predict")
    add("--report", type=Path, metavar="OUT.html", help="write a page with pictures")
    add("--known-labels", metavar="COLUMN", help="a column with the classes of some rows")
    add("--size-min", type=int, metavar="N", help="the fewest rows in a cluster")
    add("--size-max", type=int, metavar="N", help="the most rows in a cluster")
    add("--balanced", action="store_true", help="make the clusters equal in size")
    add("--max-clusters", type=int, metavar="N", help="the most clusters to try without -k")
    add("--seed", type=int, default=0, metavar="N", help="the random seed (default: 0)")
    add = parser.add_argument_group("columns, each option once for each column").add_argument
    add("--ignore", action="append", default=[], metavar="COLUMN", help="leave it out")
    for kind in "number", "category", "date":
        add(f"--{kind}", action="append", default=[], metavar="COLUMN", help=f"use it as a {kind}")


def _add_reading_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading a file that is ambiguous").add_argument
    either = argparse.BooleanOptionalAction
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1252 (default: utf-8)")
    add("--separator", type=_separator, metavar="CHAR", help="one character, or 'tab'")
    add("--skip", type=_count, default=0, metavar="N", help="skip so many lines at the top")
    add("--header", action=either, help="whether the first line read names the columns")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--day-first", action=either, help="whether 01/02/2024 is in February")


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is no encoding that Python knows") from None
    return codecs.lookup(name).name


def _separator(text: str) -> str:
    character = "\t" if text in ("tab", r"\t") else text
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise argparse.ArgumentTypeError(f"give one character, such as ';', and not {text!r}")
    return character


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"give a whole number of 0 or more, and not {text!r}")
    return int(text)
