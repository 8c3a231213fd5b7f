"""How the levels of a factor become columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import HelmertContrasts, PolyContrasts, SumContrasts
from scipy import sparse

from ..errors import FormulaError, is_flag, listing
from ..numerics.arrays import Floats
from .labels import aligned, is_unlabelled
from .limits import MAX_CONTRASTS
from .values import Matrix

_MATRICES = {"sum": SumContrasts, "helmert": HelmertContrasts, "poly": PolyContrasts}
CONTRASTS = ("treatment", "SAS", *_MATRICES, "Treatment", "Sum", "Helmert")
_MOST_POLYNOMIAL_LEVELS = 95


@dataclass(frozen=True, eq=False)
class Coding:
    """Dummies for all levels but `omitted`, unless `given` holds a levels × columns matrix."""

    levels: int
    names: tuple[str, ...]
    omitted: int | None = None
    given: Floats | None = None

    @cached_property
    def _picked(self) -> list[int]:
        return [level for level in range(self.levels) if level != self.omitted]

    @cached_property
    def columns(self) -> Floats:
        """Columns × levels."""
        return np.eye(self.levels)[self._picked] if self.given is None else self.given.T.copy()

    def as_sparse(self) -> Any:
        if self.given is None:
            return sparse.eye_array(self.levels, format="csc")[:, self._picked]
        return sparse.csc_array(self.given)


class Fewer(NamedTuple):
    """Only the first columns of a contrast."""

    contrast: Any
    columns: int


def dummies(levels: Sequence[str], omitted: int | None = None) -> Coding:
    names = tuple(level for code, level in enumerate(levels) if code != omitted)
    return Coding(len(levels), names, omitted)


@lru_cache(maxsize=32)
def _named_matrix(name: str, size: int) -> Floats:
    return np.array(_MATRICES[name]().get_coding_matrix(list(range(size))), dtype=float)


def contrast_coding(
    label: str, levels: Sequence[str], contrast: Any, ordered: bool = False
) -> Coding:
    """The coding for a contrast's name, the position of a baseline, a matrix, or None for R's."""
    size = len(levels)
    if isinstance(contrast, Fewer):
        whole, count = contrast_coding(label, levels, contrast.contrast, ordered), contrast.columns
        return Coding(size, whole.names[:count], given=whole.columns[:count].T)
    if contrast is None:
        contrast = "poly" if ordered else "treatment"
    if isinstance(contrast, int) and not is_flag(contrast):
        if not 0 <= contrast < size:
            raise FormulaError(f"The base of {label} must be from 1 to its {size} levels.")
        return dummies(levels, contrast)
    if not isinstance(contrast, str):
        return _matrix_coding(label, levels, contrast)
    name = contrast.removeprefix("contr.")
    if name not in CONTRASTS:
        known = listing(f"contr.{name}" for name in CONTRASTS)
        raise FormulaError(f"Unknown contrast {contrast!r} for {label}. Use {known} or a matrix.")
    if name in ("Treatment", "Sum", "Helmert"):  # car's, which differ only in their names
        plain = contrast_coding(label, levels, name.lower())
        suffixes = levels[:-1] if name == "Sum" else plain.names
        return replace(plain, names=tuple(f"[{name[0]}.{suffix}]" for suffix in suffixes))
    if name not in _MATRICES:
        return dummies(levels, size - 1 if name == "SAS" else 0)
    names = [str(i) for i in range(1, size)]
    if name == "poly":
        if size > _MOST_POLYNOMIAL_LEVELS:
            raise FormulaError(
                f"{label} has {size} ordered levels, too many for polynomial contrasts. "
                f"Write factor({label}, ordered = FALSE)."
            )
        names = [".L", ".Q", ".C", *(f"^{i}" for i in range(4, size))][: size - 1]
    return Coding(size, tuple(names), given=_named_matrix(name, size))


def _matrix_coding(label: str, levels: Sequence[str], contrast: Any) -> Coding:
    size, names, is_from_formula = len(levels), [], isinstance(contrast, Matrix)
    if is_from_formula:
        contrast = pd.DataFrame(
            np.column_stack(contrast.columns), contrast.row_labels, contrast.names
        )
    contrast = aligned(f"The contrast of {label}", contrast, levels, allows_others=True)
    if isinstance(contrast, pd.DataFrame) and not is_unlabelled(contrast.columns):
        names = [str(name) for name in contrast.columns]
    matrix = np.asarray(contrast)
    if matrix.dtype.kind not in "biuf" or matrix.shape[:1] != (size,) or matrix.ndim > 2:
        raise FormulaError(
            f"The contrasts of {label} need a row of numbers for each of its {size} levels: "
            f"{listing(levels)}."
        )
    matrix = matrix.astype(float).reshape(size, -1)[:, : size - 1]
    width, spanned = matrix.shape[1], np.column_stack([np.ones(size), matrix])
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(spanned) <= width:
        raise FormulaError(f"The contrasts of {label} are missing, constant or collinear.")
    names = names[:width] or [str(j + 1) for j in range(width)]
    if is_from_formula and width < size - 1:  # R's C completes them by orthogonal ones.
        if size > MAX_CONTRASTS:
            raise FormulaError(f"C completes the contrasts of at most {MAX_CONTRASTS:,} levels.")
        matrix = np.hstack([matrix, np.linalg.qr(spanned, mode="complete")[0][:, width + 1 :]])
        names += [str(j + 1) for j in range(width, size - 1)]
    return Coding(size, tuple(names), given=matrix)
