"""The docs' examples run, their links lead somewhere, and the API reference follows the code."""

import doctest
import functools
import importlib
import inspect
import pkgutil
import re
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import kmcore

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
API = ROOT / "docs" / "reference" / "api"
API_WRITER = ROOT / "tools" / "write_api.py"
INTERNALS = ROOT / "docs" / "internals"

needs_checkout = pytest.mark.skipif(not API_WRITER.exists(), reason="needs a checkout")


def read(page):
    return page.read_text(encoding="utf-8")


def links(page):
    return re.findall(r"\]\(([^):]+)\)", read(page))


@functools.cache
def anchors(page):
    """Return the anchors of a page's headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {*counts, *(f"{name}-{n}" for name, count in counts.items() for n in range(1, count))}


def public_names():
    """Yield the name and value of all that kmcore and its public modules export."""
    inner = [module.name for module in pkgutil.iter_modules(kmcore.__path__)]
    for path in ["kmcore", *(f"kmcore.{name}" for name in inner if not name.startswith("_"))]:
        module = importlib.import_module(path)
        for name in module.__all__:
            if not inspect.ismodule(value := getattr(module, name)):
                home = "kmcore" if getattr(kmcore, name, None) is value else path
                yield f"{home}.{name}".removeprefix("kmcore."), value


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [p for p in PAGES if ">>>" in read(p)], ids=name_of)
def test_examples(page, tmp_path, monkeypatch):
    if ">>> import faiss" in read(page):
        pytest.importorskip("faiss", reason="the page uses faiss, which is not installed")
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert attempted
    assert not failed


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page_and_picture():
    found = [ROOT / "README.md"]
    for page in found:  # The list grows as it is read.
        if page.suffix == ".md":
            targets = {(page.parent / link.partition("#")[0]).resolve() for link in links(page)}
            found += targets - set(found)
    assert {*PAGES, *(ROOT / "docs" / "images").iterdir()} <= set(found)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.parent.name == "methods" and p.stem != "README"], ids=name_of
)
def test_method_pages_follow_the_template(page):
    titles = ["Use it when", "Example", "How it works", "Cost", "Limits", "Paper"]
    assert re.findall(r"^## (.*)", read(page), re.MULTILINE) == titles


@needs_checkout
@pytest.mark.parametrize("page", sorted(INTERNALS.glob("*.md")), ids=name_of)
def test_the_internals_name_only_files_that_exist(page):
    folders = r"(?:kmcore|src|tests|tools|bench|examples|docs|\.ci|\.github)/[\w./-]*"
    files = r"\w[\w./-]*\.(?:pyi?|pyx|pxd|pxi|c|h|sh|json|toml)\b"
    paths = set(re.findall(rf"(?<![\w./-])(?:{folders}|{files})", read(page))) - {"__init__.py"}
    assert not [path for path in paths if not (ROOT / path).exists()]


@needs_checkout
def test_the_traced_fit_names_functions_where_they_are_defined():
    calls = re.findall(r"^ *(\w+) {2,}(\S+/\S+)$", read(INTERNALS / "one-fit.md"), re.MULTILINE)
    assert {"fit", "microkernel"} <= {name for name, _ in calls}
    for name, path in calls:
        # A definition in C starts in the first column, and a call does not.
        assert re.search(rf"^( *def |\w[\w *]* \*?){name}\(", read(ROOT / path), re.MULTILINE), name


@needs_checkout
def test_the_api_reference_is_current():
    pages = runpy.run_path(str(API_WRITER))["render"]()
    assert set(API.iterdir()) <= set(pages)
    stale = [page.name for page, text in pages.items() if read(page) != text]
    assert not stale, "run `python tools/write_api.py`"


class SlicedRows:
    """Rows that can only be read in slices, as those of an HDF5 dataset."""

    def __init__(self, values):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype

    def __getitem__(self, rows):
        return self.values[rows]


def capabilities():
    """Return each estimator's entries in both tables of the page, by their titles."""
    found, titles = {}, []
    for line in re.findall(r"^\|(.*)\|$", read(API.parent / "capabilities.md"), re.MULTILINE):
        name, *cells = (cell.strip(" `") for cell in line.split("|"))
        if name == "Estimator":
            titles = cells
        elif "`" in name:
            marks = dict(zip(titles, map(bool, cells), strict=True))
            found.setdefault(name.split("`")[1], {}).update(marks)
    return found


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "claims"), capabilities().items(), ids=list(capabilities()))
def test_the_capability_table_is_true(name, claims):
    X, y = np.random.default_rng(0).integers(1, 5, (60, 3)) * 1.0, np.arange(60) % 2

    def fits(rows):
        try:
            return bool(getattr(kmcore, name)().fit(rows, y))
        except (TypeError, ValueError):
            return False

    assert fits(SlicedRows(X)) == claims["Files"]
    assert fits(np.array(list("-abcd"))[X.astype(int)]) == claims["Categories"]
    model = getattr(kmcore, name)().fit(X, y)
    for attribute in "cluster_centers_", "n_clusters_", "objective_":
        assert hasattr(model, attribute) == claims[attribute], attribute


def test_the_api_reference_is_complete():
    whole = "".join(map(read, API.iterdir()))
    entries = dict(re.findall(r"^## (\S+)\n(.*?)(?=^##? |\Z)", whole, re.MULTILINE | re.DOTALL))
    names = dict(public_names())
    assert {"KMeans", "plot.constraints", "grid.Box"} <= set(names)
    for name, value in names.items():
        assert value.__doc__, name
        text = entries[name]
        if inspect.isfunction(value):
            assert f"kmcore.{name}(" in text, name
        if hasattr(value, "fit"):
            for parameter in inspect.signature(value).parameters:
                assert f"`{parameter}`" in text, (name, parameter)
            for method, _ in inspect.getmembers(value, inspect.isroutine):
                is_described = f"[`{method}`](" in text or method in entries
                assert method.startswith("_") or is_described, (name, method)
