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

import pytest

import kmcore

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
API = ROOT / "docs" / "api.md"
API_WRITER = ROOT / "tools" / "write_api.py"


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


@pytest.mark.parametrize("page", [p for p in PAGES if ">>>" in read(p)], ids=lambda p: p.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert attempted
    assert not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_or_the_guide_leads_to_every_page():
    found = links(ROOT / "README.md") + links(ROOT / "docs" / "guide.md")
    assert {page.name for page in PAGES[1:]} <= {Path(link).name for link in found}


@pytest.mark.skipif(not API_WRITER.exists(), reason="needs a checkout")
def test_the_api_reference_is_current():
    is_current = read(API) == runpy.run_path(str(API_WRITER))["render"]()
    assert is_current, "run `python tools/write_api.py`"


def test_the_api_reference_is_complete():
    entries = dict(
        re.findall(r"^### (\S+)\n(.*?)(?=^##?#? |\Z)", read(API), re.MULTILINE | re.DOTALL)
    )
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
                is_described = f"[`{method}`](#" in text or method in entries
                assert method.startswith("_") or is_described, (name, method)
