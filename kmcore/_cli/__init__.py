"""The command line. `main` picks the command, and prints each warning and error on one line.

`_arrays` runs k-means on a .npy file, and `_tables` runs ``fit`` and ``predict``, whose options are
in `_options`. `_reading` and `_csv` read their input, and `_writing` and `_report` write outputs.
"""

from __future__ import annotations

import importlib.util
import io
import os
import sys
import warnings
from collections.abc import Sequence

from kmcore._cli import _arrays, _options
from kmcore._display import printable
from kmcore._errors import ConvergenceWarning

# What a shell reports for a command that Ctrl-C or a closed pipe ends.
_INTERRUPTED, _BROKEN_PIPE = 130, 141


class _WithoutPandas:
    """An import finder that hides pandas.

    pyarrow imports pandas wherever it is installed, which takes longer than most fits. It needs
    pandas only for some typed cells, such as times in nanoseconds, and a CSV file has none.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("kmcore fit runs without pandas.", name=name)


def command() -> int:
    """Run `main` as a process of its own."""
    is_fit = sys.argv[1:2] == ["fit"]
    if is_fit and _options.parser().parse_args().file.suffix.lower() not in _options.TYPED:
        sys.meta_path.insert(0, _WithoutPandas())
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    is_for_tables = bool(arguments) and arguments[0] in _options.COMMANDS
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may be foreign to the terminal.
        sys.stdout.reconfigure(errors="backslashreplace")

    def tell(kind: str, message: object) -> None:
        text = _options.in_terms_of_flags(message) if is_for_tables else str(message)
        print(f"kmcore: {kind}: {printable(text)}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            for category in ConvergenceWarning, UserWarning:
                warnings.simplefilter("always", category)
            warnings.showwarning = lambda message, *_, **__: tell("warning", message)
            (_run_on_table if is_for_tables else _arrays.run)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python would otherwise try the pipe again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        tell("error", error)
        return 1
    except KeyboardInterrupt:
        print("kmcore: interrupted", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _run_on_table(arguments: list[str]) -> None:
    options = _options.parser().parse_args(arguments)
    if not all(map(importlib.util.find_spec, ("pyarrow", "clevercsv"))):
        raise ImportError(
            f"kmcore {options.command} needs pyarrow and CleverCSV to read tables. Install them "
            "with pip install pyarrow clevercsv."
        )
    from kmcore._cli import _tables

    _tables.run(options)
