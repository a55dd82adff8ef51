"""Lloyd's algorithm: the loop, the assigners that it drives, and their sources of rows."""

from kmcore._lloyd._loop import Callback, Outcome, Run, assign_and_relocate, lloyd

__all__ = [
    "Callback",
    "Outcome",
    "Run",
    "assign_and_relocate",
    "lloyd",
]
