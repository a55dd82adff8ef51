"""Mixture models."""

from bench.cases import SKLEARN, Blobs, Case

SMALL = Blobs(200, 8, 4, "float64")
FULL = SMALL, Blobs(20_000, 16, 10, "float64")
WIDE = Blobs(200, 768, 4), Blobs(10_000, 768, 32)
MIXTURE = "GaussianMixture(k, random_state=0)"
DIAGONAL = "GaussianMixture(k, covariance_type='diag', random_state=0)"

CASES = [
    Case("GaussianMixture", f"{MIXTURE}.fit_predict(X)", FULL, SKLEARN),
    Case("GaussianMixture, diagonal", f"{DIAGONAL}.fit_predict(X)", WIDE, SKLEARN),
    Case("predict_proba", f"m = {MIXTURE}.fit(X[:2000]); m.predict_proba(X)", FULL, SKLEARN),
    Case(
        "predict_proba, diagonal", f"m = {DIAGONAL}.fit(X[:500]); m.predict_proba(X)", WIDE, SKLEARN
    ),
    Case("AutoClass", "AutoClass(random_state=0).fit(X)", [SMALL, Blobs(3_000, 8, 5, "float64")]),
]
