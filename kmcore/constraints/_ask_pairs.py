"""`ask_pairs`: active selection of must-links and cannot-links, by questions to an oracle.

This module keeps the answers and the budget. `_interview` decides what to ask.
"""

from __future__ import annotations

import itertools
import reprlib
from collections import Counter
from collections.abc import Callable, MutableMapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from kmcore._errors import require_rows
from kmcore._input import row_index
from kmcore._parameters import as_seed, check_int
from kmcore.constraints._interview import Interview, Pair
from kmcore.constraints._pairs import PairReader
from kmcore.constraints._pool import Pool, read_rows

if TYPE_CHECKING:
    from numpy.typing import NDArray

Answers: TypeAlias = MutableMapping[Pair, bool | None]

# The groups are rebuilt from at most so many rows of the earlier answers, those that have the most.
_MOST_KNOWN = 2000


def ask_pairs(
    X: Any,
    oracle: Callable[[int, int], bool | None],
    n_clusters: int,
    n_questions: int,
    *,
    answers: Answers | None = None,
    must_link: Any = None,
    cannot_link: Any = None,
    metric: str = "euclidean",
    random_state: Any = None,
    n_threads: int | None = None,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Ask whether rows belong together, choosing the pairs that teach the most.

    Typical rows are compared with the groups found so far, the likeliest group first. An answer
    that the distances contradict is checked against another row, the more often the more answers
    have proved wrong. No pair is asked twice.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        Of large data a sample is searched, as in `suggest_rows`.
    oracle : callable
        ``oracle(i, j)`` gets the positions of two rows. It returns True if they belong together,
        False if they do not, and None for "don't know". If it raises, or on Ctrl-C, the exception
        passes through with the attribute ``answers``, which holds the answers so far.
    n_clusters : int
        The number of groups to expect.
    n_questions : int
        The most calls of `oracle` in this call, "don't know" included. There are fewer if the rows
        run out.
    answers : dict, optional
        Earlier answers, as ``{(i, j): True, False or None}``. Each new answer is added at once, so
        pass the same dictionary again to go on.
    must_link, cannot_link : array-like of shape (m, 2), optional
        Further pairs that are known already, by position.
    metric, random_state, n_threads
        As in `suggest_rows`.

    Returns
    -------
    must_link, cannot_link : ndarray of int64, shape (m, 2)
        The pairs that got True and False, earlier ones included, sorted and with the smaller
        position first. They are the answers as given, so wrong ones can contradict each other.

    Examples
    --------
    >>> from kmcore.constraints import ask_pairs
    >>> X, classes = [[0], [1], [2], [8], [9], [10]], "aaabbb"
    >>> def oracle(i, j):
    ...     return classes[i] == classes[j]
    >>> answers = {}
    >>> must_link, cannot_link = ask_pairs(X, oracle, 2, 1, answers=answers, random_state=0)
    >>> cannot_link.tolist()
    [[2, 4]]
    >>> must_link, cannot_link = ask_pairs(X, oracle, 2, 2, answers=answers, random_state=0)
    >>> len(must_link), len(cannot_link), len(answers)
    (2, 1, 3)
    """
    if not callable(oracle):
        raise TypeError(f"oracle must be a function of two rows; got {reprlib.repr(oracle)}.")
    k, budget = check_int("n_clusters", n_clusters, 1), check_int("n_questions", n_questions, 0)
    source, seed = read_rows(X, metric, n_threads), as_seed(random_state)
    require_rows(source.n_rows, k)
    answers = {} if answers is None else answers
    reader = PairReader(source.n_rows, row_index(X), "position")
    said = _earlier_answers(reader, answers, must_link, cannot_link)
    counts = Counter(itertools.chain.from_iterable(said))
    known = np.array(sorted(row for row, _ in counts.most_common(_MOST_KNOWN)), np.int64)
    try:
        pool = Pool(source, known, known, min(budget, source.n_rows), seed)
        interview, rows = Interview(pool, k), pool.rows.tolist()
        places = {row: place for place, row in enumerate(rows)}
        for (first, second), answer in said.items():
            if first in places and second in places:
                interview.record(places[first], places[second], answer)
        for one, other in itertools.islice(interview.questions(), budget):
            i, j = rows[one], rows[other]
            pair = min(i, j), max(i, j)
            answers[pair] = said[pair] = _checked(oracle(i, j), f"oracle({i}, {j}) returned")
            interview.record(one, other, said[pair])
    except BaseException as error:
        vars(error)["answers"] = answers
        error.add_note(
            f"The {len(answers)} answers so far are in this exception's attribute `answers`. Pass "
            "that to ask_pairs as `answers` to go on."
        )
        raise
    together, apart = (sorted(p for p in said if said[p] is kind) for kind in (True, False))
    return np.array(together, np.int64).reshape(-1, 2), np.array(apart, np.int64).reshape(-1, 2)


def _earlier_answers(
    reader: PairReader, answers: Answers, must_link: Any, cannot_link: Any
) -> dict[Pair, bool | None]:
    """Check and merge what is known, with the smaller position first in each pair."""
    if not isinstance(answers, MutableMapping):
        raise TypeError(
            "answers must be a dictionary such as {(0, 1): True, (0, 2): None}; got "
            f"{reprlib.repr(answers)}. Pass lists of pairs as must_link and cannot_link."
        )
    checked = {pair: _checked(answers[pair], f"answers[{pair}] is") for pair in answers}
    lists: list[tuple[str, Any, bool | None]] = [
        ("answers", [pair for pair in checked if checked[pair] is kind], kind)
        for kind in (None, True, False)
    ]
    lists += [("must_link", must_link, True), ("cannot_link", cannot_link, False)]
    said: dict[Pair, bool | None] = {}
    for name, pairs, kind in lists:
        for first, second in reader.read(pairs, name).rows.tolist():
            if said.get((first, second)) not in (None, kind):
                raise ValueError(
                    f"Rows {first} and {second} are given both as together and as apart. Drop one."
                )
            if first != second:
                said[first, second] = kind
    return said


def _checked(answer: object, origin: str) -> bool | None:
    if answer is None:
        return None
    if isinstance(answer, int | np.integer | np.bool_) and answer in (0, 1):
        return bool(answer)
    raise TypeError(
        f'{origin} {reprlib.repr(answer)}. An answer is True, False, or None for "don\'t know".'
    )
