"""A family from its name, or from R's text for it."""

import re
from typing import Any

from ..errors import ArgumentError, ModelError, listing, suggestion
from .families import (
    Family,
    binomial,
    gamma,
    gaussian,
    inverse_gaussian,
    negative_binomial,
    poisson,
    quasi,
    quasibinomial,
    quasipoisson,
)

_BY_NAME: dict[str, Any] = {
    "gaussian": gaussian,
    "binomial": binomial,
    "poisson": poisson,
    "gamma": gamma,
    "inverse_gaussian": inverse_gaussian,
    "quasibinomial": quasibinomial,
    "quasipoisson": quasipoisson,
    "negative_binomial": negative_binomial,
    "quasi": quasi,
}


def as_family(family: Any) -> Family:
    """A family from itself, its name, or R's text such as `binomial(link = "probit")`."""
    if isinstance(family, Family):
        return family
    text = getattr(family, "__name__", family)
    if not isinstance(text, str):
        raise ArgumentError(f"family must be a family or its name, not a {type(family).__name__}.")
    name, _, inside = text.strip().partition("(")
    make = _BY_NAME.get(name.strip().rpartition("::")[2].lower().replace(".", "_"))
    if make is None:
        raise ModelError(
            f"Unknown family {text!r}.{suggestion(name, _BY_NAME)} "
            f"The families are {listing(_BY_NAME, 9)}."
        )
    arguments = [
        part.rpartition("=") for part in inside.removesuffix(")").split(",") if part.strip()
    ]
    positional = [_argument(value) for key, _, value in arguments if not key]
    named = {key.strip(): _argument(value) for key, _, value in arguments if key}
    try:
        return make(*positional, **named)
    except ModelError:
        raise
    except TypeError as error:
        raise ArgumentError(f"The family {text} has the wrong arguments: {error}.") from None


def _argument(text: str) -> Any:
    bare = text.strip("\"' ")
    return float(bare) if re.fullmatch(r"[-\d.]+([eE][-+]?\d+)?|Inf", bare) else bare
