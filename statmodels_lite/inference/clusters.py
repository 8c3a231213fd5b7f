"""Reading a `cluster` argument, and summing the scores within its clusters."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..design.inspection import Flagged
from ..engine.blocks import Block
from ..engine.new_rows import with_variables
from ..engine.rows import Rows
from ..errors import ArgumentError, DataError
from ..formula.syntax import Call, Chain, Expression, Name, Unary, deparse
from ..formula.terms import expand, sides
from ..numerics import tolerances
from ..numerics.arrays import Floats, Ints
from ..numerics.parallel import Largest
from .capabilities import HasScores, HasWorkingFit
from .model import Model

_MOST_WAYS = 3
# HC2 and HC3 need two matrices for each cluster, so many clusters take several passes.
_MOST_VALUES_A_PASS = 5_000_000

type Way = tuple[Expression, ...]  # variables, each combination of which is a cluster


class Clusters(NamedTuple):
    rows: Rows
    label: str  # of the variable that numbers them from 0
    size: int

    def codes(self, block: Block) -> Ints:
        return block.numbers(self.label).astype(np.intp)


def _formula_ways(text: str) -> list[Way]:
    """As in R, each variable is a way, whichever operators join them. Only `:` makes pairs."""
    formula = text if text.lstrip().startswith("~") else f"~ {text}"
    terms, right = expand(formula), sides(formula)[1]
    used = {label for term in terms.terms for label in term}
    if terms.has_dot or used != set(terms.variables) or not terms.intercept:
        raise ArgumentError(
            f'Name the cluster variables, as in "firm + year", not {deparse(right)}.'
        )
    if _only_adds_and_pairs(right):
        return [tuple(terms.variables[label] for label in term) for term in terms.terms]
    return [(node,) for node in terms.variables.values()]


def _only_adds_and_pairs(node: Expression) -> bool:
    if isinstance(node, Unary):
        return _only_adds_and_pairs(node.operand)
    if not isinstance(node, Chain):
        return True
    crosses = {"*", "/", "^", "%in%"}.intersection(node.operators)
    return not crosses and all(map(_only_adds_and_pairs, node.operands))


def _read(cluster: Any, argument: str = "cluster") -> tuple[list[Way], dict[str, Any]]:
    parts = [cluster]
    if isinstance(cluster, pd.DataFrame | dict):
        parts = [column for _, column in cluster.items()]
    elif hasattr(cluster, "get_columns"):
        parts = cluster.get_columns()
    elif isinstance(cluster, np.ndarray) and cluster.ndim == 2:
        parts = list(cluster.T)
    elif isinstance(cluster, list | tuple) and len(cluster) <= _MOST_WAYS:
        parts = list(cluster)
    ways, arrays = list[Way](), dict[str, Any]()
    for number, part in enumerate(parts, 1):
        if isinstance(part, str):
            ways += _formula_ways(part)
        else:
            arrays[name := f"({argument}{number})"] = part
            ways.append((Name(name),))
    if not 1 <= len(ways) <= _MOST_WAYS:
        raise ArgumentError("Give one, two or three cluster variables.")
    return ways, arrays


def crossed_clusters(fit: HasScores, cluster: Any) -> Iterator[tuple[int, Clusters]]:
    """Each way and each crossing of ways, with the sign that counts every pair of rows once."""
    ways, arrays = _read(cluster)
    crossings = [c for size in range(len(ways)) for c in itertools.combinations(ways, size + 1)]
    wanted: dict[str, Expression] = {}
    for crossing in crossings:
        variables = tuple(dict.fromkeys(itertools.chain(*crossing)))
        wanted[f"(clusters {len(wanted)})"] = Call(".cluster", variables, ("",) * len(variables))
    rows = with_variables(fit.rows, wanted, arrays, fit.request)
    for label, crossing in zip(wanted, crossings):
        yield (1 if len(crossing) % 2 else -1), _counted(rows, label)


def group_codes(fit: Model, groups: Any) -> Ints:
    """For rows in memory, the number of each one's combination of some variables."""
    ways, arrays = _read(groups, "groups")
    if len(ways) > 1:
        raise ArgumentError('Give one grouping, as in "school" or "school:class".')
    wanted: dict[str, Expression] = {"(groups)": Call(".cluster", ways[0], ("",) * len(ways[0]))}
    clusters = _counted(with_variables(fit.rows, wanted, arrays, fit.request), "(groups)")
    return clusters.rows.gather(clusters.codes, width=0)[0].astype(np.intp)


def _counted(rows: Rows, label: str) -> Clusters:
    def look(block: Block) -> tuple[Largest, Flagged | None]:
        codes = block.numbers(label)
        return Largest(codes.max()), Flagged.where(np.isnan(codes), block)

    highest, missing = rows.fold(look, 0)
    if missing:
        raise DataError(f"The cluster is missing in {missing}. Leave such rows out of the fit.")
    return Clusters(rows, label, int(highest.size) + 1)


def cluster_meat(fit: HasScores, clusters: Clusters, kind: str) -> Floats:
    """The outer products of the clusters' scores, in whitened coordinates."""
    parameters, count, factor = fit.parameters, clusters.size, fit.parameters.factor
    # Many clusters × many levels would not fit in memory, but few of those sums are not 0.
    is_lean = factor.is_sparse and parameters.size == factor.rank and kind in ("HC0", "HC1")
    is_lean = is_lean and count * factor.rank > _MOST_VALUES_A_PASS / 10

    def totals(block: Block) -> tuple[Any, Any]:
        codes, cases = clusters.codes(block), fit.cases(block)
        scores = fit.scores(block) if cases is None else fit.scores(block) * cases
        weights = np.bincount(codes, block.weights, count)
        if not is_lean:
            return parameters.sums_by_group(block, scores, codes, count), weights
        members = np.ones(block.size), codes, np.arange(block.size + 1)
        return sparse.csc_array(members, (count, block.size)) @ factor.lean_rows(
            block, scores[0]
        ), weights

    sums, weights = clusters.rows.fold(totals, fit.rows.row_cost, least_rows=count)
    if (used := int(np.count_nonzero(weights))) < 2:
        raise DataError("All rows are in one cluster. At least two are needed.")
    if is_lean:
        return factor.lean_products(sums, sums) * used / (used - 1)
    scores = parameters.gradient(sums)
    if kind in ("HC0", "HC1"):
        return np.dot(scores, scores.T) * used / (used - 1)
    assert isinstance(fit, HasWorkingFit)
    batch = max(_MOST_VALUES_A_PASS // fit.rank**2, 1)
    for start in range(0, count, batch):
        some = range(start, min(start + batch, count))
        scores[:, some] += _leverage_correction(fit, clusters, some, 0.5 if kind == "HC2" else 1).T
    return np.dot(scores, scores.T)


def _leverage_correction(
    fit: HasWorkingFit, clusters: Clusters, some: range, power: float
) -> Floats:
    """What a cluster's score Z'u gains when u is multiplied by (I - Z Z'W) to the minus `power`.

    With G = Z'WZ, that is Z'Z g(G) Z'Wu for g(h) = ((1 - h)^-power - 1) / h, so no matrix has a
    row for each row of the cluster.
    """

    def sums(block: Block) -> tuple[Floats, Floats, Floats]:
        codes = clusters.codes(block) - some.start
        own = np.flatnonzero((codes >= 0) & (codes < len(some)))
        columns = fit.factor.whiten(block)[:, own]
        weights = (fit.working(block).root ** 2 + np.zeros(block.size))[own]

        def by_cluster(values: Floats) -> Floats:
            members = (values, codes[own], np.arange(len(own) + 1))
            return sparse.csc_array(members, (len(some), len(own))) @ columns.T

        plain = np.stack([by_cluster(column * (weights > 0)) for column in columns], axis=1)
        weighted = np.stack([by_cluster(column * weights) for column in columns], axis=1)
        return plain, weighted, by_cluster(fit.scores(block)[0, own] * weights)

    plain, weighted, pull = clusters.rows.fold(sums, fit.design.width, least_rows=len(some))
    hats, vectors = np.linalg.eigh(weighted)
    with np.errstate(all="ignore"):
        gains = np.expm1(-power * np.log1p(-hats)) / hats
    # The residuals vanish along a column that lies within one cluster, such as its own dummy.
    gains = np.where(hats > tolerances.FULL_LEVERAGE, 0, np.where(hats == 0, power, gains))
    rotated = gains * np.einsum("gij,gi->gj", vectors, pull)
    return np.einsum("gij,gj->gi", plain, np.einsum("gij,gj->gi", vectors, rotated))
