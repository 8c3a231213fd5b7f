"""Parts of the saved estimates that several models share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..engine.factor import Factorisation
from ..engine.rows import Rows
from ..numerics.triangular import Triangle


def factor_state(factor: Factorisation) -> dict[str, Any]:
    return {
        "root": factor.triangle.root,
        "kept_columns": factor.kept,
        "effects": factor.effects,
        "ill_conditioned": factor.is_delicate,
    }


def factor_from(rows: Rows, state: Mapping[str, Any]) -> Factorisation:
    triangle = Triangle(state["root"], state["kept_columns"])
    residual = np.empty((0, 0))  # Only fitting reads it.
    return Factorisation(
        rows.layout, triangle, state["effects"], residual, state["ill_conditioned"]
    )
