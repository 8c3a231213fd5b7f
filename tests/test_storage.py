"""Saved models. The files in saved/ are never rewritten: every release must open them."""

import json
import os
import re
import subprocess
import sys

import pandas as pd
import pytest

import statmodels_lite as sl
from statmodels_lite import FitError, ModelError, glm, lm, load

from .conftest import close
from .saved import models as saved

# Between them, these use every kind of record that a file can hold.
MODELS = {
    "lm": lambda d: lm(
        "y ~ poly(x, 2) + ns(z, knots = edge) + size + factor(w) + C(g, contr.sum(3))"
        " + I(gap - mean(gap, na.rm = TRUE))",
        d,
        weights="k",
        env={"edge": [0.0]},
    ),
    "glm": lambda d: glm("count ~ cut(x, 3) + flag + scale(z)", d, "quasipoisson", offset="log(w)"),
    "firth": lambda d: glm("ok ~ x + g", d, method="firth", contrasts={"g": "contr.helmert"}),
    "multinom": lambda d: sl.multinom("g ~ x + h", d),
    "lda": lambda d: sl.lda("g ~ x + y + h", d, prior=[0.2, 0.3, 0.5]),
    "qda": lambda d: sl.qda("w ~ x + y", d),
    "naive_bayes": lambda d: sl.naive_bayes("g ~ x + size", d, laplace=1),
    "knn": lambda d: sl.knn("g ~ x + y", d, [3, 5], scale=True),
}


def predictions(fit, d):
    return (
        fit.predict(d, se_fit=True)
        if hasattr(fit, "fitted") and fit.fitter != "multinom"
        else fit.predict_proba(d)
    )


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_predicts_to_the_bit_and_prints(name, d, tmp_path):
    fit = MODELS[name](d)
    fit.save(tmp_path / "first.json")
    load(tmp_path / "first.json").save(tmp_path / "second.json")
    loaded = load(tmp_path / "second.json")
    pd.testing.assert_frame_equal(predictions(loaded, d), predictions(fit, d), check_exact=True)
    assert (str(loaded), str(loaded.summary())) == (str(fit), str(fit.summary()))


ANSWERS = {
    f"{path.parent.name}/{name}": answer
    for path in sorted(saved.HERE.glob("v*/answers.json"))
    for name, answer in json.loads(path.read_text("utf-8")).items()
}


@pytest.mark.filterwarnings("ignore::statmodels_lite.ModelWarning")
@pytest.mark.parametrize("name", ANSWERS)
def test_a_released_file_answers_as_it_did(name, tmp_path):
    fit = load(saved.HERE / f"{name}.json", saved.FUNCTIONS)
    fit.save(tmp_path / "again.json")
    for each in (fit, load(tmp_path / "again.json", saved.FUNCTIONS)):
        answers = saved.answers(each)
        close(answers["predictions"], ANSWERS[name]["predictions"], 1e-9)
        assert answers["printed"] == ANSWERS[name]["printed"]


def test_a_file_holds_no_rows(d, tmp_path):
    many = pd.concat([d] * 100, ignore_index=True).assign(
        id=lambda f: "person " + f.index.astype(str)
    )
    lm("y ~ . - id", many[["y", "x", "g", "id"]], subset="id != 'nobody'").save(
        path := tmp_path / "m.json"
    )
    assert path.stat().st_size < 10_000
    assert "person" not in path.read_text()
    loaded = load(path)
    assert loaded.anova().table.shape == (3, 5)
    for needs_rows in (loaded.residuals, loaded.update, loaded.vcov_hc, loaded.cross_validate):
        with pytest.raises(FitError, match="training rows"):
            needs_rows()


def test_a_python_function_is_given_again_on_loading(d, tmp_path):
    env = {"half": lambda v: v / 2}
    fit = lm("y ~ half(x)", d, env=env)
    fit.save(path := tmp_path / "m.json")
    close(load(path, env).predict(d), fit.fitted())
    with pytest.raises(ModelError, match="env="):
        load(path).predict(d)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace("90", "91"), "checksum"),
        (lambda text: "[]", "not a saved model"),
        (lambda text: json.dumps(json.loads(text) | {"version": 3}), "newer"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(spoil, words, d, tmp_path):
    lm("y ~ x", d).save(path := tmp_path / "m.json")
    path.write_text(spoil(path.read_text()))
    with pytest.raises(ModelError, match=words):
        load(path)


def test_a_failed_save_leaves_the_old_file(d, tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError("No space left on device")

    lm("y ~ x", d).save(path := tmp_path / "m.json")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="space"):
        lm("y ~ z", d).save(path)
    assert load(path).formula == "y ~ x"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("dtype", [str, "category"])
@pytest.mark.parametrize(
    "terms",
    [
        "substr(email, 1, 1)",
        "as.numeric(substr(email, 1, 1))",
        "I(email == 'b0@example.org') + x",
        "as.numeric(email == 'b0@example.org') + x",
        "I(substr(as.factor(email), 1, 1) %in% 'b')",
        "team",
        "factor(team)",
        "relevel(team, 'b') * x",
        "C(team, contr.sum)",
        "interaction(team, h)",
        "interaction(team, h, drop = TRUE)",
        "factor(code)",
        "as.numeric(as.character(salary))",
    ],
)
def test_a_file_keeps_no_label_that_it_does_not_need(terms, dtype, d, tmp_path):
    frame = d.assign(
        email=(d.g + d.index.astype(str) + "@example.org").astype(dtype),
        team=d.g.replace("c", "secret").astype(dtype),
        code=d.w.where(d.g != "c", 987_654),
        salary=(987_000 + d.firm).astype(str).astype(dtype),
    )
    fit = lm(f"y ~ {terms}", frame, subset=d.g != "c")
    fit.save(path := tmp_path / "m.json")
    text = path.read_text().replace("b0@example.org", "")
    assert not re.search(r'@example|secret|987654|"9870', text)
    close(load(path).predict(frame[d.g != "c"]), fit.fitted())


def test_levels_that_are_counted_stay(d, tmp_path):
    fit = lm(
        "y ~ as.numeric(size) + I(size > 'M') + as.numeric(g)", d, subset="size != 'M' & g != 'b'"
    )
    fit.save(path := tmp_path / "m.json")
    close(load(path).predict(d), fit.predict(d))


@pytest.mark.skipif(os.name != "posix", reason="These are POSIX permissions.")
def test_saving_keeps_permissions_and_names_the_path(d, tmp_path):
    (path := tmp_path / "m.json").touch(0o600)
    lm("y ~ x", d).save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(FileNotFoundError, match=r"nowhere/m\.json"):
        lm("y ~ x", d).save(tmp_path / "nowhere" / "m.json")


def test_a_fit_that_could_not_be_loaded_is_not_written(d, tmp_path, monkeypatch):
    fit = lm("y ~ x", d)
    monkeypatch.setattr(type(fit), "state", lambda self: {})
    with pytest.raises(ModelError, match="not saved"):
        fit.save(tmp_path / "m.json")
    assert not list(tmp_path.iterdir())


def test_the_manual_describes_every_key_of_the_format():
    def keys(value, parent=""):
        if isinstance(value, list):
            yield from (key for item in value for key in keys(item))
        elif isinstance(value, dict):
            named_by_user = parent in (
                "inputs",
                "constants",
                "variables",
                "prior",
                "level_shares",
                "combinations",
            )
            yield from () if named_by_user else value
            yield from (
                key
                for name, item in value.items()
                for key in keys(item, "" if named_by_user else name)
            )

    files = [path for path in saved.HERE.glob("v2/*.json") if path.name != "answers.json"]
    used = {key for path in files for key in keys(json.loads(path.read_text("utf-8")))}
    page = (saved.HERE.parents[1] / "docs" / "saved-format.md").read_text("utf-8")
    assert len(files) > 50
    assert used <= set(re.findall(r"`([$\w]+)`", page))


def test_a_fresh_process_opens_every_kind_of_model():
    code = "import statmodels_lite as s; s.load; print(*s.storage.files._MODELS, sep=',')"
    known = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    files = (json.loads(path.read_text("utf-8")) for path in saved.HERE.glob("v2/*.json"))
    assert {own["model"]["fitter"] for own in files if "model" in own} <= set(
        known.stdout.strip().split(",")
    )
