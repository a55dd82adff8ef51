"""The breadth benchmark leaves out no estimator and no function that computes."""

import inspect
import runpy
from pathlib import Path

import pytest

import kmcore

ROOT = Path(__file__).parent.parent
FAMILIES = sorted((ROOT / "bench" / "figures" / "breadth").glob("[a-z]*.py"))


@pytest.mark.skipif(not FAMILIES, reason="needs a checkout")
def test_every_public_feature_has_a_case(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    cases = [case for family in FAMILIES for case in runpy.run_path(str(family))["CASES"]]
    called = {name for case in cases for name in compile(case.code, case.name, "exec").co_names}
    features = {
        name
        for module in (kmcore, kmcore.constraints, kmcore.metrics, kmcore.seeding)
        for name in module.__all__
        if hasattr(value := getattr(module, name), "fit") or inspect.isfunction(value)
    }
    assert features - called == {"show_config"}, "add a Case in bench/figures/breadth/"
