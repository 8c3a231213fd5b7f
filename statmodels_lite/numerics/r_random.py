"""R's default random stream: the Mersenne Twister, inversion and rejection sampling."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..errors import ModelError, check_flags, check_number
from .arrays import Array, Floats, Ints


class RRandom:
    """The numbers that R draws after `set.seed(seed)`, so that a ported split is the same.

    Examples
    --------
    >>> RRandom(1).sample(392, 5) + 1  # R's sample(392, 5), which counts from 1
    array([324, 167, 129, 299, 270])
    """

    def __init__(self, seed: int) -> None:
        check_number("seed", seed, whole=True)
        words, word = [], int(seed)
        for _ in range(51 + 624):
            words.append(word := (69069 * word + 1) % 2**32)
        self._twister = np.random.MT19937(0)
        key = np.array(words[51:], dtype=np.uint32)
        self._twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}

    def runif(self, n: int, min: Any = 0.0, max: Any = 1.0) -> Floats:
        """`n` uniform numbers."""
        words = self._twister.random_raw(n)
        return min + (max - min) * np.where(words, words / 2**32, 0.5 / (2**32 - 1))

    def rnorm(self, n: int, mean: Any = 0.0, sd: Any = 1.0) -> Floats:
        """`n` normal numbers."""
        coarse, fine = self.runif(2 * n).reshape(n, 2).T
        return mean + sd * ndtri((np.floor(2**27 * coarse) + fine) / 2**27)

    def sample(self, x: Any, size: int | None = None, replace: bool = False) -> Array:
        """Draw from some values or, given a number, from the positions below it."""
        check_flags(replace=replace)
        values = None if np.ndim(x) == 0 else np.asarray(x)
        n = int(x) if values is None else len(values)
        size = n if size is None else int(size)
        if size < 0 or (size > n and not (replace and n > 0)):
            raise ModelError(
                f"Cannot draw {size} from {n}{'' if replace else ' without replace=True'}."
            )
        if replace:
            positions = self._with_replacement(n, size)
        elif n > 10**7 and size <= n / 2:  # R redraws repeats here, to avoid listing all n.
            drawn: dict[int, None] = {}
            while len(drawn) < size:
                drawn |= dict.fromkeys(self._with_replacement(n, size - len(drawn)).tolist())
            positions = np.array(list(drawn), dtype=np.int64)
        else:
            positions = self._without_replacement(n, size)
        return positions if values is None else values[positions]

    def _attempts(self, bits: int, count: int) -> Ints:
        """Numbers of so many bits, each made of the top 16 bits of some words."""
        pieces = self._twister.random_raw((count, bits // 16 + 1)).astype(np.int64) >> 16
        return (pieces @ (1 << 16 * np.arange(pieces.shape[1])[::-1])) & ((1 << bits) - 1)

    def _with_replacement(self, n: int, size: int) -> Ints:
        drawn = np.empty(0, np.int64)
        while len(drawn) < size:
            attempts = self._attempts((n - 1).bit_length(), size - len(drawn))
            drawn = np.concatenate([drawn, attempts[attempts < n]])
        return drawn

    def _without_replacement(self, n: int, size: int) -> Ints:
        pool, drawn = list(range(n)), list[int]()
        while len(drawn) < size:
            bits = (n - 1).bit_length()
            # Never more attempts than could be needed before the number of bits changes.
            for attempt in self._attempts(
                bits, min(size - len(drawn), n - (1 << bits) // 2)
            ).tolist():
                if attempt < n:
                    n -= 1
                    drawn.append(pool[attempt])
                    pool[attempt] = pool[n]
        return np.array(drawn, dtype=np.int64)


def as_stream(seed: int | RRandom) -> RRandom:
    """A stream from a seed. One that is given carries on, as R's does between calls."""
    return seed if isinstance(seed, RRandom) else RRandom(seed)


class _RDraws:
    """numpy's methods on R's stream. They give R's numbers where R inverts one uniform for each."""

    def __init__(self, stream: RRandom) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(np.random.default_rng(self.stream.sample(2**30, 4, True)), name)

    def random(self, size: int) -> Floats:
        return self.stream.runif(size)

    def normal(self, mean: Floats, sd: Floats) -> Floats:
        return self.stream.rnorm(len(mean), mean, sd)

    def poisson(self, mu: Floats) -> Any:
        if mu.max() >= 10:
            return self.__getattr__("poisson")(mu)
        return self._counted(np.exp(-mu), lambda rows, k: mu[rows] / k)

    def binomial(self, n: Ints, p: Floats) -> Any:
        rarer = np.minimum(p, 1 - p)
        if (n * rarer).max() >= 30:
            return self.__getattr__("binomial")(n, p)
        odds = rarer / (1 - rarer)
        counts = self._counted((1 - rarer) ** n, lambda rows, k: odds[rows] * (n[rows] + 1 - k) / k)
        return np.where(p > 0.5, n - counts, counts)

    def _counted(self, chance: Floats, ratio: Callable[[Ints, int], Floats]) -> Floats:
        """From the chance of 0, and the ratio of the chance of each k to the one before."""
        left, rows, counts = self.random(len(chance)), np.arange(len(chance)), np.zeros(len(chance))
        for k in itertools.count(1):
            going = (left >= chance) & (chance > 0)
            if not going.any():
                break
            rows, left = rows[going], (left - chance)[going]
            chance, counts[rows] = chance[going] * ratio(rows, k), k
        return counts


def as_generator(seed: int | RRandom | None) -> Any:
    """Something with the methods of numpy's generator."""
    return np.random.default_rng() if seed is None else _RDraws(as_stream(seed))
