"""The penalised minimum at each of some lambdas, for a normal response and for the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from ...errors import DataError, FitError
from ...formula.limits import MAX_COLUMNS
from ...numerics import elastic_net, tolerances
from ...numerics.arrays import Floats, Ints, Mask
from ...numerics.elastic_net import Gram, Wide
from .samples import Piece, Sample

_FEW_COLUMNS, _LAMBDAS_AT_ONCE = 150, 6
_MOST_STEPS, _MOST_UNPENALISED_STEPS = 200, 28
_NEAR = 0.9  # A column is a candidate from this share of the gradient at which it enters.


class Penalty(NamedTuple):
    """At a lambda of 1, for each coefficient."""

    l1: Floats
    l2: Floats
    usable: Mask

    @property
    def is_free(self) -> Mask:
        return self.usable & (self.l1 == 0) & (self.l2 == 0)

    def anchored(self, equations: int) -> Penalty:
        """Nothing settles a shift of all classes in a free column, so the last class stays at 0."""
        is_last = np.arange(len(self.l1)) >= len(self.l1) - len(self.l1) // equations
        return self._replace(usable=self.usable & ~(self.is_free & is_last & (equations > 1)))

    def at(self, point: Floats) -> float:
        return float(self.l1 @ np.abs(point) + self.l2 @ point**2 / 2)

    @np.errstate(all="ignore")
    def candidates(self, chosen: Mask, gradient: Floats, size: float) -> Mask:
        """Those chosen, and the most eager of the rest."""
        if np.count_nonzero(self.usable) <= _FEW_COLUMNS or not size:
            return self.usable
        chosen = chosen | (self.usable & (self.l1 == 0))
        eagerness = np.where(self.usable & ~chosen, np.abs(gradient) / self.l1, 0)
        eager = np.flatnonzero(eagerness > _NEAR * size)
        chosen[eager[np.argsort(-eagerness[eager])[: 30 + np.count_nonzero(chosen) // 2]]] = True
        return chosen

    def violated(self, chosen: Mask, gradients: Floats, sizes: Floats | float) -> Mask:
        bounds = np.multiply.outer(sizes, self.l1) * (1 + tolerances.TIE)
        return (np.abs(gradients) > bounds) & (self.usable & ~chosen)


def _is_wide(sample: Sample, penalty: Penalty, own: Ints, equations: int = 1) -> bool:
    """Whether the rows make a smaller matrix than some coefficients do."""
    is_whole = len(sample.held or ()) == 1
    if is_whole and penalty.l2.any() and len(own) > 3 * equations * sample.rows.size:
        return True
    if len(own) > MAX_COLUMNS:
        raise DataError(
            f"Over {MAX_COLUMNS:,} coefficients would enter. Raise alpha or lambda, or use alpha=0."
        )
    return False


@dataclass(frozen=True, eq=False)
class Normal:
    """Deviances are over the sum of the weights, and gradients are of minus half of those."""

    sample: Sample

    @cached_property
    def _rows(self) -> tuple[Floats, Floats, Floats]:
        (piece,) = self.sample.held or []
        return piece.x, piece.y[0] - piece.offset, piece.weights / piece.weights.sum()

    @cached_property
    def _sums(self) -> tuple[Floats, float]:
        """Of the response with each column, and with itself."""
        if self.sample.by_fold:
            products = self.sample.products
            return products[-1, : self.sample.rows.design.width], products[-1, -1]
        x, y, weights = self._rows
        return x @ (weights * y), float(weights @ y**2)

    @property
    def size(self) -> int:
        return len(self._sums[0])

    def _gram(self, own: Ints, is_wide: bool = False) -> Gram:
        if self.sample.by_fold:
            return self.sample.products.take(own, 0).take(own, 1)
        x, _, weights = self._rows
        scaled = x[own] * np.sqrt(weights)
        return Wide(scaled, np.zeros(len(own))) if is_wide else scaled @ scaled.T

    def _at(self, own: Ints, points: Floats) -> tuple[Floats, Floats]:
        """The deviance and the gradient at each of some points, which are zero in other columns."""
        linear, squares = self._sums
        if self.sample.by_fold:
            gradients = linear - points @ self.sample.products[own, : len(linear)]
            return squares - np.einsum(
                "ij,ij->i", points, linear[own] + gradients[:, own]
            ), gradients
        x, y, weights = self._rows
        residuals = y - points @ x[own]
        return residuals**2 @ weights, (residuals * weights) @ x.T

    def unpenalised(self, chosen: Mask) -> tuple[Floats, float, Floats]:
        own, point = np.flatnonzero(chosen), np.zeros(self.size)
        point[own] = elastic_net.minimise(
            self._gram(own), self._sums[0][own], *np.zeros((3, len(own)))
        )
        (deviance,), (gradient,) = self._at(own, point[None, own])
        return point, deviance, gradient

    def path(
        self, penalty: Penalty, lambdas: Floats, point: Floats, gradient: Floats
    ) -> Iterator[tuple[Floats, Floats]]:
        """Points and their deviances, several at a time, since one product checks them all."""
        is_small = np.count_nonzero(penalty.usable) <= _FEW_COLUMNS or not penalty.l1.any()
        count, chosen = len(lambdas) if is_small else _LAMBDAS_AT_ONCE, point != 0
        while len(lambdas):
            sizes = lambdas[:count]
            chosen = penalty.candidates(chosen, gradient, sizes[-1])
            own = np.flatnonzero(chosen)
            gram = self._gram(own, _is_wide(self.sample, penalty, own))
            parts = gram, self._sums[0][own], penalty.l1[own], penalty.l2[own]
            found = elastic_net.path(*parts, sizes, point[own])
            deviances, gradients = self._at(own, found)
            violated = penalty.violated(chosen, gradients, sizes)
            good = int(np.append(violated.any(axis=1), True).argmax())
            points = np.zeros((len(sizes), self.size))
            points[:, own] = found
            if good:
                yield points[:good], deviances[:good]
            if good == len(sizes):
                point, gradient, chosen = points[-1], gradients[-1], points[-1] != 0
            else:
                point, gradient = points[good], np.abs(gradients[good:]).max(axis=0)
            lambdas = lambdas[good:]


def cumulants(family: str, eta: Floats) -> tuple[Floats, Floats]:
    """The log of each row's normalising constant, and its means."""
    if family == "poisson":
        return (mu := np.exp(eta))[0], mu
    if family == "binomial":
        mu = np.exp(-np.maximum(eta, -700))
        return np.maximum(eta[0], -700) + np.log1p(mu[0]), 1 / (1 + mu)
    odds = np.exp(eta - (largest := eta.max(axis=0)))
    return largest + np.log(total := odds.sum(axis=0)), odds / total


@dataclass(frozen=True, eq=False)
class Exponential:
    """Proximal Newton steps. A Hessian is kept for as long as it gives fast convergence."""

    sample: Sample
    equations: int

    @property
    def size(self) -> int:
        return self.equations * len(self.sample.moments.means)

    @cached_property
    def _saturated(self) -> tuple[float, float]:
        """The best log-likelihood, and the mean response, over the sum of the weights."""
        family = self.sample.family

        def sums(piece: Piece) -> Floats:
            y = piece.y
            rest = xlogy(1 - y, 1 - y) if family == "binomial" else -y * (family == "poisson")
            return np.array([np.sum(xlogy(y, y) + rest, axis=0), y[0]]) @ piece.weights

        return tuple(self.sample.fold(sums) / self.sample.moments.weight)

    def _at(self, point: Floats) -> tuple[float, Floats]:
        family, weight = self.sample.family, self.sample.moments.weight

        def sums(piece: Piece) -> tuple[Any, Floats]:
            logs, mu = cumulants(family, eta := piece.predictors(point))
            if not (counts := piece.weights > 0).all():  # A row that is left out may overflow.
                logs, mu = np.where(counts, logs, 0), np.where(counts, mu, 0)
            value = np.vdot(piece.y * piece.weights, eta) - logs @ piece.weights
            return value, ((piece.y - mu) * piece.weights @ piece.x.T).ravel()

        value, gradient = self.sample.fold(sums)
        return 2 * (self._saturated[0] - value / weight), gradient / weight

    def _hessian(self, point: Floats, own: Ints) -> Floats:
        family = self.sample.family
        equation, column = np.divmod(own, self.size // self.equations)
        edges = np.searchsorted(equation, np.arange(self.equations + 1))

        def products(piece: Piece) -> Floats:
            mu = np.where(piece.weights > 0, cumulants(family, piece.predictors(point))[1], 0)
            x = piece.x if len(column) == len(piece.x) and len(mu) == 1 else piece.x[column]
            if len(mu) == 1:
                variance = mu[0] if family == "poisson" else mu[0] * (1 - mu[0])
                return (scaled := x * np.sqrt(variance * piece.weights)) @ scaled.T
            matrix = -(scaled := x * (mu * np.sqrt(piece.weights))[equation]) @ scaled.T
            for p, span in zip(mu, map(slice, edges, edges[1:])):
                matrix[span, span] = (
                    scaled := x[span] * np.sqrt(p * (1 - p) * piece.weights)
                ) @ scaled.T
            return matrix

        return self.sample.fold(products) / self.sample.moments.weight

    def _wide(self, point: Floats, own: Ints) -> Wide:
        """The same Hessian, by a root with a column for each row and equation."""
        (piece,), family = self.sample.held or [], self.sample.family
        equation, column = np.divmod(own, self.size // self.equations)
        mu = np.where(piece.weights > 0, cumulants(family, piece.predictors(point))[1], 0)
        if family == "multinomial":
            roots = (np.eye(len(mu))[:, :, None] - mu[:, None]) * np.sqrt(mu)
        else:
            roots = np.sqrt(mu if family == "poisson" else mu * (1 - mu))[None]
        roots = roots * np.sqrt(piece.weights / self.sample.moments.weight)
        root = (roots[equation] * piece.x[column, None]).reshape(len(own), -1)
        return Wide(root, np.zeros(len(own)))

    def unpenalised(self, chosen: Mask) -> tuple[Floats, float, Floats]:
        point, zeros = np.zeros(self.size), np.zeros(self.size)
        if self.sample.family == "poisson" and self.sample.rows.design.intercept:
            exposure = self.sample.fold(lambda piece: np.exp(piece.offset) @ piece.weights)
            point[0] = np.log(self._saturated[1] * self.sample.moments.weight / exposure)
        (point,), (deviance,) = next(
            self.path(Penalty(zeros, zeros, chosen), np.zeros(1), point, zeros)
        )
        return point, deviance, self._at(point)[1]

    def path(
        self, penalty: Penalty, lambdas: Floats, point: Floats, gradient: Floats
    ) -> Iterator[tuple[Floats, Floats]]:
        state = _State(point, *self._at(point))
        scale, earlier, local = max(state.deviance, 1e-300), [point] * 2, None
        for size in lambdas:
            # The parabola through the last three points, in the signs of the last.
            guess = elastic_net.extrapolated(state.point, 3 * earlier[1] - state.point - earlier[0])
            earlier = [earlier[1], state.point]
            if not np.array_equal(guess, state.point):
                trial = _State(guess, *self._at(guess))
                state = (
                    trial if trial.height(penalty, size) < state.height(penalty, size) else state
                )
            state, local = self._converged(penalty, size, state, local, scale)
            yield state.point[None], np.array([state.deviance])

    def _converged(
        self, penalty: Penalty, size: float, state: _State, local: _Local | None, scale: float
    ) -> tuple[_State, _Local]:
        chosen, last_gain = state.point != 0, np.inf
        for _ in range(_MOST_STEPS if size else _MOST_UNPENALISED_STEPS):
            if last_gain == np.inf or penalty.violated(chosen, state.gradient, size).any():
                chosen = penalty.candidates(chosen, state.gradient, size)
            own = np.flatnonzero(chosen)
            if local is None or not np.array_equal(local.columns, own):
                is_wide = _is_wide(self.sample, penalty, own, self.equations)
                local = _Local(own, (self._wide if is_wide else self._hessian)(state.point, own))
            hessian, start, step = local.hessian, state.point[own], np.zeros(self.size)
            l1, l2 = size * penalty.l1[own], size * penalty.l2[own]
            step[own] = (
                elastic_net.minimise(hessian, state.gradient[own] + hessian @ start, l1, l2, start)
                - start
            )
            gain = float(step[own] @ (hessian @ step[own]) + l2 @ step[own] ** 2)
            if (
                gain <= tolerances.PATH_GAIN * scale
                and not penalty.violated(chosen, state.gradient, size).any()
            ):
                deviance = state.deviance - 2 * float(state.gradient @ step)
                return _State(state.point + step, deviance, state.gradient), local
            state = self._descended(penalty, size, state, step, scale)
            local, last_gain = local if gain < 1e-3 * min(last_gain, 0.01 * scale) else None, gain
        raise FitError(
            f"The fit does not converge at lambda = {size:.4g}. The columns that are not penalised "
            "predict some outcomes perfectly, so penalise them."
        )

    def _descended(
        self, penalty: Penalty, size: float, state: _State, step: Floats, scale: float
    ) -> _State:
        rounding = tolerances.DEVIANCE_ROUNDING * (scale + abs(self._saturated[0]))
        for share in 0.5 ** np.arange(50):
            point = state.point + share * step
            trial = _State(point, *self._at(point))
            if trial.height(penalty, size) <= state.height(penalty, size) + rounding:
                return trial
        return state


class _State(NamedTuple):
    point: Floats
    deviance: float
    gradient: Floats

    def height(self, penalty: Penalty, size: float) -> float:
        return self.deviance / 2 + size * penalty.at(self.point)


class _Local(NamedTuple):
    columns: Ints
    hessian: Gram


Solver = Normal | Exponential


def rotated(solver: Solver, penalty: Penalty) -> tuple[Solver, Penalty, Floats]:
    """A wide ridge lies in the span of the rows. This is its problem there, and the way back."""
    (piece,) = solver.sample.held or []
    width, equations = len(piece.x), len(piece.y)
    free, l2 = np.flatnonzero(penalty.is_free[:width]), penalty.l2[:width]
    scales = np.where(penalty.usable[:width] & (l2 > 0), 1 / np.sqrt(np.where(l2 > 0, l2, 1)), 0)
    scaled = piece.x * scales[:, None]
    values, vectors = np.linalg.eigh(scaled.T @ scaled)
    kept = values > tolerances.CONSTANT * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    back = np.vstack(
        [np.arange(width) == free[:, None], (vectors / np.sqrt(values)).T @ scaled.T * scales]
    )
    x = np.vstack([piece.x[free], (vectors * np.sqrt(values)).T])
    l2 = np.tile(np.arange(len(x)) >= len(free), equations).astype(float)
    sample = replace(solver.sample, held=[piece._replace(x=x)])
    return replace(solver, sample=sample), Penalty(0 * l2, l2, l2 >= 0).anchored(equations), back
