"""`naive_bayes`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import pandas as pd

from ..design.frozen import Categories
from ..design.request import Request, Shared
from ..engine.blocks import Block
from ..engine.moments import Moments, with_dense_columns
from ..engine.prepare import prepare
from ..errors import FormulaError, check_number, choose
from ..numerics.arrays import Floats, Ints, softmax
from ..report import formats
from ..report.document import Part
from . import components
from .base import request_for_classes
from .normal_classes import squared_distances
from .priors import WithPriors, prior_fields
from .responses import check_classes

# As in e1071, a value that a class never shows counts as this probable, and a dummy that is
# constant in a class has this standard deviation there.
_UNSEEN_PROBABILITY = 0.001


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NaiveBayesFit(WithPriors):
    """What `naive_bayes` returns, with `prior`, `counts` and `tables`."""

    fitter: ClassVar[str] = "naive_bayes"
    centres: Floats  # classes × numeric working columns
    deviations: Floats
    dummy_steps: Floats  # the distance between the values of a dummy that some class never varies
    shares_of_levels: dict[str, Floats]  # by factor: classes × levels

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        check_number("laplace", laplace := options["laplace"], 0)
        rows = with_dense_columns(prepare(request, classes=True))
        design, classes = rows.design, check_classes(rows.design)
        if crossed := [term.label for term in design.terms if len(term.variables) > 1]:
            raise FormulaError(
                f"naive_bayes takes predictors one by one, so it cannot use {crossed[0]}."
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

        moments = Moments.of_each_column(rows)
        deviations, steps = moments.standard_deviations()
        tables = {
            v: t.reshape(len(classes), -1) + laplace
            for v, t in (rows.fold(tabulate, 0) if levels else {}).items()
        }
        return cls(
            rows=rows,
            request=request,
            count=rows.size,
            **prior_fields(options, classes, moments.counts),
            centres=moments.means,
            deviations=deviations,
            dummy_steps=steps,
            shares_of_levels={
                label: table / table.sum(axis=1, keepdims=True) for label, table in tables.items()
            },
        )

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By predictor: each class's mean and standard deviation, or its share of each level."""
        design = self.design
        means, sds = (
            self.rows.column_values(self.centres),
            self.rows.column_differences(self.deviations),
        )
        spans, tables = {term.label: span for term, span in zip(design.terms, design.spans)}, {}
        for (label,) in design.formula.terms:
            if isinstance(known := design.variables[label], Categories):
                tables[label] = pd.DataFrame(
                    self.shares_of_levels[label], self.classes, known.levels, copy=True
                )
                continue
            for j in range(spans[label].start, spans[label].stop):
                tables[design.names[j]] = pd.DataFrame(
                    {"mean": means[:, j - 1], "sd": sds[:, j - 1]}, self.classes
                )
        return tables

    @cached_property
    def _log_shares(self) -> dict[str, Floats]:
        return {
            v: np.log(np.where(p > 0, p, _UNSEEN_PROBABILITY))
            for v, p in self.shares_of_levels.items()
        }

    @cached_property
    def _spreads(self) -> Floats:
        return np.where(
            self.deviations > 0, self.deviations, _UNSEEN_PROBABILITY * self.dummy_steps
        )

    def _distances(self, matrix: Floats) -> Floats:
        scratch, squares = np.empty_like(matrix[1:]), []
        # At this squared distance, the density of a constant dummy is that of an unseen value.
        farthest = -2 * np.log(_UNSEEN_PROBABILITY**2 * np.sqrt(2 * np.pi))
        for centre, deviation, spread in zip(self.centres, self.deviations, self._spreads):
            np.square(np.subtract(matrix[1:], centre[:, None], out=scratch), out=scratch)
            for j in np.flatnonzero(deviation == 0):
                np.minimum(scratch[j], farthest * spread[j] ** 2, out=scratch[j])
            squares.append(np.dot(spread**-2, scratch))
        return np.array(squares)

    def probabilities(self, block: Block) -> Floats:
        constant = np.log(self.priors) - np.log(self._spreads).sum(axis=1)
        scores = constant[:, None] - squared_distances(block, self._distances) / 2
        for label, table in self._log_shares.items():
            scores += table.take(block.codes(label), axis=1)
        return softmax(scores)

    def predict(self, newdata: Any = None, type: str = "class") -> Any:
        """Each row's class, or with `type="raw"` the probability of every class."""
        is_class = choose("type", type, ("class", "raw")) == "class"
        return self.classify(newdata) if is_class else self.predict_proba(newdata)

    def tidy(self) -> pd.DataFrame:
        """`tables` as one frame: a row for each predictor, class and mean, deviation or level."""
        cells = pd.concat({term: table.stack() for term, table in self.tables.items()})
        return cells.rename("estimate").rename_axis(["term", "y_level", "quantity"]).reset_index()

    def _components(self) -> components.Components:
        return super()._components() | components.OF_NAIVE_BAYES

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "class_means": self.centres,
            "class_deviations": self.deviations,
            "dummy_steps": self.dummy_steps,
            "level_shares": self.shares_of_levels,
        }

    @classmethod
    def restored(
        cls, rows: Any, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        return super().restored(rows, options, state) | {
            "centres": state["class_means"],
            "deviations": state["class_deviations"],
            "dummy_steps": state["dummy_steps"],
            "shares_of_levels": state["level_shares"],
        }

    def _parts(self) -> Iterable[Part]:
        yield from ("Naive Bayes Classifier for Discrete Predictors", "\nCall:", self.call)
        yield from ("\nA-priori probabilities:", formats.named_vector(self.classes, self.priors))
        yield "\nConditional probabilities:"
        for label, table in self.tables.items():
            yield from (f"\n{label}", formats.matrix(table))


def naive_bayes(
    formula: Any,
    data: Any = None,
    *,
    prior: Any = None,
    laplace: float = 0,
    **shared: Unpack[Shared],
) -> NaiveBayesFit:
    """Naive Bayes, as `e1071::naiveBayes`: numbers are normal and factors multinomial.

    Parameters
    ----------
    formula, data, **shared
        As for `lm`.
    prior
        The probability of each class, in order or by name. By default their shares of the rows.
    laplace
        A count added to every level of a factor in every class.

    Returns
    -------
    NaiveBayesFit
        With `tables`, `predict` and the methods of a classifier.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009). The Elements of Statistical Learning. Springer.

    Examples
    --------
    >>> naive_bayes("default ~ balance + student", datasets.load("Default")).tables["balance"]
               mean          sd
    No    803.94375  456.476236
    Yes  1747.82169  341.266808
    """
    request = request_for_classes("naive_bayes", formula, data, shared)
    return NaiveBayesFit.estimate(request, prior=prior, laplace=laplace)
