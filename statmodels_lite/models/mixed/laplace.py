"""The deviance of a mixed model of counts, by Laplace's approximation or adaptive quadrature."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...engine.blocks import Block
from ...engine.by_fold import check_can_hold
from ...engine.groups import Groups
from ...engine.least_squares import Solution
from ...engine.rows import Rows
from ...numerics import tolerances, triangular
from ...numerics.arrays import DIFFERENCE_STEP, Floats, group_sums
from ...numerics.blocked import Islands, Memberships, Precision
from ...numerics.covariance_search import Local, Point
from ...numerics.families import Family, Observed
from .normal import Conditional
from .scaling import Scaling

_MOST_MODE_STEPS = 100


class _Modes(NamedTuple):
    effects: Floats  # spherical, as a column
    eta: Floats
    value: float  # the deviance and the effects' squares
    mu: Floats


class LaplaceDeviance:
    """A point's extras are the whitened fixed effects, less those of the fit without groups."""

    def __init__(
        self, rows: Rows, groups: Groups, plain: Solution, family: Family, nodes: int
    ) -> None:
        def of_block(block: Block) -> list[tuple[Any, ...]]:
            codes, columns = groups.columns(block)
            weights = block.weighted(np.ones(block.size))
            trials = weights if block.trials is None else block.trials
            eta = block.linear_predictor(plain.point)
            return [
                (plain.factor.whiten(block), block.y.copy(), weights, trials, eta, *codes, *columns)
            ]

        check_can_hold(rows.design.width + sum(groups.sizes.widths), rows.size)
        parts = [
            np.concatenate(own, axis=-1) for own in zip(*rows.fold(of_block, rows.design.width))
        ]
        if not (counts := parts[2] > 0).all():
            parts = [own[..., counts] for own in parts]
        (self.x, self.y, self.weights, trials, self.base), count = parts[:5], len(groups.factors)
        self.z = Memberships(groups.sizes, parts[5 : 5 + count], parts[5 + count :])
        self.family, self.is_canonical = family, family.link == family.links[0]
        absolute = (
            Memberships(groups.sizes, self.z.codes, [np.abs(own) for own in self.z.columns])
            if count > 1
            else self.z
        )
        self.islands = Islands.of(groups.sizes, absolute.products(self.weights))
        check_can_hold(groups.sizes.starts[1], self.islands.size)
        mu = family.functions.mean(self.base)
        start = self._expected_weights(self.base, mu)
        self.scaling = Scaling.of(groups, (self.z.values.T * start) @ self.z.values)
        self.level_weights = np.repeat(
            [start.sum() / levels for levels in groups.sizes.levels], groups.sizes.widths
        )
        height = family.log_likelihood_at(Observed(self.y, self.weights, trials), self.base, mu, 1)
        self.constant = -2 * height - self._deviances(self.base, mu).sum()
        self.nodes, self.node_weights = special.roots_hermitenorm(nodes)
        # The last modes, from which to look for the next: spherical, and as they are.
        self.latest = np.zeros((2, groups.sizes.starts[-1], 1))

    def start(self, deviation: float) -> Point:
        """Effects of about that deviation on the scale of the link."""
        root = np.diag(deviation * np.sqrt(self.level_weights / len(self.level_weights)))
        return Point(self.scaling.groups.shape, root, np.zeros(len(self.x)))

    def _deviances(self, eta: Floats, mu: Floats) -> Floats:
        return 2 * self.weights * self.family.half_deviance_at(self.y, eta, mu)

    def _scores(self, eta: Floats, mu: Floats) -> Floats:
        return self.weights * self.family.scores(self.y, eta, mu)

    def _expected_weights(self, eta: Floats, mu: Floats) -> Floats:
        slope = self.family.functions.slope(eta, mu)
        return self.weights * (
            slope if self.is_canonical else slope * slope / self.family.variance(mu)
        )

    def _weight_slopes(self, eta: Floats) -> Floats:
        ahead, behind = (
            self._expected_weights(own, self.family.functions.mean(own))
            for own in (eta + DIFFERENCE_STEP, eta - DIFFERENCE_STEP)
        )
        return (ahead - behind) / (2 * DIFFERENCE_STEP)

    def _observed_weights(self, eta: Floats, mu: Floats) -> Floats:
        if self.is_canonical:
            return self._expected_weights(eta, mu)
        return self.weights * np.maximum(self.family.curvatures(self.y, eta), 0)

    def _precision(self, roots: list[Floats], weights: Floats) -> Precision:
        return Precision(
            self.z.sizes, self.islands, self.islands.arranged(self.z.products(weights)), roots
        )

    def _forward(self, roots: list[Floats], effects: Floats) -> Floats:
        return self.z.times(self.z.sizes.times(roots, effects)[:, 0])

    def _backward(self, roots: list[Floats], values: Floats) -> Floats:
        """Of rows × any number."""
        return self.z.sizes.times([root.T for root in roots], self.z.matrix @ values)

    def _modes(self, roots: list[Floats], fixed: Floats) -> tuple[_Modes, Precision] | None:
        """Newton's method, with the precision at its last point."""

        def at(effects: Floats) -> _Modes:
            mu = self.family.functions.mean(eta := fixed + self._forward(roots, effects))
            return _Modes(
                effects,
                eta,
                np.nan_to_num(
                    self._deviances(eta, mu).sum() + np.vdot(effects, effects), nan=np.inf
                ),
                mu,
            )

        inverses: list[Any] = [np.linalg.inv(root) for root in roots]
        modes = min(
            at(self.latest[0]),
            at(self.z.sizes.times(inverses, self.latest[1])),
            key=lambda own: own.value,
        )
        for _ in range(_MOST_MODE_STEPS):
            precision = self._precision(roots, self._observed_weights(modes.eta, modes.mu))
            gradient = (
                self._backward(roots, self._scores(modes.eta, modes.mu)[:, None]) - modes.effects
            )
            gain = np.vdot(step := precision.solve(gradient), gradient)
            if gain < tolerances.MODE_GAIN * (1 + modes.value):
                self.latest = np.array([modes.effects, self.z.sizes.times(roots, modes.effects)])
                return modes, precision
            trials = (at(modes.effects + share * step) for share in 0.5 ** np.arange(40))
            ceiling = modes.value + tolerances.PROFILE**2 * (1 + modes.value)
            if (found := next((own for own in trials if own.value <= ceiling), None)) is None:
                break
            modes = found
        return None

    def __call__(self, point: Point) -> Local | None:
        scaling, roots = self.scaling, self.scaling.roots(point)
        if (found := self._modes(roots, self.base + point.extras @ self.x)) is None:
            return None
        (effects, eta, value, mu), curvature = found
        weights = self._expected_weights(eta, mu)
        # As in lme4, the determinant has the expected weights, whatever the link.
        precision = curvature if self.is_canonical else self._precision(roots, weights)
        if self.is_canonical:
            tilts = weights * (1 - 2 * mu) if self.family.takes_trials else weights
        else:
            tilts = self._weight_slopes(eta)
        observed, expected = scaling.summed(effects, effects), scaling.resolved(precision)
        pulls, scores, drift, direct = (
            precision.variances(self.z) * tilts,
            self._scores(eta, mu),
            0.0,
            expected - observed,
        )
        if len(self.nodes) > 1:
            value, scores, drift, shares, direct = self._quadrature(roots, found[0], precision)
            pulls = pulls * shares[self.z.codes[0]]
        # The modes move with the parameters, and take the weights with them.
        moves = curvature.solve(self._backward(roots, pulls[:, None]) + drift)
        pulls = pulls - self._observed_weights(eta, mu) * self._forward(roots, moves)
        slopes = direct + scaling.summed(moves - drift / 2, effects)
        directions = scaling.directions(point)
        gradient = np.append(
            slopes.ravel() @ directions.reshape(slopes.size, -1), self.x @ (pulls - 2 * scores)
        )
        # The information of the linear model that the last step fitted.
        weighted, pushed = self.x * weights, scaling.pushed(directions, effects)
        shrunk = precision.solve(right := self._backward(roots, weighted.T))
        fixed, mixed = weighted @ self.x.T - right.T @ shrunk, shrunk.T @ pushed
        root = triangular.from_cross_products(fixed, np.zeros(len(fixed))).inverse
        if root.shape[1] < len(root):
            return None
        information = np.block(
            [
                [
                    pushed.T @ (pushed - precision.solve(pushed)) + mixed.T @ root @ root.T @ mixed,
                    2 * mixed.T,
                ],
                [2 * mixed, 2 * fixed],
            ]
        )
        value += precision.log_determinant + self.constant
        if not np.isfinite(value + information.sum()):
            return None
        rounding = 10 * tolerances.PROFILE**3 * (1 + abs(value) + abs(self.constant))
        return Local(
            value,
            rounding,
            gradient,
            information,
            observed,
            expected,
            Conditional(precision, effects, point.extras, root, 1.0, shrunk),
        )

    def _quadrature(
        self, roots: list[Floats], modes: _Modes, precision: Precision
    ) -> tuple[Any, ...]:
        """For one scalar effect: the deviance less the determinant, and what stands for the scores,
        the slope in each mode, the share of each determinant, and the slope in the variance."""
        codes, variances = self.z.codes[0], precision.covariances[0][:, 0, 0]
        gaps = np.outer(self.nodes, np.sqrt(variances))
        effects = modes.effects[:, 0] + gaps
        eta = modes.eta + gaps[:, codes] * (self.z.values[:, 0] * roots[0].item())
        mu = self.family.functions.mean(eta)
        scores, deviances = (
            self._scores(eta, mu),
            group_sums(self._deviances(eta, mu), codes, len(variances)),
        )
        logs = (np.log(self.node_weights / np.sqrt(2 * np.pi)) + self.nodes**2 / 2)[:, None] - (
            deviances + effects**2
        ) / 2
        totals = special.logsumexp(logs, axis=0)
        chances, pulls = np.exp(logs - totals), self._backward(roots, scores.T).T
        slopes = 2 * chances * (effects - pulls)
        shares = 1 - np.sum(slopes * gaps, axis=0) / 2
        direct = np.array([[shares @ (1 - variances) - np.sum(chances * effects * pulls)]])
        return (
            -2 * totals.sum(),
            np.sum(chances[:, codes] * scores, axis=0),
            slopes.sum(axis=0)[:, None],
            shares,
            direct,
        )
