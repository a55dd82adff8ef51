"""Use kmcore, PyTorch and scikit-learn in one process, each with its own OpenMP runtime.

The arguments are the order of the imports, which decides whose runtime the loader finds first.
Ends with the output of fingerprint.py.
"""

import importlib
import multiprocessing
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

for name in sys.argv[1:]:
    importlib.import_module(name)

# ruff: noqa: E402
import numpy as np
import sklearn.cluster
import threadpoolctl
import torch

import kmcore
from kmcore._native import engine

X = np.random.default_rng(0).normal(size=(50_000, 32)).astype(np.float32)


def with_kmcore(n_threads=2, rows=X):
    engine.peak_threads()
    model = kmcore.KMeans(64, init=X[:64], max_iter=5, tol=0, n_threads=n_threads).fit(rows)
    assert engine.peak_threads() == (n_threads or 1)
    return model.inertia_


def with_sklearn():
    return sklearn.cluster.KMeans(64, init=X[:64], max_iter=5, tol=0).fit(X).inertia_


def with_torch():
    return torch.from_numpy(X).double().square().sum().item()


inertia = with_kmcore(1)
expected = [inertia, inertia, np.square(X, dtype=np.float64).sum()]
jobs = [with_kmcore, with_sklearn, with_torch]
np.testing.assert_allclose([job() for job in jobs * 2], expected * 2, rtol=1e-4)
with ThreadPoolExecutor(3) as pool:
    np.testing.assert_allclose(list(pool.map(lambda job: job(), jobs * 4)), expected * 4, rtol=1e-4)
assert with_kmcore(rows=torch.from_numpy(X)) == inertia

runtimes = threadpoolctl.ThreadpoolController().select(user_api="openmp")
folders = {Path(runtime["filepath"]).parent.name for runtime in runtimes.info()}
assert {"kmcore.libs", "scikit_learn.libs", "lib"} <= folders, folders
with runtimes.limit(limits=1):
    assert with_kmcore(None) == inertia

# PyTorch's data loaders fork, and the child has none of its parent's OpenMP threads.
with multiprocessing.get_context("fork").Pool(1) as children:
    assert children.apply_async(with_kmcore).get(timeout=120) == inertia

print(f"PyTorch {torch.__version__}, scikit-learn {sklearn.__version__}")
runpy.run_path(str(Path(__file__).with_name("fingerprint.py")))
