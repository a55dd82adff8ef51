"""``kmcore fit`` and ``kmcore predict``. Each writes all its files or none, and then prints."""

from __future__ import annotations

import argparse
import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

import kmcore
from kmcore import _display
from kmcore._cli import _writing
from kmcore._cli._options import in_terms_of_flags
from kmcore._cli._reading import Sheet, find_column, read_sheet, require_column
from kmcore._columns import Column, TypedTable, read_like, read_table
from kmcore._columns._typed import KINDS
from kmcore._outputs import check_destination, write_together
from kmcore._threads import thread_limit
from kmcore.description import Description
from kmcore.table import TableClustering

Writers = dict[Path, Callable[[IO[bytes]], object]]

# The report shows at most so many cells of a typical row.
_MOST_CELLS = 40


def run(options: argparse.Namespace) -> None:
    """Run the command that the options name."""
    is_fit = options.command == "fit"
    outputs = {"--labels": options.labels}
    taken = {"the input file": options.file}
    if is_fit:
        outputs |= {"--model": options.model, "--report": options.report}
    else:
        taken["the model"] = options.model
    for flag, path in outputs.items():
        if path is not None:
            check_destination(path, flag, taken)
            taken[f"the file of {flag}"] = path
    if options.labels:
        _writing.check_suffix(options.labels)
    if options.progress is None:
        options.progress = sys.stderr.isatty()
    pa.set_cpu_count(thread_limit(options.threads))

    writers, text = (_fit if is_fit else _predict)(options)
    if writers:
        _announce(options, f"Writing {', '.join(map(str, writers))}")
        write_together(writers)
    print(text)


def _announce(options: argparse.Namespace, step: str) -> None:
    if options.progress:
        print(_display.printable(step), file=sys.stderr)


def _read(options: argparse.Namespace) -> Sheet:
    _announce(options, f"Reading {options.file}")
    return read_sheet(options.file, options)


@contextlib.contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """Keep the text of the warnings, which are still shown."""
    noted, show = [], warnings.showwarning

    def note(message: Any, *arguments: Any, **keywords: Any) -> None:
        noted.append(in_terms_of_flags(message))
        show(message, *arguments, **keywords)

    with warnings.catch_warnings():
        warnings.showwarning = note
        yield noted


def _fit(options: argparse.Namespace) -> tuple[Writers, str]:
    with _noting_warnings() as warned:
        sheet = _read(options)
        kinds, known = _kinds(options, sheet.data)
        reading = {"decimal": options.decimal, "dayfirst": options.day_first}
        # The fit, the description and the report share one reading of the cells.
        rows = read_table(sheet.data, kinds, **reading, n_threads=thread_limit(options.threads))
        if sheet.dialect:  # In a CSV file, everything is.
            plain = [
                c._replace(reason=c.reason.removesuffix(" written as text")) for c in rows.columns
            ]
            rows = rows._replace(columns=plain)
        model = TableClustering(
            "auto" if options.k is None else options.k,
            columns=kinds or None,
            **reading,
            size_min=options.size_min,
            size_max=options.size_max,
            balanced=options.balanced,
            verbose=options.progress,
            random_state=options.seed,
            n_threads=options.threads,
        )
        if options.max_clusters is not None:
            model.set_params(max_clusters=options.max_clusters)
        model.fit(rows, known_labels=known).set_params(verbose=0)
    description, writers = _describe(sheet, rows, model), Writers()
    if options.labels:
        classes = _classes(model)
        writers[options.labels] = _writing.labels_writer(
            options.labels, sheet, model.labels_, classes
        )
    if options.model:
        writers[options.model] = lambda file: kmcore.save(model, file)
    if options.report:
        from kmcore._cli._report import page

        html = page(options.file.name, model, rows, description, warned)
        writers[options.report] = lambda file: file.write(html)
    uses = "\n".join(map(_display.printable, str(model.columns_).split("\n")))
    return writers, "\n\n".join([_heading(options.file, sheet), uses, str(description)])


def _heading(path: Path, sheet: Sheet) -> str:
    n_rows, n_columns = sheet.data.shape
    start = f", from line {sheet.header_line + 1}" if sheet.header_line else ""
    return _display.printable(f"{path}: {n_rows:,} rows of {n_columns:,} columns{start}")


def _kinds(options: argparse.Namespace, data: Any) -> tuple[dict[Any, str], Any]:
    """Return the kinds of the columns that flags name, and the known labels or None."""
    flagged = [(f"--{kind}", name, kind) for kind in KINDS for name in getattr(options, kind)]
    if options.known_labels is not None:
        flagged.append(("--known-labels", options.known_labels, "ignore"))
    kinds, known = dict[Any, str](), None
    for flag, name, kind in flagged:
        column = require_column(name, flag, data.column_names)
        if kinds.setdefault(column, kind) != kind:
            raise ValueError(f"{flag} and another option both name {column!r}. Keep one of them.")
        if flag == "--known-labels":
            ((read, codes),) = read_table(data.select([column]), {column: "category"}).used
            # R writes a blank as NA.
            known = np.array([None if c == "NA" else c for c in [*read.categories, None]], object)[
                codes
            ]
    if "cluster" in data.column_names and "cluster" not in kinds:
        warnings.warn(
            "The column 'cluster' is used like any other. If it is from an earlier fit, give "
            "--ignore cluster.",
            stacklevel=1,
        )
    return kinds, known


def _classes(model: Any) -> list[Any] | None:
    """Return the class of each cluster, or None for one without, if the fit had known labels."""
    classes = set(getattr(model, "classes_", np.empty(0)).tolist())
    if not classes or not hasattr(model, "cluster_classes_"):
        return None
    return [each if each in classes else None for each in model.cluster_classes_.tolist()]


def _label(cluster: int, classes: list[Any] | None) -> str:
    has_class = classes is not None and classes[cluster] is not None
    return f"{cluster} ({classes[cluster]})" if classes and has_class else str(cluster)


def _describe(sheet: Sheet, rows: TypedTable, model: TableClustering) -> Description:
    """Describe the clusters, with the typical rows as the file has them and counted from 1."""
    plain, classes, summaries = kmcore.describe(rows, model.labels_), _classes(model), []
    ids = [column.name for column in rows.columns if column.reason.startswith("an id")][:1]
    for each in plain._summaries:
        marked = [mark.column for mark in each.marks]
        shown = list(dict.fromkeys([*ids, *marked, *sheet.data.column_names]))[:_MOST_CELLS]
        typical = pa.concat_tables(
            sheet.data.select(shown).slice(at, 1) for at in each.typical_rows
        )
        texts = {
            name: _writing.as_strings(typical[name]).fill_null("").to_pylist() for name in shown
        }
        names = [f"{sheet.rows[at] + 1}" for at in each.typical_rows]
        if ids:
            names = [
                f"{n} ({_display.as_text(i)})"
                for n, i in zip(names, texts.pop(ids[0]), strict=True)
            ]
        # Each text is a category of its own, so that it is shown as it is.
        codes = np.arange(len(names))
        cells = [(Column(name, "category", "", own), codes) for name, own in texts.items()]
        number = plain.table["cluster"][each.number]
        summaries.append(
            each._replace(
                number=number, label=_label(number, classes), typical_rows=names, cells=cells
            )
        )
    return Description(summaries, rows.n_rows)


def _predict(options: argparse.Namespace) -> tuple[Writers, str]:
    try:
        model = kmcore.load(options.model)
    except OSError as error:
        raise OSError(f"Cannot read {options.model}: {error.strerror}.") from error
    if not hasattr(model, "predict"):
        raise ValueError(
            f"{options.model} holds a {type(model).__name__}, which cannot label new rows."
        )
    model._check_fitted()
    model.set_params(n_threads=options.threads)
    sheet = _read(options)
    _announce(options, "Labelling the rows")
    labels = np.asarray(model.predict(_as_fitted(model, sheet, options)), np.int32)
    classes, lines = _classes(model), []
    for cluster, size in enumerate(np.bincount(labels + 1).tolist(), -1):
        name = "In no cluster" if cluster < 0 else f"Cluster {_label(cluster, classes)}"
        if size:
            lines.append(
                f"{_display.one_line(name)}: {_display.count_of_rows(size, size / len(labels))}"
            )
    writers = {options.labels: _writing.labels_writer(options.labels, sheet, labels, classes)}
    return writers, "\n".join([_heading(options.file, sheet), "", *lines])


def _as_fitted(model: Any, sheet: Sheet, options: argparse.Namespace) -> Any:
    """Return the data with the names and kinds of the model's columns."""
    data, n_threads = sheet.data, thread_limit(options.threads)
    is_table = isinstance(model, TableClustering)
    wanted = list(model.columns_ if is_table else getattr(model, "feature_names_in_", []))
    spelled = {find_column(name, data.column_names): name for name in wanted}
    data = data.rename_columns([spelled.get(name, name) for name in data.column_names])
    reading = {"decimal": options.decimal, "dayfirst": options.day_first}
    if is_table:
        given = {name: value for name, value in reading.items() if value is not None}
        columns = [column._replace(**given) for column in model._read_columns()]
        return read_like(data, columns, n_threads)
    if wanted:
        data = data.select(
            [require_column(name, "The model", data.column_names) for name in wanted]
        )
    if sheet.dialect:
        # Other estimators take text as it is, so numbers must be parsed for them.
        columns = data.columns
        is_text = np.zeros(len(columns), bool)
        if hasattr(model, "is_categorical_") and len(columns) == model.n_features_in_:
            is_text[model.is_categorical_] = [
                any(isinstance(value, str) for value in values) for values in model.categories_
            ]
        for at in np.flatnonzero(~is_text).tolist():
            numbers = read_table(data.select([at]), {0: "number"}, **reading).values[0]
            data = data.set_column(at, data.column_names[at], pa.array(numbers, from_pandas=True))
    return data
