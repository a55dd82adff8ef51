"""Where prepared data and results live: outside the repository."""

import os
from pathlib import Path


def cache_directory(*parts: str) -> Path:
    """Return a directory under ``KMCORE_BENCH_CACHE``, creating it if needed."""
    root = os.environ.get("KMCORE_BENCH_CACHE", "~/.cache/kmcore-bench")
    directory = Path(root, *parts).expanduser()
    directory.mkdir(parents=True, exist_ok=True)
    return directory
