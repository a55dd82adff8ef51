"""The command line, as ``python -m kmcore`` and as the installed command ``kmcore``."""

import sys

from kmcore._cli import command

if __name__ == "__main__":
    sys.exit(command())
