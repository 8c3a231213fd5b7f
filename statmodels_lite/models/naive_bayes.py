"""`naive_bayes`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import pandas as pd

from ..data.blocks import Block
from ..data.design import Categories
from ..data.prepare import prepare
from ..data.request import Request
from ..errors import FormulaError, ModelError, choose
from ..estimation.discriminant import squared_distances
from ..estimation.moments import Moments, with_dense_columns
from ..estimation.outcome import check_classes
from ..numerics.arrays import Floats, Ints, softmax
from ..numerics.lazy import lazy
from ..report import formats
from ..report.document import Part
from .base import Fit, Shared, request_for
from .priors import WithPriors, prior_fields

# As in e1071, a level that a class never shows counts as this probable.
_UNSEEN_PROBABILITY = 0.001


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NaiveBayesFit(WithPriors, Fit):
    """What `naive_bayes` returns, with `prior`, `counts` and `tables`."""

    fitter: ClassVar[str] = "naive_bayes"
    centres: Floats  # classes × numeric working columns
    deviations: Floats
    shares: dict[str, Floats]  # by factor: classes × levels

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        if not (laplace := options["laplace"]) >= 0:
            raise ModelError(f"laplace must be 0 or more, not {laplace!r}.")
        rows = with_dense_columns(prepare(request, classes=True))
        design, classes = rows.design, check_classes(rows.design)
        for term in filter(lambda term: len(term.variables) > 1, design.terms):
            raise FormulaError(
                f"naive_bayes takes predictors one by one, so it cannot use {term.label}."
            )
        levels = {label: size for term in design.terms for label, size in term.factors}
        # Factors leave the columns, and are read as codes.
        rows = rows.using(replace(design, terms=tuple(t for t in design.terms if not t.factors)))

        def tabulate(block: Block) -> dict[str, Ints]:
            own = block.codes(design.response).astype(np.intp)
            return {
                v: np.bincount(own * n + block.codes(v), minlength=len(classes) * n)
                for v, n in levels.items()
            }

        moments = Moments.of(rows)
        tables = {
            v: t.reshape(len(classes), -1) + laplace
            for v, t in (rows.fold(tabulate, 0) if levels else {}).items()
        }
        return cls(
            rows=rows,
            request=request,
            **prior_fields(options, classes, moments.counts),
            centres=moments.means,
            deviations=moments.standard_deviations(),
            shares={
                label: table / table.sum(axis=1, keepdims=True) for label, table in tables.items()
            },
        )

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By predictor: each class's mean and standard deviation, or its share of each level."""
        design, layout = self.design, self.design.layout
        means, sds = (
            (self.centres + layout.shifts[1:]) * layout.units[1:],
            self.deviations * layout.units[1:],
        )
        spans, tables = {term.label: span for term, span in zip(design.terms, layout.spans)}, {}
        for (label,) in design.formula.terms:
            if isinstance(known := design.variables[label], Categories):
                tables[label] = pd.DataFrame(
                    self.shares[label], self.classes, known.levels, copy=True
                )
                continue
            for j in range(spans[label].start, spans[label].stop):
                tables[design.names[j]] = pd.DataFrame(
                    {"mean": means[:, j - 1], "sd": sds[:, j - 1]}, self.classes
                )
        return tables

    @lazy
    def _log_shares(self) -> dict[str, Floats]:
        return {v: np.log(np.where(p > 0, p, _UNSEEN_PROBABILITY)) for v, p in self.shares.items()}

    def _distances(self, matrix: Floats) -> Floats:
        scratch, squares = np.empty_like(matrix[1:]), []
        for centre, deviation in zip(self.centres, self.deviations):
            np.subtract(matrix[1:], centre[:, None], out=scratch)
            squares.append(np.dot(deviation**-2, np.square(scratch, out=scratch)))
        return np.array(squares)

    def probabilities(self, block: Block) -> Floats:
        constant = np.log(self.priors) - np.log(self.deviations).sum(axis=1)
        scores = constant[:, None] - squared_distances(block, self._distances) / 2
        for label, table in self._log_shares.items():
            scores += table.take(block.codes(label), axis=1)
        return softmax(scores)

    def predict(self, newdata: Any = None, type: str = "class") -> Any:
        """Each row's class, or with `type="raw"` the probability of every class."""
        choose("type", type, ("class", "raw"))
        return self.classify(newdata) if type == "class" else self.predict_proba(newdata)

    def _parts(self) -> Iterable[Part]:
        yield from ("Naive Bayes Classifier for Discrete Predictors", "\nCall:", self.call)
        yield from ("\nA-priori probabilities:", formats.named_vector(self.classes, self.priors))
        yield "\nConditional probabilities:"
        for label, table in self.tables.items():
            yield from (f"\n{label}", formats.matrix(table))


def naive_bayes(
    formula: str, data: Any, *, prior: Any = None, laplace: float = 0, **shared: Unpack[Shared]
) -> NaiveBayesFit:
    """Naive Bayes, as `e1071::naiveBayes`: numbers are normal and factors multinomial.

    Parameters
    ----------
    prior
        The probability of each class, in order or by name. By default their shares of the rows.
    laplace
        A count added to every level of a factor in every class.

    Examples
    --------
    >>> naive_bayes("default ~ balance + student", datasets.load("Default")).tables["balance"]
               mean          sd
    No    803.94375  456.476236
    Yes  1747.82169  341.266808
    """
    request = request_for("naive_bayes", formula, data, shared)
    return NaiveBayesFit.estimate(request, prior=prior, laplace=laplace)
