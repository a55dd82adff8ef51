"""Write the API reference and the capability table in docs/reference.

Both come from the signatures and the NumPy-style docstrings of the public names.
"""

import functools
import importlib
import inspect
import itertools
import re
import textwrap
import types
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import kmcore

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
WIDTH = 100

# Each public module, with the title of its page. A name stands under the first that exports it.
TITLES = {
    "kmcore.kmeans": "k-means",
    "kmcore.seeding": "Seedings",
    "kmcore.constraints": "Constraints",
    "kmcore.medoids": "Medoids",
    "kmcore.mixture": "Mixtures",
    "kmcore.semi_supervised": "Semi-supervised",
    "kmcore.ensemble": "Ensembles",
    "kmcore.table": "Tables",
    "kmcore.categorical": "Categories",
    "kmcore.conceptual": "Concepts and rules",
    "kmcore.hierarchy": "Hierarchies",
    "kmcore.density": "Density",
    "kmcore.grid": "Grids",
    "kmcore.graph": "Graphs",
    "kmcore.selection": "Choosing k",
    "kmcore.metrics": "Measures",
    "kmcore.description": "Describing clusters",
    "kmcore.plot": "Plots",
    "kmcore._model_file": "Saving",
    "kmcore": "Errors and configuration",
}
COMMON = "Common methods"
LISTS = {"Parameters", "Attributes", "Returns", "Raises"}

NOTICE = "<!-- Written by `python tools/write_api.py`. Edit the code, not this page. -->"
PREFACE = """\
# API reference

Every public name, as `help()` describes it. [The guide](../../README.md) shows what they are for,
and [the capability table](../capabilities.md) compares the estimators."""

CAPABILITIES = """\
# Capabilities

The first table says what each estimator's `fit` takes, and the second what a fitted model offers.
"Files" are memmaps, HDF5, Zarr and Dask arrays that are [read in chunks](../guide/large-data.md).
`KMedoids` and the two trees also take categories, under
[`metric="gower"`](distances.md#gowers-distance).

Every estimator has `fit_predict`, and all but `CoarseQuantizer` have `labels_`. `objective_` is
what a fit lowers. Each method defines its own, so it does not compare across methods.
`cluster_centers_` has the columns of `X`, except in `STIRR`, where it has those of `row_scores(X)`.
`search` ranks the centers by their distance from a row. A model lacks it if those distances do not
decide its labels, as in a mixture."""


class Entry(NamedTuple):
    """A public class or function. Its name is the path from `kmcore`, as in "metrics.hopkins"."""

    name: str
    value: Any


def entries_by_module() -> dict[str, list[Entry]]:
    """Return each module's entries: `KMeans`, other estimators, functions, other classes."""
    found: dict[str, list[Entry]] = {}
    seen = set()
    for path in TITLES:
        module, entries = importlib.import_module(path), []
        for name in module.__all__:
            value = getattr(module, name)
            if not inspect.ismodule(value) and value not in seen:
                seen.add(value)
                home = "kmcore" if getattr(kmcore, name, None) is value else path
                entries.append(Entry(f"{home}.{name}".removeprefix("kmcore."), value))
        found[path] = sorted(
            entries,
            key=lambda e: (e.name != "KMeans", not hasattr(e.value, "fit"), is_record(e.value)),
        )
    return found


def page_of(title: str) -> str:
    return f"{title.lower().replace(' ', '-')}.md"


def inputs(cls: Any) -> dict[str, bool]:
    """Tell what an estimator's ``fit`` takes."""
    names = {*inspect.signature(cls).parameters, *inspect.signature(cls.fit).parameters}
    return {
        "Sparse rows": cls._accepts_sparse,
        "Categories": documents(cls, "categories_") or "dayfirst" in names,
        # ConstrainedKMeans has a limit for its queries alone.
        "Files": "memory_limit" in names and cls is not kmcore.ConstrainedKMeans,
        "Weights": "sample_weight" in names,
        "Known labels": "known_labels" in names,
        "Pairs": "must_link" in names,
        **{f"`{name}`": name in names for name in ("metric", "memory_limit", "callback")},
    }


def outputs(cls: Any) -> dict[str, bool]:
    """Tell which methods and attributes a fitted estimator has."""
    calls = "predict", "predict_proba", "search", "transform", "score", "partial_fit"
    attributes = "cluster_centers_", "n_clusters_", "objective_"
    has = {name: hasattr(cls, name) for name in calls}
    has |= {name: documents(cls, name) for name in attributes}
    # CoarseQuantizer inherits the attribute, but its fit computes no inertia.
    has["objective_"] &= cls is not kmcore.CoarseQuantizer
    return {f"`{name}`": is_there for name, is_there in has.items()}


def documents(cls: Any, attribute: str) -> bool:
    listed = sections(cls).get("Attributes", "")
    return hasattr(cls, attribute) or bool(
        re.search(rf"^(\w+, )*{attribute}\b", listed, re.MULTILINE)
    )


def is_record(value: Any) -> bool:
    """Tell whether this is a class that users receive and never call: a result or an error."""
    return inspect.isclass(value) and not hasattr(value, "fit")


def members(value: Any, *kinds: type) -> dict[str, Any]:
    """Return a class's public members of these kinds, the inherited ones too, with `fit` first."""
    names = sorted(dir(value), key=lambda name: name != "fit") if inspect.isclass(value) else []
    found = {name: inspect.getattr_static(value, name) for name in names if name[0] != "_"}
    return {name: member for name, member in found.items() if isinstance(member, kinds)}


def methods(value: Any) -> dict[str, Any]:
    found = members(value, types.FunctionType, classmethod, staticmethod)
    return {name: inspect.unwrap(method) for name, method in found.items()}


def sections(value: Any) -> dict[str, str]:
    """Return the parts of a docstring by title. The opening has the title ""."""
    parts = [
        "",
        *re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(value) or "", flags=re.MULTILINE),
    ]
    return {title: text.strip("\n") for title, text in zip(parts[::2], parts[1::2], strict=True)}


def signature(name: str, value: Any) -> str:
    """Return a call as a code block. Docstrings give the types better than annotations do."""
    whole = inspect.signature(value)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values()]
    call = inspect.Signature([p for p in bare if p.name not in ("self", "cls")])
    result = whole.return_annotation
    says_more = isinstance(result, str) and result != "None" and "Any" not in result
    text = f"{name}{call}" + (f" -> {result}" if says_more else "")
    return "\n".join(["```python", wrap(text.replace("'", '"'), "    "), "```"])


def wrap(text: str, indent: str = "") -> str:
    """Break lines, but not in code, nor before a word that would start a list or a quote."""
    whole = re.sub(r"`.+?`| (?:[-+>]|\d+[.)])(?= )", lambda m: m[0].replace(" ", "\0"), text)
    lines = textwrap.fill(
        whole, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return lines.replace("\0", " ")


class Writer:
    """Knows where each name stands, and turns entries into blocks of Markdown."""

    def __init__(self) -> None:
        self.modules = entries_by_module()
        entries = list(itertools.chain(*self.modules.values()))
        # A method is described once: among the common ones, or under the first class that has it.
        self.owners: dict[Any, str] = {}
        for entry in entries:
            for method in methods(entry.value).values():
                is_common = method.__module__.startswith("kmcore._estimator")
                self.owners.setdefault(method, COMMON if is_common else entry.name)
        self.common = {m.__name__: m for m, owner in self.owners.items() if owner == COMMON}
        estimators = [entry.value for entry in entries if hasattr(entry.value, "fit")]
        self.universal = [name for name in self.common if all(hasattr(e, name) for e in estimators)]
        self.classes = {e.value.__name__: e.name for e in entries if inspect.isclass(e.value)}
        self.anchors = {f"{COMMON}.{name}": f"{page_of(COMMON)}#{name}" for name in self.common}
        for path, entries in self.modules.items():
            for entry in entries:
                self.add_anchor(TITLES[path], entry.name)
                for name, method in methods(entry.value).items():
                    if self.owners[method] == entry.name:
                        self.add_anchor(TITLES[path], f"{entry.name}.{name}")

    def add_anchor(self, title: str, heading: str) -> None:
        """Follow GitHub, which drops dots and case, and numbers the repeats."""
        plain = f"{page_of(title)}#{heading.lower().replace('.', '')}"
        choices = itertools.chain([plain], (f"{plain}-{n}" for n in itertools.count(1)))
        self.anchors[heading] = next(c for c in choices if c not in self.anchors.values())

    def link(self, text: str, name: str) -> str:
        return f"[`{text}`]({self.anchors[name]})"

    def prose(self, text: str, home: str) -> str:
        """Return one line of Markdown, with links for the public names other than `home`."""

        def convert(match: re.Match[str]) -> str:
            ticks, code = match.groups()
            if not ticks:
                return f"\\{match[0]}"
            sibling = f"{home.partition('.')[0]}.{code}"
            for name in sibling, code.removeprefix("kmcore."):
                if ticks == "`" and name in self.anchors and name != home:
                    return self.link(code, name)
            return f"`{code}`"

        return re.sub(r"(``?)(.+?)\1|[*<]", convert, " ".join(text.split()))

    def item(self, text: str, home: str) -> str:
        """Return a bullet for "names : type" and the indented lines below it."""
        head, _, body = text.partition("\n")
        names, _, kind = head.partition(" : ")
        if names in self.classes:
            names = self.typed(names)
        elif re.fullmatch(r"[\w*]+(, [\w*]+)*", names):
            names = ", ".join(f"`{name}`" for name in names.split(", "))
        if kind:
            kind = re.sub(r"[\w.]+", lambda word: self.typed(word[0]), self.prose(kind, home))
            names += f" (*{kind}*)"
        return wrap(f"- {names}: {self.prose(body, home)}" if body else f"- {names}", "  ")

    def typed(self, word: str) -> str:
        bare = word.rpartition(".")[2]
        return self.link(bare, self.classes[bare]) if bare in self.classes else word

    def docstring(self, value: Any, home: str) -> Iterator[str]:
        parts = sections(value)
        unlisted = [
            f"{name}\n    {inspect.getdoc(member)}"
            for name, member in members(value, property, functools.cached_property).items()
            if not re.search(rf"^{name}\b", parts.get("Attributes", ""), re.MULTILINE)
        ]
        if "Attributes" not in parts and hasattr(value, "_fields"):
            unlisted.append(", ".join(value._fields))
        if unlisted:
            parts["Attributes"] = "\n".join([parts.get("Attributes", ""), *unlisted]).strip()
        for title, text in parts.items():
            if (title, text) == ("Returns", "self"):
                continue  # The signature says so.
            if title:
                yield f"**{title}**"
            if title in LISTS:
                yield "\n".join(self.item(each, home) for each in re.split(r"\n(?=\S)", text))
            elif title == "See Also":
                yield wrap(self.prose(re.sub(r"(?m)^([\w.]+) :", r"`\1`:", text), home))
            elif title == "Examples":
                yield f"```pycon\n{text}\n\n```"
            else:
                yield from (wrap(self.prose(each, home)) for each in text.split("\n\n"))

    def entry(self, name: str, value: Any) -> Iterator[str]:
        yield f"## {name}"
        if not is_record(value):
            yield signature(f"kmcore.{name}", value)
        elif issubclass(value, Exception):
            bases = ", ".join(base.__name__ for base in value.__bases__)
            yield f"```python\nclass kmcore.{name}({bases})\n```"
        yield from self.docstring(value, name)
        found = methods(value)
        links = [
            self.link(label, f"{self.owners[method]}.{label}")
            for label, method in found.items()
            if label not in self.universal
        ]
        if links:
            common = f"[the common ones]({page_of(COMMON)})"
            yield wrap(f"**Methods:** {', '.join(links)}, and {common}.")
        for label, method in found.items():
            if self.owners[method] == name:
                yield f"### {name}.{label}"
                yield signature(label, method)
                yield from self.docstring(method, f"{name}.{label}")

    def index(self) -> str:
        rows = ["| Part | Names |", "|---|---|"]
        for path, entries in self.modules.items():
            names = ", ".join(self.link(entry.name, entry.name) for entry in entries)
            rows.append(f"| [{TITLES[path]}]({page_of(TITLES[path])}) | {names} |")
        return "\n".join([*rows, f"| Estimators | [{COMMON}]({page_of(COMMON)}) |"])

    def family(self, path: str) -> Iterator[str]:
        yield f"# {TITLES[path]}"
        if path != "kmcore":
            about = sections(importlib.import_module(path))[""].split("\n\n")[0]
            yield wrap(self.prose(about, ""))
        for entry in self.modules[path]:
            yield from self.entry(*entry)

    def common_methods(self) -> Iterator[str]:
        yield f"# {COMMON}"
        universal = ", ".join(f"`{label}`" for label in self.universal)
        yield wrap(f"Every estimator has {universal}. The others belong to those that list them.")
        for label, method in sorted(self.common.items()):
            yield from (f"## {label}", signature(label, method), *self.docstring(method, label))

    def capabilities(self, ask: Callable[[Any], dict[str, bool]]) -> str:
        entries = [e for e in itertools.chain(*self.modules.values()) if hasattr(e.value, "fit")]
        titles = list(ask(entries[0].value))
        rows = [["Estimator", *titles], ["---"] * (1 + len(titles))]
        for name, value in entries:
            marks = ["yes" if has else "" for has in ask(value).values()]
            rows.append([f"[`{name}`](api/{self.anchors[name]})", *marks])
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def render() -> dict[Path, str]:
    """Return the text of each page."""
    writer = Writer()
    pages: dict[str, Iterable[str]] = {
        "capabilities.md": [CAPABILITIES, *map(writer.capabilities, (inputs, outputs))],
        "api/README.md": [PREFACE, writer.index()],
        f"api/{page_of(COMMON)}": writer.common_methods(),
        **{f"api/{page_of(title)}": writer.family(path) for path, title in TITLES.items()},
    }
    return {FOLDER / name: "\n\n".join([NOTICE, *blocks]) + "\n" for name, blocks in pages.items()}


if __name__ == "__main__":
    for page, text in render().items():
        page.write_text(text, encoding="utf-8", newline="\n")
