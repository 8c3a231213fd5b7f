"""The best columns of each number for least squares, from a triangle that stands in for the rows.

The triangle's last column is the response. Each search gives one subset of each size from 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import tolerances, triangular
from .arrays import EPSILON, Floats, Ints, Mask, column_squares

_VALUES_AT_ONCE = 100_000


def forward(rows: Floats, most: int) -> list[list[int]]:
    rest, order, floors = rows.copy(), list[int](), tolerances.RANK**2 * column_squares(rows)[:-1]
    while len(order) < most:
        squares = column_squares(rest)[:-1]
        if not (is_new := squares > floors).any():
            break
        gains = np.where(
            is_new, (rest[:, -1] @ rest[:, :-1]) ** 2 / np.where(is_new, squares, 1), -1
        )
        order.append(best := int((gains >= (1 - tolerances.TIE) * gains.max()).argmax()))
        direction = rest[:, best] / np.sqrt(squares[best])
        rest -= np.outer(direction, direction @ rest)
    return [sorted(order[:size]) for size in range(1, len(order) + 1)]


def backward(rows: Floats, most: int) -> list[list[int]]:
    """It starts from all columns that do not depend on those before them."""
    norms = np.sqrt(column_squares(rows[:, :-1]))
    triangle, effects = triangular.from_rows(rows, norms, norms)
    kept, root, subsets = triangle.kept.tolist(), triangle.inverse[triangle.kept], []
    effects = effects[: triangle.rank, 0]
    while kept:
        subsets.append(list(kept))
        worst = int(((root @ effects) ** 2 / column_squares(root.T)).argmin())
        direction = root[worst] / np.linalg.norm(root[worst])
        root = np.delete(root - np.outer(root @ direction, direction), worst, axis=0)
        del kept[worst]
    return subsets[::-1][:most]


class _Nodes(NamedTuple):
    """Partial decisions, each with as many columns still open. The last row is the response's.

    `products` are of the open columns given those taken, and `inverse` is the same swept on all
    the open ones. Their corners hold the residual squares with none of those, and with all.
    """

    taken: Mask  # nodes × all columns
    open: Ints  # nodes × open columns
    products: Floats
    inverse: Floats


def _without_first(matrices: Floats) -> Floats:
    """Eliminate each matrix's first column from its others."""
    column, pivots = matrices[:, 1:, 0], matrices[:, :1, 0]
    return matrices[:, 1:, 1:] - (column / pivots)[:, :, None] * column[:, None, :]


@np.errstate(all="ignore")
def exhaustive(rows: Floats, most: int, report: Callable[[int], object]) -> list[list[int]]:
    """Branch and bound, on many nodes at once.

    Dropping t columns costs at least what the t-th cheapest costs alone. That bounds every subset
    below a node more tightly than Furnival and Wilson's (1974) rule does.
    """
    norms = np.sqrt(column_squares(rows))
    products = (scaled := rows / np.where(norms > 0, norms, 1)).T @ scaled
    width, best = len(products) - 1, forward(rows, most)
    squares = np.array([np.inf, *(_residual(scaled, own) for own in best)])
    for size, own in enumerate(backward(rows, len(best)), 1):
        if (found := _residual(scaled, own)) < squares[size] * (1 - tolerances.TIE):
            best[size - 1], squares[size] = own, found
    inverse, slack = _swept(products)
    pending = [
        _Nodes(np.zeros((1, width), bool), np.arange(width)[None], products[None], inverse[None])
    ]
    while pending and best:
        nodes = pending.pop()
        report(len(nodes.open))
        count, sizes = nodes.open.shape[1], nodes.taken.sum(axis=1)
        new = nodes.products.diagonal(axis1=1, axis2=2)[:, :-1]
        gains = np.where(new > tolerances.SUBSET_RANK, nodes.products[:, -1, :-1] ** 2 / new, -1)
        lowest = nodes.products[:, -1, -1] - gains.max(axis=1)
        for i in np.flatnonzero(lowest < squares[sizes + 1] - slack):
            if lowest[i] < squares[size := sizes[i] + 1] - slack:
                own = [
                    *np.flatnonzero(nodes.taken[i]).tolist(),
                    int(nodes.open[i, gains[i].argmax()]),
                ]
                best[size - 1], squares[size] = sorted(own), lowest[i]
        costs = -(nodes.inverse[:, -1, :-1] ** 2) / nodes.inverse.diagonal(axis1=1, axis2=2)[:, :-1]
        # Keeping 2, 3, ... of the open columns drops all but those.
        drops = np.pad(np.sort(costs, axis=1), ((0, 0), (1, 0)))[:, : count - 1][:, ::-1]
        records = np.append(squares, np.full(width, -np.inf))[
            sizes[:, None] + np.arange(2, count + 1)
        ]
        alive = np.flatnonzero((nodes.inverse[:, -1, -1:] + drops < records - slack).any(axis=1))
        for start in range(0, len(alive), step := 1 + _VALUES_AT_ONCE // count**2):
            some = alive[start : start + step]
            first = (costs[some] + 1e-3 * gains[some]).argmax(axis=1)
            pending.append(_branches(_Nodes._make(part[some] for part in nodes), first))
    return best


def _residual(rows: Floats, columns: list[int]) -> float:
    return triangular.regress_last(rows[:, [*columns, -1]], True)[1]


def _swept(products: Floats) -> tuple[Floats, float]:
    """Swept on all but the last column, with a ridge if it is singular, and the rounding in
    that."""
    values, vectors = np.linalg.eigh(products[:-1, :-1])
    values = np.maximum(values, 0) + (1e-9 if values[0] < 1e-9 else 0)
    inverse = vectors / values @ vectors.T
    slopes = inverse @ products[:-1, -1]
    corner = products[-1, -1] - slopes @ products[:-1, -1]
    return np.block([[-inverse, slopes[:, None]], [slopes, corner]]), 10 * EPSILON / min(
        values[0], 0.1
    )


def _branches(nodes: _Nodes, first: Ints) -> _Nodes:
    """Each node with one open column taken, and with it left out. Its arrays are overwritten."""
    each = np.arange(len(first))
    for matrices in (nodes.products, nodes.inverse):
        for view in (matrices, matrices.transpose(0, 2, 1)):
            view[each, first], view[:, 0] = view[:, 0].copy(), view[each, first]
    taken, chosen = nodes.taken.copy(), nodes.open[each, first]
    taken[each, chosen], nodes.open[each, first] = True, nodes.open[:, 0]
    adds = nodes.products[:, 0, 0] > tolerances.SUBSET_RANK
    own = slice(None) if adds.all() else adds
    with_it = (
        taken[own],
        nodes.open[own, 1:],
        _without_first(nodes.products[own]),
        nodes.inverse[own, 1:, 1:],
    )
    without = (
        nodes.taken,
        nodes.open[:, 1:],
        nodes.products[:, 1:, 1:],
        _without_first(nodes.inverse),
    )
    return _Nodes._make(map(np.concatenate, zip(with_it, without)))
