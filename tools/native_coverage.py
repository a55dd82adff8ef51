"""Report the native lines that ran in a build with gcc's --coverage, from the top of its tree.

Fails if a C file or a Cython module never ran. The SIMD kernels have no counters, and lines for
other systems do not count.
"""

import collections
import json
import subprocess
import sys
from pathlib import Path

# For each file and line, whether it ran. A header may be compiled into many objects.
has_run = collections.defaultdict(lambda: collections.defaultdict(bool))
for notes in Path("build").rglob("*.gcno"):
    command = ["gcov", "--json-format", "--stdout", notes]
    for file in json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))["files"]:
        if file["file"].startswith(("src/", "build/src/")):
            for line in file["lines"]:
                has_run[file["file"]][line["line_number"]] |= line["count"] != 0

shares = {name: sum(lines.values()) / len(lines) for name, lines in has_run.items()}
written = [name for name in has_run if name.startswith("src/")]
for name in sorted(written, key=shares.get)[:10]:
    print(f"{shares[name]:4.0%} {name}")
flags = [flag for name in written for flag in has_run[name].values()]
print(f"{sum(flags):,} of {len(flags):,} lines ran, in {len(written)} C files and headers.")
print(f"{len(shares) - len(written)} Cython modules were instrumented too.")
if missed := [name for name, share in shares.items() if name.endswith(".c") and not share]:
    sys.exit(f"No test reached {', '.join(missed)}.")
