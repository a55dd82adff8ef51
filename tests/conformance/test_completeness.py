"""The table of estimators is complete, and agrees with what the estimators say of themselves."""

import inspect

import kmcore
from conformance.estimators import ESTIMATORS, every_estimator


def test_every_public_estimator_is_in_the_table():
    public = [name for name in kmcore.__all__ if hasattr(getattr(kmcore, name), "fit")]
    assert sorted(entry.name for entry in ESTIMATORS) == sorted(public)


@every_estimator
def test_an_entry_turns_off_no_check_that_applies(entry):
    assert entry.threaded_fits
    assert entry.long_fits
    assert entry.sklearn.variants
    assert entry.needs_labels == entry.kind().__sklearn_tags__().target_tags.required
    assert bool(entry.weights) == ("sample_weight" in inspect.signature(entry.kind.fit).parameters)
