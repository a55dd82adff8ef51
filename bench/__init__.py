"""Benchmarks of kmcore against its peers. Run ``python -m bench --help``."""
