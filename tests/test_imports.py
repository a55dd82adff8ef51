"""Imports and includes follow the layers, and importing kmcore stays light."""

import ast
import doctest
import re
from pathlib import Path

import pytest

import kmcore
import kmcore.constraints
import kmcore.metrics
import kmcore.seeding

PACKAGE = Path(kmcore.__file__).parent
SOURCES = Path(__file__).parent.parent / "src"

FAMILIES = {"medoids", "mixture", "categorical", "hierarchy", "density", "grid", "graph"}

# A part of the package may import from its own layer and from those before it.
# None stands for the private modules that every estimator shares.
LAYERS = [
    {"_native"},
    None,
    {"_data"},
    {"_sampling"},
    {"_lloyd"},
    {"seeding", "metrics", "constraints"},
    {"kmeans"},
    FAMILIES,
    {"ensemble", "selection", "plot", "_config", "__init__", "__main__"},
]

# The same for the folders of src/. No family in methods/ includes another.
C_LAYERS = ["kernels", "core", "matrix", "assign", "neighbors", "kmeans", "constrained", "methods"]


def layer(part):
    for index, parts in enumerate(LAYERS):
        if parts and part in parts:
            return index
    assert part.startswith("_"), f"kmcore.{part} belongs to no layer"
    return LAYERS.index(None)


def imported_parts(path):
    """Yield the part of kmcore that each import in a file names."""
    package = ["kmcore", *path.relative_to(PACKAGE).parent.parts]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            module = base + (node.module.split(".") if node.module else [])
            names = [[*module, alias.name] for alias in node.names]
        else:
            continue
        for top, part, *_ in ([*name, "__init__"] for name in names):
            if top == "kmcore":
                exists = (PACKAGE / part).is_dir() or (PACKAGE / f"{part}.py").exists()
                yield part if exists else "__init__"


def test_python_imports_follow_the_layers():
    edges = {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), target)
        for path in PACKAGE.rglob("*.py")
        for target in imported_parts(path)
    }
    assert ("kmeans", "_lloyd") in edges
    assert not [(a, b) for a, b in edges if layer(b) > layer(a)]
    assert not [(a, b) for a, b in edges if a != b and {a, b} <= FAMILIES]


@pytest.mark.skipif(not SOURCES.is_dir(), reason="needs the C sources")
def test_c_includes_follow_the_layers():
    files = sorted(SOURCES.rglob("*.[ch]"))
    assert files
    for path in files:
        own = path.relative_to(SOURCES).parts
        text = path.read_text(encoding="utf-8")
        for opening, name in re.findall(r'^\s*#\s*include\s*([<"])([^>"]+)', text, re.MULTILINE):
            fault = f"{path.name} includes {name}"
            assert name != "Python.h", fault
            assert own[0] == "core" or name not in {"omp.h", "pthread.h", "threads.h"}, fault
            if opening == '"':
                other = Path(name).parts
                assert C_LAYERS.index(other[0]) <= C_LAYERS.index(own[0]), fault
                assert other[0] != "methods" or other[1] == own[1], fault


def test_using_kmeans_loads_only_numpy_and_the_standard_library(run_python):
    output = run_python("""
        import pickle, sys, numpy.random
        before = set(sys.modules)
        import kmcore
        X = [[0.0], [1.0], [5.0]]
        for init in "k-means++", "random", "segment-mean", "segment-middle":
            model = pickle.loads(pickle.dumps(kmcore.KMeans(2, init=init).fit(X)))
        model.predict(X), model.transform(X), model.score(X), repr(model)
        kmcore.assign(X, model.cluster_centers_)
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        loaded -= {"numpy", *sys.stdlib_module_names}
        print(*[name for name in loaded if "cython" not in name and name != "_cyutility"])
    """)
    assert output == "kmcore"


@pytest.mark.parametrize("module", [kmcore, kmcore.constraints, kmcore.metrics, kmcore.seeding])
def test_examples_in_public_docstrings(module):
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for name in module.__all__:
        if callable(public := getattr(module, name)):
            for example in doctest.DocTestFinder().find(public, name, module=False, globs={}):
                runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0
