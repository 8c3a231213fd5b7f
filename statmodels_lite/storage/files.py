"""A saved model is one JSON file. Loading runs no code."""

import contextlib
import hashlib
import json
import math
import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ModelError
from ..inference.model import Model
from . import version1, version2

FORMAT, VERSION = "statmodels_lite", 2

_MODELS: dict[str, type[Model]] = {}
_DTYPES = {"b": "bool", "i": "int64", "u": "uint64", "f": "float64"}
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def register(model: type[Model]) -> None:
    _MODELS[model.fitter] = model


def _packed(value: Any) -> Any:
    """JSON lacks arrays and numbers that are not finite, so those become objects with a $ key."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$number": str(value)}
    if isinstance(value, list | tuple):
        return [_packed(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _packed(item) for key, item in value.items()}
    if not isinstance(value, np.ndarray):
        return value
    # The memory order decides how BLAS rounds, so keeping it keeps predictions to the bit.
    order = "F" if value.flags.f_contiguous else "C"
    values = value.ravel(order).tolist()  # type: ignore[arg-type]
    return {
        "$array": values if np.isfinite(value).all() else _packed(values),
        "dtype": _DTYPES[value.dtype.kind],
        "shape": list(value.shape),
        "order": order,
    }


def _unpacked(value: Any) -> Any:
    if isinstance(value, list):
        return [_unpacked(item) if isinstance(item, list | dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"$number"} and isinstance(value["$number"], str):
        return float(value["$number"])
    if value.keys() == {"$array", "dtype", "shape", "order"}:
        array = np.array(_unpacked(value["$array"]), _DTYPES[value["dtype"][0]])
        return array.reshape(value["shape"], order=value["order"])
    return {key: _unpacked(item) for key, item in value.items()}


def _checksum(model: Any) -> str:
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()


def write(fit: Model, path: str | os.PathLike[str]) -> None:
    try:
        model = json.loads(json.dumps(_packed(version2.describe(fit)), allow_nan=False))
        repr(version2.build(_unpacked(model), _MODELS[fit.fitter], {}))
    except _DAMAGE as error:
        raise ModelError(
            f"This fit could not be loaded again, so it is not saved: {error}"
        ) from error
    header = {"format": FORMAT, "version": VERSION, "formula": fit.formula}
    _replace(Path(path), json.dumps(header | {"sha256": _checksum(model), "model": model}) + "\n")


def _replace(path: Path, text: str) -> None:
    """Write a draft and then rename it, so that a failure leaves the old file whole."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename is None:
            raise
        raise type(error)(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def load(path: str | os.PathLike[str], env: Mapping[str, Any] | None = None) -> Any:
    """Read a model that `fit.save` wrote. It predicts and prints, and holds no training rows.

    Parameters
    ----------
    path
        A file that `fit.save` wrote, in this release or an earlier one.
    env
        Any Python functions that the formula calls. A file never holds code.

    Returns
    -------
    Fit
        Of the kind that was saved.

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
        if (version := document["version"]) > VERSION:
            problem = f"has format version {version}, and this release reads up to {VERSION}"
        else:
            if document["sha256"] != _checksum(model := document["model"]):
                raise ValueError("its checksum does not match")
            model = version1.migrated(model) if version == 1 else _unpacked(model)
            if model["fitter"] in _MODELS:
                return version2.build(model, _MODELS[model["fitter"]], env or {})
            problem = f"holds a fit by {model['fitter']}, which is not imported or is unknown here"
    except _DAMAGE as error:
        raise ModelError(f"{path} is damaged, or is not a saved model ({error!r}).") from None
    raise ModelError(f"{path} {problem}. A newer statmodels_lite may read it.")
