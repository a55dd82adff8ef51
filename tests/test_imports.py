"""Imports and includes follow the layers, and importing kmcore stays light."""

import ast
import doctest
import graphlib
import re
from pathlib import Path

import pytest

import kmcore
import kmcore.constraints
import kmcore.kmeans
import kmcore.metrics
import kmcore.seeding

PACKAGE = Path(kmcore.__file__).parent
SOURCES = Path(__file__).parent.parent / "src"

FAMILIES = {
    "medoids",
    "mixture",
    "categorical",
    "conceptual",
    "hierarchy",
    "density",
    "grid",
    "semi_supervised",
}
ENTRY_POINTS = {"__init__", "_config", "__main__", "_cli"}

# The layers of docs/internals/architecture.md. A part may import only from those before its own.
# None stands for the other private modules, which every estimator shares.
LAYERS = [
    {"_native"},
    None,
    {"_data"},
    {"_sampling"},
    {"_lloyd"},
    {"seeding", "metrics", "constraints", "description"},
    {"kmeans"},
    {"graph"},
    FAMILIES,
    {"ensemble", "selection"},
    {"table"},
    {"plot"},
    ENTRY_POINTS,
]
SHARED = LAYERS.index(None)

# The same for the folders of src/. Each family in methods/ counts as a folder of its own.
C_LAYERS = [
    {"kernels"},
    {"core"},
    {"matrix"},
    {"neighbors"},
    {"assign"},
    {"kmeans", "constrained", "methods"},
]


def layer(part):
    for index, parts in enumerate(LAYERS):
        if parts and part in parts:
            return index
    assert part.startswith("_"), f"kmcore.{part} belongs to no layer"
    return SHARED


def c_layer(path):
    """Return the number of a C file's layer, and its folder."""
    (index,) = (index for index, folders in enumerate(C_LAYERS) if path.parts[0] in folders)
    return index, path.parts[: 2 if path.parts[0] == "methods" else 1]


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
    edges = {(a, b) for a, b in edges if a != b and not {a, b} <= ENTRY_POINTS}
    shared = {(a, b) for a, b in edges if layer(a) == layer(b) == SHARED}
    assert not [(a, b) for a, b in edges - shared if layer(b) >= layer(a)]
    order = graphlib.TopologicalSorter()
    for edge in shared:
        order.add(*edge)
    order.prepare()  # This raises if there is a cycle.


@pytest.mark.skipif(not SOURCES.is_dir(), reason="needs the C sources")
def test_c_includes_follow_the_layers():
    files = sorted(path.relative_to(SOURCES) for path in SOURCES.rglob("*.[ch]"))
    assert files
    for path in files:
        (index, folder), text = c_layer(path), (SOURCES / path).read_text(encoding="utf-8")
        is_kernel, is_core = folder == ("kernels",), folder == ("core",)
        assert is_core or "pragma omp parallel" not in text, path
        for opening, name in re.findall(r'^\s*#\s*include\s*([<"])([^>"]+)', text, re.MULTILINE):
            fault = f"{path} includes {name}"
            assert name != "Python.h", fault
            assert is_core or name not in {"omp.h", "pthread.h", "threads.h", "windows.h"}, fault
            assert not is_kernel or name not in {"stdlib.h", "malloc.h"}, fault
            if opening == '"':
                other_index, other_folder = c_layer(Path(name))
                assert other_index < index or other_folder == folder, fault
                assert is_kernel or not name.startswith("kernels/isa/"), fault
                assert "exact" not in path.parts or not name.startswith("kernels/filter/"), fault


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
        # Python 3.15 has a private module that its own list leaves out.
        loaded -= {"numpy", "_missing_stdlib_info", *sys.stdlib_module_names}
        if not kmcore._native.engine.openmp_runtime():
            loaded.discard("threadpoolctl")  # The engine's own pool registers with it.
        print(*[name for name in loaded if "cython" not in name and name != "_cyutility"])
    """)
    assert output == "kmcore"


def test_kmeans_loads_neither_the_other_estimators_nor_the_slow_standard_modules(run_python):
    loaded = run_python("""
        import sys, numpy
        before = set(sys.modules)
        from kmcore import KMeans
        KMeans(2).fit([[0.0, 0.0], [1.0, 0.0], [5.0, 1.0]])
        print(*set(sys.modules) - before)
    """).split()
    assert "kmcore.kmeans._kmeans" in loaded
    unwanted = {
        "numpy.random",
        "kmcore.constraints",
        "kmcore.kmeans._minibatch",
        "asyncio",
        "ssl",
        "multiprocessing",
    }
    assert not unwanted.intersection(loaded)


def test_no_seed_is_fresh_before_numpy_random_is_imported_and_follows_its_seed_after(run_python):
    first, second, *seeded = run_python("""
        import numpy as np
        from kmcore._parameters import as_seed
        print(as_seed(None), as_seed(None))
        np.random.seed(0)
        print(as_seed(None), as_seed(np.random.RandomState(0)))
    """).split()
    assert first != second
    assert seeded[0] == seeded[1]


def test_importing_every_public_name_leaves_scipy_for_the_fits_that_need_it(run_python):
    assert run_python("import sys; from kmcore import *; print('scipy' in sys.modules)") == "False"


@pytest.mark.parametrize(
    ("package", "other"), [("kmcore", "DBSCAN"), ("kmcore.kmeans", "MiniBatchKMeans")]
)
def test_threads_that_ask_for_their_first_names_import_in_turn(run_python, package, other):
    importers = run_python(f"""
        import itertools, sys, threading, time
        from concurrent.futures import ThreadPoolExecutor
        import {package} as package

        names, importers = ["SeededKMeans", "ConstrainedKMeans", "{other}"], []
        barrier = threading.Barrier(len(names))

        def note(event, arguments):
            if event == "import" and arguments[0].startswith("kmcore."):
                importers.append(threading.get_ident())
                time.sleep(0.001)  # Lets the other threads run.

        def find(name):
            barrier.wait()
            return getattr(package, name).__name__

        sys.addaudithook(note)
        assert list(ThreadPoolExecutor(len(names)).map(find, names)) == names
        print(*[thread for thread, _ in itertools.groupby(importers)])
    """).split()
    assert len(importers) == len(set(importers)) > 1


@pytest.mark.parametrize("package", [kmcore, kmcore.kmeans])
def test_a_lazy_package_lists_and_finds_all_its_names(package):
    assert set(package.__all__) <= set(dir(package))
    assert all(getattr(package, name).__name__.endswith(name) for name in package.__all__)
    with pytest.raises(AttributeError, match=f"'{package.__name__}' has no attribute 'KMean'"):
        _ = package.KMean


@pytest.mark.parametrize("module", [kmcore, kmcore.constraints, kmcore.metrics, kmcore.seeding])
def test_examples_in_public_docstrings(module):
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for name in module.__all__:
        if callable(public := getattr(module, name)):
            for example in doctest.DocTestFinder().find(public, name, module=False, globs={}):
                runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0
