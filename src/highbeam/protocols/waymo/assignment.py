"""The assignment of greatest total weight, with ties broken as the official solver breaks them.

That solver is Kuhn-Munkres on a square matrix in which a pair that is not allowed weighs 0. This
one takes the same decisions from the allowed pairs alone.
"""

from collections.abc import Mapping, Sequence

Weights = Mapping[int, int]
"""A row's positive weights, by rising column."""


def assign(rows: Sequence[Weights]) -> dict[int, int]:
    """The row that each column is given to, for the pairs that have a weight."""
    solver = _Solver(rows)
    for row in range(len(rows)):
        solver.place(row)
    return {column: row for column, row in solver.holder.items() if column in rows[row]}


def is_only_best(rows: Sequence[Weights], best: Mapping[int, int]) -> bool:
    """Whether no other assignment weighs as much, so that no order of solving could change it."""
    # A handicap on the pairs of `best`, too small to outweigh a real difference, lets any tie win.
    scale = len(best) + 1
    handicapped = [
        {column: weight * scale - (best.get(column) == row) for column, weight in weights.items()}
        for row, weights in enumerate(rows)
    ]
    return assign(handicapped) == best


class _Solver:
    """Each row and column has a potential. A pair is *tight* if they add up to its weight."""

    def __init__(self, rows: Sequence[Weights]) -> None:
        self.rows = rows
        self.holder: dict[int, int] = {}
        self._held: dict[int, int] = {}
        self._of_row = [max(weights.values(), default=0) for weights in rows]
        self._of_column: dict[int, int] = {}
        self._first_free = 0

    def place(self, root: int) -> None:
        """Gives `root` a column. The rows on the way to a free one each move on by a column."""
        while self._first_free in self.holder:
            self._first_free += 1
        column, parents = self._search(root)
        while column is not None:
            row = self.holder[column] = parents[column]
            given_up, self._held[row] = self._held.get(row), column
            column = given_up

    def _search(self, root: int) -> tuple[int | None, dict[int, int]]:
        """Breadth first along tight pairs: a free column, and the row that reached each column."""
        tree, parents = [root], dict[int, int]()
        while True:
            for row in tree:  # It grows meanwhile.
                for column in self._tight(row):
                    if column not in parents:
                        parents[column] = row
                        if column not in self.holder:
                            return column, parents
                        tree.append(self.holder[column])
            self._shift(tree, parents)

    def _tight(self, row: int) -> list[int]:
        if not (own := self._of_row[row]):
            # Every free column is tight then, so the search ends here, at the first of them.
            return [self._first_free]
        return [c for c, w in self.rows[row].items() if own + self._of_column.get(c, 0) == w]

    def _shift(self, tree: Sequence[int], reached: Mapping[int, int]) -> None:
        """Moves the potentials by the least that makes a pair out of the tree tight."""
        slack = min(self._of_row[row] for row in tree)
        for row in tree:
            for column, weight in self.rows[row].items():
                if column not in reached:
                    slack = min(slack, self._of_row[row] + self._of_column.get(column, 0) - weight)
        for row in tree:
            self._of_row[row] -= slack
        for column in reached:
            self._of_column[column] = self._of_column.get(column, 0) + slack
