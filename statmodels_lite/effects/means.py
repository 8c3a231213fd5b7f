"""Marginal means, and contrasts among them."""

import itertools
import math
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..errors import (
    ArgumentError,
    DataError,
    check_flags,
    check_level,
    check_number,
    choose,
    listing,
    quoted,
)
from ..formula.values import read_number
from ..numerics import tolerances
from ..numerics.arrays import Floats, Ints
from ..numerics.digits import format_number
from ..plots.intervals import plot_means
from ..report.document import Part, Printed
from . import tables
from .adjustments import METHODS, Adjustment
from .contrasts import MINUS, Family, family_of
from .estimands import Estimands
from .grid import MOST_VALUES
from .letters import letter_groups
from .transforms import Transform

SAME = sentinel("SAME")  # as the default of `by`, where None means no groups
_SIDES = {"=": 0, "two.sided": 0, ">": 1, "right": 1, "<": -1, "left": -1}
_TYPES = {"link": False, "lp": False, "linear.predictor": False, "response": True}
_SYMBOLS = "1234567890" + string.ascii_uppercase + string.ascii_lowercase
_TIDY = {"SE": "std_error", "t.ratio": "statistic", "z.ratio": "statistic", "p.value": "p_value"}
_TIDY |= {
    "lower.CL": "conf_low",
    "asymp.LCL": "conf_low",
    "upper.CL": "conf_high",
    "asymp.UCL": "conf_high",
}


class Labels(NamedTuple):
    """A column that tells the estimates apart: each row's code, and for each code two forms."""

    codes: Ints
    texts: Sequence[str]
    values: Any = None  # for the table, if not the texts

    def taken(self, rows: Any) -> Labels:
        return self._replace(codes=self.codes[rows])

    @classmethod
    def of(cls, texts: Sequence[str]) -> Labels:
        codes, distinct = pd.factorize(np.array(texts, dtype=object))
        return cls(codes, distinct.tolist())


def as_names(given: Any) -> tuple[str, ...]:
    if not (given is None or np.iterable(given)):
        raise ArgumentError(f"A name or a list of names is needed, not {given!r}.")
    return () if given is None else (given,) if isinstance(given, str) else tuple(given)


@dataclass(frozen=True, eq=False, repr=False)
class MarginalMeans(Printed):
    """What `emmeans` returns, and what its methods return. `table` has R's rows and columns.

    Examples
    --------
    >>> means = emmeans(lm("Sales ~ ShelveLoc + Price", datasets.load("Carseats")), "~ ShelveLoc")
    >>> means["emmean"].round(2).tolist()
    [5.44, 10.33, 7.3]
    """

    _estimands: Estimands
    _labels: dict[str, Labels]
    _by: tuple[str, ...]
    _name: str  # of the estimates
    _averaged: tuple[str, ...]
    _transform: Transform | None
    _stuck_on: str = ""  # the scale of contrasts that cannot be taken back from it
    _is_back: bool = False
    _infer: tuple[bool, bool] = (True, False)
    _level: float = 0.95
    _adjust: str = "none"
    _paired_within: tuple[str, ...] | None = None  # the groups in which these are all pairs
    _null: float = 0
    _side: int = 0
    _remarks: tuple[str, ...] = ()

    def __getitem__(self, column: Any) -> Any:
        return self.table[column]

    def summary(
        self,
        infer: Any = None,
        level: float | None = None,
        adjust: str | None = None,
        by: Any = SAME,
        *,
        type: str | None = None,
        null: float | None = None,
        side: str | None = None,
        **others: Any,
    ) -> MarginalMeans:
        """The same estimates, shown otherwise.

        Parameters
        ----------
        infer
            Whether to give intervals, and whether tests: a pair of booleans, or one for both.
        level
            The coverage of the intervals.
        adjust
            "tukey", "scheffe", "sidak", "dunnettx", "mvt", "none", or a method of `p_adjust`.
            "mvt" is the single-step method of `multcomp::glht`. As in R, "tukey" becomes "sidak"
            unless the estimates are all pairs.
        by
            The columns within whose groups to adjust. None makes one family of all.
        type
            "response" takes the estimates back through the link and the response's transformation.
        null
            The value to test, on the scale of the link.
        side
            ">" or "<" for one-sided tests and intervals.

        Examples
        --------
        >>> means = emmeans(lm("Sales ~ US + Price", datasets.load("Carseats")), "~ US")
        >>> means.summary(infer=True, null=7)["p.value"].round(4).tolist()
        [0.1819, 0.0]
        """
        if others:
            known = "infer, level, adjust, by, type, null and side"
            raise ArgumentError(
                f"There is no argument {listing(others)}. Means are shown by {known}."
            )
        changes: dict[str, Any] = {}
        if infer is not None:
            flags = tuple(infer) if np.iterable(infer) else (infer, infer)
            if len(flags) != 2:
                raise ArgumentError("infer is a boolean, or a pair: for intervals, and for tests.")
            for flag in flags:
                check_flags(infer=flag)
            changes["_infer"] = flags
        if level is not None:
            check_level(level)
            changes["_level"] = level
        if adjust is not None:
            spelt = adjust.lower() if isinstance(adjust, str) and adjust not in METHODS else adjust
            changes["_adjust"] = choose(
                "adjust", {"bh": "BH", "by": "BY"}.get(spelt, spelt), METHODS
            )
        if type is not None:
            changes["_is_back"] = _TYPES[choose("type", type, _TYPES)]
        if null is not None:
            check_number("null", null)
            changes["_null"] = null
        if side is not None:
            changes["_side"] = _SIDES[choose("side", side, _SIDES)]
        return replace(self, _by=self._checked_by(by), **changes)

    def confint(self, *, level: float | None = None, **shown: Any) -> MarginalMeans:
        """With intervals. It takes the keywords of `summary`."""
        return self.summary((True, False), level, **shown)

    def test(self, null: float | None = None, *, joint: bool = False, **shown: Any) -> Any:
        """With tests. It takes the keywords of `summary`. `joint` gives one F for each group."""
        check_flags(joint=joint)
        means = self.summary((False, True), null=null, **shown)
        if not joint:
            return means
        if means._side or shown.get("adjust"):
            raise ArgumentError("A joint test has no side and no adjustment.")
        return tables.joint_table(*means._joint_tests(means._by), ())

    def _joint_tests(self, by: Sequence[str]) -> tuple[pd.DataFrame, Floats]:
        groups = self._groups(by)
        tests = [self._estimands.taken(rows).joint_test(self._null) for rows in groups]
        return self.table[list(by)].iloc[[rows[0] for rows in groups]], np.array(tests)

    def _checked_by(self, by: Any) -> tuple[str, ...]:
        names = self._by if by is SAME else as_names(by)
        if unknown := [name for name in names if name not in self._labels]:
            raise ArgumentError(
                f"{unknown[0]!r} is not among the columns, {listing(self._labels)}."
            )
        return names

    def _groups(self, by: Sequence[str]) -> list[Ints]:
        keys = np.zeros(len(self._estimands), np.int64)
        for name in reversed(by):
            keys = keys * len(self._labels[name].texts) + self._labels[name].codes
        order = np.argsort(keys, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)

    # Contrasts

    def contrast(
        self,
        /,
        method: Any = "eff",
        *,
        interaction: Any = None,
        by: Any = SAME,
        simple: Any = None,
        ref: Any = None,
        reverse: bool = False,
        exclude: Any = None,
        max_degree: int | None = None,
        **shown: Any,
    ) -> MarginalMeans:
        """Contrasts among the means of each group. On a log or logit scale, they can be ratios.

        Parameters
        ----------
        method
            "pairwise", "revpairwise", "trt.vs.ctrl", "trt.vs.ctrlk", "consec", "mean_chg", "eff",
            "del.eff", "poly", "helmert" or "identity". Or a dict of weights by name, each a list
            in the order of the means or a dict by their labels.
        interaction
            Contrasts of contrasts: a method for all factors, or a list with one for each.
        by, simple
            The columns that form the groups, or else those to contrast, with the rest as groups.
        ref
            The label of the control, for "trt.vs.ctrl".
        reverse
            Whether to subtract the other way.
        exclude
            The labels of means to leave out.
        max_degree
            The highest degree, for "poly".
        **shown
            The keywords of `summary`. By default `adjust` suits the method, as in R.

        Returns
        -------
        MarginalMeans
            The contrasts, with their tests.

        Examples
        --------
        >>> means = emmeans(lm("Sales ~ ShelveLoc", datasets.load("Carseats")), "~ ShelveLoc")
        >>> means.contrast({"good or not": [-0.5, 1, -0.5]})
         contrast    estimate    SE  df t.ratio p.value
         good or not      3.8 0.291 397  13.040 <0.0001
        """
        check_flags(reverse=reverse)
        if simple is not None:
            if by is not SAME:
                raise ArgumentError("Give by or simple, not both.")
            by = [name for name in self._labels if name not in self._checked_by(simple)]
        if interaction is not None and not (isinstance(method, str) and method == "eff"):
            raise ArgumentError("Give method or interaction, not both.")
        by = self._checked_by(by)
        own = [name for name in self._labels if name not in by]
        if max_degree is not None:
            check_number("max_degree", max_degree, 1, whole=True)
            if not (isinstance(method, str) and method == "poly"):
                raise ArgumentError('max_degree is for method="poly".')
        if exclude is not None:
            if interaction is not None or (isinstance(method, str) and method == "poly"):
                raise ArgumentError("exclude is not for these contrasts. Choose levels with at=.")
            self = self._without(as_names(exclude), own)
        if interaction is None:
            found = self._contrasted(method, own, by, "contrast", ref, reverse)
            if max_degree:
                found = found._taken(
                    np.flatnonzero(found._labels["contrast"].codes < max_degree), found._labels
                )
            return found.summary(**shown)
        methods = [interaction] * len(own) if isinstance(interaction, str) else list(interaction)
        if len(methods) != len(own) or not all(isinstance(each, str) for each in methods):
            raise ArgumentError(f"interaction names one method, or one for each of {listing(own)}.")
        result, names = self, [f"{name}_{each}" for name, each in zip(own, methods)]
        for name, each, label in reversed(list(zip(own, methods, names))):
            others = tuple(other for other in result._labels if other != name)
            result = result._contrasted(each, [name], others, label, ref, reverse, is_plain=True)
        result = replace(result, _by=by, _adjust="none", _paired_within=None)
        keys = [result._labels[name].codes for name in (*names, *by)]
        return result._taken(np.lexsort(keys), [*names, *by]).summary(**shown)

    def pairs(self, /, reverse: bool = False, **keywords: Any) -> MarginalMeans:
        """All differences of two means in each group, with Tukey's adjustment by default.

        Parameters
        ----------
        reverse
            Whether to subtract the earlier mean from the later.
        **keywords
            As for `contrast`, such as `adjust` or `by`.

        Returns
        -------
        MarginalMeans
            The differences, with their tests.

        Examples
        --------
        >>> fit = glm("default ~ balance + student", datasets.load("Default"))
        >>> emmeans(fit, "~ student", type="response").pairs()
         contrast odds.ratio    SE  df null z.ratio p.value
         No / Yes       2.04 0.302 Inf    1   4.846 <0.0001
        <BLANKLINE>
        Tests are performed on the log odds ratio scale
        """
        return self.contrast("pairwise", reverse=reverse, **keywords)

    def _without(self, excluded: Sequence[Any], own: Sequence[str]) -> MarginalMeans:
        levels = self._level_names(own, is_plain=True)
        if unknown := [label for label in excluded if label not in levels]:
            known = quoted(list(dict.fromkeys(levels)))
            raise ArgumentError(f"exclude takes labels, among {known}, not {unknown[0]!r}.")
        return self._taken(np.flatnonzero(~np.isin(levels, excluded)), self._labels)

    def _level_names(self, names: Sequence[str], is_plain: bool = False) -> list[str]:
        """As in R, a number is led by the name of its column."""
        parts = []
        for name in names:
            codes, texts, _ = self._labels[name]
            if not (is_plain or np.isnan([read_number(text) for text in texts]).any()):
                texts = [name + text for text in texts]
            parts.append([texts[code] for code in codes.tolist()])
        return [" ".join(row) for row in zip(*parts)] or ["overall"] * len(self._estimands)

    def _contrasted(
        self,
        method: Any,
        own: Sequence[str],
        by: tuple[str, ...],
        label: str,
        ref: Any,
        reverse: bool,
        is_plain: bool = False,
    ) -> MarginalMeans:
        groups, levels = self._groups(by), self._level_names(own, is_plain)
        is_paired = isinstance(method, str) and method.startswith(("pair", "rev", "tuk"))
        pairs = sum(math.comb(len(rows), 2) for rows in groups)
        if is_paired and pairs * self._estimands.totals.shape[1] > MOST_VALUES:
            raise DataError(f'{pairs:,} pairs are too many. Use by=, or method="trt.vs.ctrl".')
        plain = self._level_names(own, True)
        control = levels[plain.index(ref)] if isinstance(ref, str) and ref in plain else ref
        families: list[Family] = [
            family_of(method, [levels[i] for i in rows], control, reverse) for rows in groups
        ]
        weights = families[0].weights
        if len(groups) > 1:
            weights = sparse.block_diag([family.weights for family in families], format="csr")
        estimands = self._estimands.taken(np.concatenate(groups)).combined(weights)
        firsts = np.repeat([rows[0] for rows in groups], [len(f.labels) for f in families])
        labels = {label: Labels.of([text for family in families for text in family.labels])}
        labels |= {
            f"{name}." * (name == label) or name: self._labels[name].taken(firsts) for name in by
        }
        sums, sizes = weights.sum(axis=1), abs(weights).sum(axis=1)
        is_contrast = (np.abs(sums) <= tolerances.CANCELLED * sizes).all()
        transform = self._transform.of_differences if self._transform and is_contrast else None
        stuck_on = self._transform.name if self._transform and not transform else self._stuck_on
        by, adjust = tuple(labels)[1:], families[0].adjust
        return replace(
            self,
            _estimands=estimands,
            _labels=labels,
            _by=by,
            _name="estimate",
            _transform=transform,
            _stuck_on=stuck_on,
            _infer=(False, True),
            _adjust=adjust,
            _paired_within=by if adjust == "tukey" else None,
            _level=0.95,
            _null=0,
            _side=0,
        )

    def _taken(self, rows: Ints, names: Iterable[str]) -> MarginalMeans:
        labels = {name: self._labels[name].taken(rows) for name in names}
        return replace(self, _estimands=self._estimands.taken(rows), _labels=labels)

    def regrid(self) -> MarginalMeans:
        """The estimates on the response scale, so that contrasts are differences there.

        Returns
        -------
        MarginalMeans

        Examples
        --------
        >>> fit = glm("default ~ balance + student", datasets.load("Default"))
        >>> regrid(emmeans(fit, "~ student", at={"balance": 2000})).pairs()["estimate"].round(3)
        0    0.171
        Name: estimate, dtype: float64
        """
        if self._transform is None:
            return self
        (values,), slopes = self._transform.back(self._estimands.values[None])
        labels = {name: self._spelt(own, True) for name, own in self._labels.items()}
        return replace(
            self,
            _estimands=self._estimands.mapped(values, slopes),
            _labels=labels,
            _name=self._transform.estimate,
            _transform=None,
            _paired_within=None,
        )

    def cld(
        self,
        /,
        *,
        alpha: float = 0.05,
        letters: Any = _SYMBOLS,
        reversed: bool = False,
        sort: bool = True,
        **shown: Any,
    ) -> tables.LetterDisplay:
        """The means in order, with a letter shared by each set in which no pair differs.

        Parameters
        ----------
        alpha
            The level of the tests of `pairs`.
        letters
            The symbols to use, such as "abcdefgh". As in R, digits come first by default.
        reversed, sort
            Whether the largest mean comes first, and whether to sort at all.
        **shown
            The keywords of `summary`. As in R, `adjust` applies to the intervals too.

        Returns
        -------
        LetterDisplay
            The table of means, with the letters in `.group`.

        References
        ----------
        Piepho (2004). An algorithm for a letter-based representation of all-pairwise comparisons.
        Journal of Computational and Graphical Statistics 13.

        Examples
        --------
        >>> fit = lm("Sales ~ ShelveLoc", datasets.load("Carseats"))
        >>> cld(emmeans(fit, "~ ShelveLoc"), letters="abc")[".group"].tolist()
        ['a', 'b', 'c']
        """
        check_number("alpha", alpha, 0, 1)
        check_flags(reversed=reversed, sort=sort)
        means = self.summary(**shown)
        if sort:
            keys = means._statistics[0][means._estimate_name] * (-1 if reversed else 1)
            order = [
                rows[np.argsort(keys[rows], kind="stable")] for rows in means._groups(means._by)
            ]
            means = means._taken(np.concatenate(order), means._labels)
        pairs = means.pairs(adjust=shown.get("adjust"))
        p, marks = pairs._statistics[0]["p.value"], [""] * len(means._estimands)
        for rows, own in zip(means._groups(means._by), pairs._groups(pairs._by)):
            tested = np.zeros((len(rows), len(rows)))
            tested[np.triu_indices(len(rows), 1)] = p[own]
            known = ~np.isnan(means._estimands.values[rows])
            tested = (tested + tested.T + np.eye(len(rows)))[np.ix_(known, known)]
            for row, mark in zip(rows[known], letter_groups(tested < alpha, "".join(letters))):
                marks[row] = mark
        table = means.table.assign(**{".group": [mark.replace(" ", "") for mark in marks]})
        notes = dict.fromkeys([*means._notes(), *pairs._notes()])
        level = f"significance level used: alpha = {format_number(alpha)}"
        caution = "NOTE: Means that share a symbol were not shown to differ, nor to be the same."
        parts = means._grids(table, {".group": [f" {mark}" for mark in marks]})
        return tables.LetterDisplay(table, (), [*parts, "\n" + "\n".join([*notes, level, caution])])

    # The table

    @property
    def _back(self) -> Transform | None:
        return self._transform if self._is_back else None

    @property
    def _estimate_name(self) -> str:
        return self._back.estimate if self._back else self._name

    @property
    def _method(self) -> str:
        is_unfit = self._adjust == "tukey" and self._paired_within != self._by
        needs_two_sides = self._adjust in ("tukey", "scheffe", "dunnettx")
        return "sidak" if is_unfit or (self._side and needs_two_sides) else self._adjust

    @cached_property
    @np.errstate(all="ignore")
    def _statistics(self) -> tuple[dict[str, Floats], list[Adjustment]]:
        estimands, side, (has_bounds, has_tests) = self._estimands, self._side, self._infer
        values, errors, df = estimands.values, estimands.errors, estimands.df
        ratios, (p, critical) = (values - self._null) / errors, np.full((2, len(values)), np.nan)
        adjustments = []
        for rows in self._groups(() if self._method == "none" else self._by):
            rows = rows[errors[rows] > 0]
            family = (
                estimands if len(rows) == len(values) and not self._by else estimands.taken(rows)
            )
            adjustments.append(own := Adjustment(self._method, family, 1 if side else 2))
            if has_tests and len(rows):
                p[rows] = own.p_values(side * ratios[rows] if side else np.abs(ratios[rows]))
            if has_bounds and len(rows):
                critical[rows] = own.critical_values(self._level)
        margins = np.where(errors == 0, 0, critical * errors)
        lower, upper = (
            values + sign * margins * (np.inf if side == sign else 1) for sign in (-1, 1)
        )
        ends, null = np.array([values, lower, upper]), np.full(len(values), float(self._null))
        if self._back:
            ends, slopes = self._back.back(ends)
            ends[1:], errors = np.sort(ends[1:], axis=0), errors * np.abs(slopes)
            null = self._back.back(null[None])[0][0]
        is_normal = (df[~np.isnan(df)] == np.inf).all() and not np.isnan(df).all()
        columns = {self._estimate_name: ends[0], "SE": errors, "df": df}
        if has_bounds:
            columns |= zip(
                ("asymp.LCL", "asymp.UCL") if is_normal else ("lower.CL", "upper.CL"), ends[1:]
            )
        if has_tests:
            columns |= {"null": null} if null.any() else {}
            columns |= {"z.ratio" if is_normal else "t.ratio": ratios, "p.value": p}
        return columns, adjustments

    @staticmethod
    def _spelt(labels: Labels, is_ratio: bool) -> Labels:
        return labels._replace(
            texts=[text.replace(MINUS, "/" if is_ratio else "-") for text in labels.texts]
        )

    @cached_property
    def _texts(self) -> dict[str, list[str]]:
        spelt = {name: self._spelt(own, bool(self._back)) for name, own in self._labels.items()}
        return {name: [own.texts[k] for k in own.codes.tolist()] for name, own in spelt.items()}

    @property
    def table(self) -> pd.DataFrame:
        """A row for each estimate. One that the data cannot give is NaN, and prints as nonEst."""
        statistics = self._statistics[0]
        labels = {
            name + "." * (name in statistics): self._texts[name]
            if own.values is None
            else own.values[own.codes]
            for name, own in self._labels.items()
        }
        return pd.DataFrame(labels | statistics)

    def tidy(self) -> pd.DataFrame:
        """The table under broom's names."""
        return self.table.rename(columns=_TIDY | {self._estimate_name: "estimate"})

    def vcov(self) -> pd.DataFrame:
        """The covariance of the estimates, on the scale of the link."""
        names = [name.replace(MINUS, "-") for name in self._level_names(list(self._labels))]
        return pd.DataFrame(self._estimands.covariance(), names, names)

    def plot(self, ax: Any = None) -> Any:
        """Draw each estimate with its interval, in a colour for each group.

        Examples
        --------
        >>> fit = lm("Sales ~ ShelveLoc * US", datasets.load("Carseats"))
        >>> emmeans(fit, "~ ShelveLoc | US").plot().get_xlabel()
        'emmean'
        """
        shown, own = self.confint(), [name for name in self._labels if name not in self._by]
        estimates, _, _, lower, upper = shown._statistics[0].values()

        def joined(names: Sequence[str]) -> list[str]:
            return [", ".join(row) for row in zip(*(shown._texts[name] for name in names))] or [
                ""
            ] * len(lower)

        null = (1 if self._back else 0) if self._name == "estimate" else None
        titles = self._estimate_name, ", ".join(own), ", ".join(self._by)
        return plot_means(
            joined(own), joined(self._by), np.array([estimates, lower, upper]), titles, null, ax
        )

    def _notes(self) -> Iterator[str]:
        (has_bounds, has_tests), transform = self._infer, self._transform
        if self._averaged:
            yield f"Results are averaged over the levels of: {', '.join(self._averaged)}"
        if self._stuck_on:
            yield (
                f"Note: contrasts are still on the {self._stuck_on} scale. Consider using\n"
                "      regrid() if you want contrasts of back-transformed estimates."
            )
        if (
            method := "user-specified"
            if self._estimands.given_df
            else self._estimands.fit.df_method
        ):
            yield f"Degrees-of-freedom method: {method}"
        if transform and not self._is_back:
            yield f"Results are given on the {transform.name} (not the response) scale."
        if has_bounds:
            yield tables.level_note(self._level)
            yield from self._adjustment_note("Conf-level", "estimates")
            if self._back:
                yield f"Intervals are back-transformed from the {self._back.name} scale"
        if has_tests:
            yield from self._adjustment_note("P value", "tests")
            if self._side:
                yield f"P values are {'right' if self._side > 0 else 'left'}-tailed"
            if self._back:
                yield f"Tests are performed on the {self._back.name} scale"

    def _adjustment_note(self, subject: str, counted: str) -> Iterator[str]:
        texts = {adjustment.description(counted) for adjustment in self._statistics[1]}
        if len(texts) > 1:
            yield f"{subject} adjustment: {max(texts).split()[0]} method for varying family sizes"
        elif text := texts.pop():
            yield f"{subject} adjustment: {text}"

    def _grids(self, table: pd.DataFrame, more: Mapping[str, list[str]]) -> Iterable[Part]:
        names = dict(zip(self._labels, table.columns))
        texts = {names[name]: own for name, own in self._texts.items()} | dict(more)
        grids = tables.grids(
            table, texts, [names[name] for name in self._by], self._groups(self._by)
        )
        return itertools.chain(self._remarks, grids)

    def _parts(self) -> Iterable[Part]:
        yield from self._grids(self.table, {})
        if notes := "\n".join(self._notes()):
            yield f"\n{notes}"
