"""Browse a folder of text files by Scatter/Gather (Cutting, Karger, Pedersen and Tukey 1992).

The files are scattered into a few groups, each shown by its words. Gather the groups that look
promising by typing their numbers, and those files are scattered again.
"""

import argparse
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kmcore import KMeans

PROMPT = "\nNumbers to gather, l to list the files, b to go back, q to quit: "
WORD = re.compile(r"[^\W\d_]{3,}")
SHOWN_WORDS, SHOWN_FILES = 8, 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="by default, kmcore's manual")
    parser.add_argument("--pattern", default="*.txt", help="of the files, at any depth")
    parser.add_argument("--groups", type=int, default=6)
    options = parser.parse_args()
    if not options.folder:
        options.folder, options.pattern = Path(__file__).parent.parent / "docs", "*.md"
    paths = sorted(path for path in options.folder.rglob(options.pattern) if path.is_file())
    if not paths:
        parser.error(f"no file under {options.folder} matches {options.pattern}")
    if options.groups < 2:
        parser.error("--groups must be at least 2")
    counts, words = count_words(paths)
    names = np.array([path.relative_to(options.folder).as_posix() for path in paths])

    history = [scatter(counts, words, np.arange(len(paths)), options.groups)]
    while True:
        groups = history[-1]
        print(f"\n{sum(len(files) for files, _ in groups)} files")
        for number, (files, topic) in enumerate(groups, 1):
            print(
                f"{number:2}. ({len(files)}) {topic}\n    {', '.join(names[files[:SHOWN_FILES]])}"
            )
        try:
            answer = input(PROMPT).replace(",", " ").lower().split()
        except (EOFError, KeyboardInterrupt):
            return
        numbers = {str(number): files for number, (files, _) in enumerate(groups, 1)}
        if answer == ["q"]:
            return
        if answer == ["b"]:
            history = history[:-1] or history
        elif answer == ["l"]:
            for number, files in numbers.items():
                print("".join(f"\n{number}: {name}" for name in names[files]))
        elif answer and set(answer) <= set(numbers):
            gathered = np.unique(np.concatenate([numbers[number] for number in answer]))
            history.append(scatter(counts, words, gathered, options.groups))
        else:
            print(f"Type numbers from 1 to {len(groups)}, or l, b or q.")


def count_words(paths: list[Path]) -> tuple[csr_array, NDArray[Any]]:
    """Return how often each file has each word, and the words."""
    places: dict[str, int] = {}
    counts, columns, starts = [], [], [0]
    for path in paths:
        found = Counter(WORD.findall(path.read_text("utf-8", "replace").casefold()))
        counts += found.values()
        columns += [places.setdefault(word, len(places)) for word in found]
        starts.append(len(counts))
    matrix = csr_array((counts, columns, starts), (len(paths), len(places)), float)
    return matrix, np.array(list(places), object)


def scatter(
    counts: csr_array, words: NDArray[Any], files: NDArray[Any], n_groups: int
) -> list[tuple[NDArray[Any], str]]:
    """Return each group's files, the most typical first, and its words. Large groups come first."""
    X = counts[files]
    # Weights come from these files alone, so the words that gathered them no longer count. Nor
    # does a word of one file, which joins it to no other.
    holders = np.bincount(X.indices, minlength=len(words))[X.indices]
    X.data = (1 + np.log(X.data)) * np.log(len(files) / holders) * (holders > 1)
    X.eliminate_zeros()
    has_words = np.diff(X.indptr) > 0
    rest = [] if has_words.all() else [(files[~has_words], "(no telling words)")]
    if not has_words.any():
        return rest
    X, files = X[has_words], files[has_words]

    k = min(n_groups, max(1, len(files) // 2))
    model = KMeans(k, metric="cosine", refine=True, random_state=0).fit(X)
    order, sizes = np.argsort(model.transform(X).min(axis=1)), np.bincount(model.labels_)
    groups = []
    for cluster in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        center = model.cluster_centers_[cluster]
        # Words that the other groups have too say little about this one.
        lead = center - (model.cluster_centers_.sum(axis=0) - center) / max(1, k - 1)
        telling = np.argsort(-lead, kind="stable")[: min(SHOWN_WORDS, np.sum(lead > 0))]
        groups.append((files[order[model.labels_[order] == cluster]], " ".join(words[telling])))
    return groups + rest


if __name__ == "__main__":
    main()
