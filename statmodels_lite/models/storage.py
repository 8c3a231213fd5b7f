"""Models as JSON. Loading builds only the records that are listed here, and runs no code."""

import dataclasses
import hashlib
import json
import math
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.design import Categories, Design
from ..data.layout import Measures, TermColumns
from ..data.own_functions import OwnFunction
from ..data.recipe import Recipe
from ..data.rows import Rows
from ..data.schema import ColumnType
from ..errors import ModelError
from ..estimation.decomposition import Decomposition
from ..estimation.least_squares import Estimates
from ..estimation.multinomial import MultinomialEstimates
from ..formula.contrasts import Coding
from ..formula.learning import Distinct, Range
from ..formula.parser import parse
from ..formula.syntax import Expression, deparse
from ..formula.terms import Terms
from ..formula.values import Factor, Instant, Logical, Matrix
from ..numerics.families import Family
from ..numerics.neighbours import Neighbours
from ..numerics.triangular import Triangle

FORMAT, VERSION = "statmodels_lite", 1

_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        *(Terms, Coding, Distinct, Range, Factor, Instant, Logical, Matrix),
        *(Categories, Measures, TermColumns, ColumnType, Recipe, Design, Rows),
        *(Family, Triangle, Neighbours, Decomposition, Estimates, MultinomialEstimates),
    )
}
_DTYPES = {"b": "bool", "i": "int64", "u": "uint64", "f": "float64"}


def register(record: type) -> None:
    _RECORDS[record.__name__] = record


class _Encoder:
    """Anything but a JSON scalar or list becomes an object whose "type" says what it is."""

    def __init__(self) -> None:
        self.seen: dict[int, tuple[int, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "text": str(value)}
        if isinstance(value, bool | int | float | str | None):
            return value
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, tuple):
            return {"type": "tuple", "items": self(list(value))}
        if isinstance(value, Mapping):
            kept = {key: item for key, item in value.items() if not isinstance(item, OwnFunction)}
            return {"type": "dict", "keys": self(list(kept)), "values": self(list(kept.values()))}
        if isinstance(value, np.ndarray | pd.Series | range):
            return self._array(np.asarray(value))
        if isinstance(value, Expression):
            return {"type": "expression", "text": deparse(value, exact=True)}
        if id(value) in self.seen:
            return {"type": "same", "id": self.seen[id(value)][0]}
        return self._record(value)

    def _array(self, array: Any) -> Any:
        # The memory order decides how BLAS rounds, so keeping it keeps predictions to the bit.
        order = "F" if array.flags.f_contiguous else "C"
        values = array.ravel(order).tolist()
        return {
            "type": "array",
            "dtype": _DTYPES[array.dtype.kind],
            "shape": list(array.shape),
            "order": order,
            "values": values if np.isfinite(array).all() else self(values),
        }

    def _record(self, record: Any) -> Any:
        self.seen[id(record)] = (number := len(self.seen)), record
        fields = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
        if isinstance(record, Rows):
            fields["source"] = None
        if isinstance(record, Design):  # What only chose the rows, such as an ID, stays behind.
            fields["recipe"] = record.recipe.only(record.variables)
        encoded = {name: self(field) for name, field in fields.items()}
        return {"type": type(record).__name__, "id": number, "fields": encoded}


def _decode(value: Any, seen: dict[int, Any], env: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [
            _decode(item, seen, env) if isinstance(item, list | dict) else item for item in value
        ]
    if not isinstance(value, dict):
        return value
    match value["type"]:
        case "float":
            return float(value["text"])
        case "tuple":
            return tuple(_decode(value["items"], seen, env))
        case "dict":
            return dict(zip(_decode(value["keys"], seen, env), _decode(value["values"], seen, env)))
        case "array":
            array = np.array(_decode(value["values"], seen, env), _DTYPES[value["dtype"][0]])
            return array.reshape(value["shape"], order=value["order"])
        case "expression":
            return parse(value["text"])
        case "same":
            return seen[value["id"]]
    fields = {name: _decode(field, seen, env) for name, field in value["fields"].items()}
    if value["type"] == "Recipe":
        fields["env"] |= {name: OwnFunction(name, f) for name, f in env.items() if callable(f)}
    return seen.setdefault(value["id"], _RECORDS[value["type"]](**fields))


def _checksum(model: Any) -> str:
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()


def write(fit: Any, path: str | os.PathLike[str]) -> None:
    model, target = _Encoder()(fit), Path(path).resolve()
    document = {"format": FORMAT, "version": VERSION, "formula": fit.formula}
    text = json.dumps(document | {"sha256": _checksum(model), "model": model}, allow_nan=False)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("x", encoding="utf-8") as file:
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str], env: Mapping[str, Any] | None = None) -> Any:
    """Read a model that `fit.save` wrote. It predicts and prints, and holds no training rows.

    Parameters
    ----------
    env
        Any Python functions that the formula calls. A file never holds code.

    Examples
    --------
    >>> lm("mpg ~ horsepower + weight", datasets.load("Auto")).save(folder / "mileage.json")
    >>> load(folder / "mileage.json").formula
    'mpg ~ horsepower + weight'
    """
    content = Path(path).read_bytes()
    try:
        document = json.loads(content)
        if document["format"] != FORMAT:
            raise ValueError("another format")
        if (version := document["version"]) <= VERSION:
            if document["sha256"] != _checksum(document["model"]):
                raise ValueError("its checksum does not match")
            return _decode(document["model"], {}, env or {})
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(f"{path} is damaged, or is not a saved model ({error!r}).") from None
    raise ModelError(
        f"{path} has format version {version}, and this release reads up to {VERSION}. "
        "Install a newer statmodels_lite."
    )
