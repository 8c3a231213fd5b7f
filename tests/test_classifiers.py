"""The contract that all classifiers keep, and each one's own rules."""

import numpy as np
import pandas as pd
import pytest

import statmodels_lite as sl
from statmodels_lite import DataError, glm, knn, lda, lm, qda

from .conftest import close

FITTERS = [glm, sl.multinom, lda, qda, sl.naive_bayes, lambda *a, **k: knn(*a, k=7, **k)]


@pytest.mark.parametrize("fitter", FITTERS)
def test_the_contract(fitter, d):
    fit, new = fitter("ok ~ x + z + h", d[:60]), d[60:].assign(x=d.x.where(d.index != 61))
    p, known = fit.predict_proba(new), new.dropna(subset="x")
    assert (p.columns.tolist(), p.index.tolist()) == (["no", "yes"], new.index.tolist())
    assert p.loc[61].isna().all()
    assert pd.isna(fit.classify(new)[61])
    close(p.drop(61).sum(axis=1), np.ones(29))
    for threshold in (0.2, 0.6):
        predicted = fit.classify(known, threshold)
        assert (predicted == "yes").tolist() == (p["yes"].drop(61) > threshold).tolist()
        table = fit.confusion_matrix(new, threshold).table
        close(table, pd.crosstab(predicted, known.ok, dropna=False))
        close(table, sl.confusion_matrix(predicted, known.ok).table)
    yes, no = (p["yes"][known.index[known.ok == label]].to_numpy() for label in ("yes", "no"))
    close(fit.roc(new).auc, np.mean((yes[:, None] > no) + (yes[:, None] == no) / 2))
    result = fit.cross_validate(5, seed=1)
    held = result.folds == 2
    refitted = fitter("ok ~ x + z + h", d[:60][~held])
    assert result.predictions[held].tolist() == refitted.classify(d[:60][held]).tolist()
    close(result.error, np.mean(result.predictions != d.ok[:60]))
    close(sl.compare({"m": fit}, k=5, seed=1)["error"], [result.error])
    close(
        sl.compare({"m": fit}, new).iloc[0, [0, 3]],
        [fit.confusion_matrix(new).error_rate, fit.roc(new).auc],
    )
    far = fit.predict_proba(
        {"x": [1e8, -1e150 if fit.fitter == "knn" else -1e200], "z": 0, "h": "hi"}
    )
    close(far.sum(axis=1), [1, 1])


def test_classes_keep_the_responses_type(d):
    for response in ("w", "flag", "g"):
        assert set(lda(f"{response} ~ x + y", d).classify().cat.categories) == set(d[response])


def test_the_rates_of_a_confusion_matrix():
    result = sl.confusion_matrix([*"nnnnnnn", *"yyy"], [*"nnnnyyy", *"nyy"])
    rates = [
        getattr(result, name)
        for name in ["accuracy", "sensitivity", "specificity", "ppv", "npv", "fpr"]
    ]
    close(rates, [6 / 10, 2 / 5, 4 / 5, 2 / 3, 4 / 7, 1 / 5])
    close(sl.confusion_matrix(list("abcc"), list("abbc")).sensitivity, [1, 0.5, 1])
    with pytest.raises(DataError, match="share no label"):
        sl.confusion_matrix([0, 1], ["no", "yes"])


def test_grouped_binomial_rows_count_as_their_cases(d):
    grouped = glm("cbind(wins, trials - wins) ~ x", d)
    cases = d.loc[d.index.repeat(d.trials)]
    single = glm(
        "won ~ x", cases.assign(won=cases.groupby(level=0).cumcount() < cases.wins), "binomial"
    )
    close(grouped.confusion_matrix().table, single.confusion_matrix().table)
    close(grouped.roc().auc_ci(), single.roc().auc_ci())


def test_the_textbooks_figures():
    default = sl.datasets.load("Default")
    fit = lda("default ~ balance + student", default)
    counts = fit.confusion_matrix()
    assert counts.table.to_numpy().tolist() == [[9644, 252], [23, 81]]
    assert fit.confusion_matrix(threshold=0.2).table.to_numpy().tolist() == [
        [9432, 138],
        [235, 195],
    ]
    assert (round(counts.sensitivity, 3), round(counts.specificity, 3)) == (0.243, 0.998)
    assert round(fit.roc().auc, 2) == 0.95
    table = glm("default ~ balance", default).summary().coefficients.round(4)
    assert table.iloc[:, :2].to_numpy().tolist() == [[-10.6513, 0.3612], [0.0055, 0.0002]]
    student = glm("default ~ student", default)
    assert student.coef().round(4).tolist() == [-3.5041, 0.4049]
    assert student.predict({"student": ["Yes", "No"]}, "response").round(4).tolist() == [
        0.0431,
        0.0292,
    ]
    full = glm("default ~ balance + I(income/1000) + student", default)
    assert full.coef().round(4).tolist() == [-10.8690, 0.0057, 0.0030, -0.6468]


@pytest.mark.parametrize("prior", [None, [0.5, 0.3, 0.2]])
def test_discriminant_errors_match_the_spread_over_simulations(prior, rng):
    centres, mixing = np.array([[1, 2], [2, 2], [1, 4]]), np.array([[1, 0.5], [0, 2]])
    estimates, errors = [], []
    for _ in range(500):
        codes = rng.choice(3, 400, p=[0.5, 0.3, 0.2])
        x, z = (centres[codes] + rng.normal(size=(400, 2)) @ mixing).T
        linear, quadratic = (
            f("c ~ x + z", {"c": codes, "x": x, "z": z}, prior=prior) for f in (lda, qda)
        )
        table = linear.summary().coefficients.to_numpy()
        estimates.append(
            np.concatenate([table[:, 0], *(np.ravel(m.means) for m in (linear, quadratic))])
        )
        errors.append(
            np.concatenate(
                [table[:, 1], *(np.ravel(m.summary().std_errors) for m in (linear, quadratic))]
            )
        )
    # The spread of 500 draws is itself uncertain by 3%.
    close(np.mean(errors, axis=0) / np.std(estimates, axis=0), np.ones(18), 0.11)


def test_discriminant_diagnostics_equal_those_of_linear_models(d):
    linear, quadratic = (f("g ~ x + z + y", d).summary() for f in (lda, qda))
    close(linear.hatvalues, lm("k ~ g + x + z + y", d).hatvalues())
    close(linear.rstudent["x"], lm("x ~ g", d).rstudent())
    within = d[["x", "z", "y"]] - d.groupby("g")[["x", "z", "y"]].transform("mean")
    close(linear.vif, np.diag(np.linalg.inv(within.corr())))
    members = d[d.g == "b"]
    close(quadratic.hatvalues[members.index], lm("k ~ x + z + y", members).hatvalues())
    close(quadratic.rstudent["z"][members.index], lm("z ~ 1", members).rstudent())
    close(quadratic.vif["b"], lm("k ~ x + z + y", members).vif())
    close(quadratic.fit.covariance.loc["b"], members[["x", "z", "y"]].cov())
    assert (linear.fit.predict().x[d.g == "A"].mean() < 0).all()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda d: qda("g ~ x + z", d[(d.g != "c") | (d.g.eq("c").cumsum() < 3)]),
            '"c" has 2 rows',
        ),
        (lambda d: lda("g ~ x + leak", d.assign(leak=0.1 * (d.g == "c"))), "leak is constant"),
        (lambda d: lda("g ~ x + z + I(x + z)", d), "depends linearly on x, z"),
        (lambda d: qda("g ~ x + z", d.assign(z=d.z.where(d.g != "b", 0.7))), '"b", z is constant'),
        (
            lambda d: sl.naive_bayes("g ~ z", d.assign(z=d.z.where(d.g != "b", 0.7))),
            '"b", z is constant',
        ),
        (lambda d: sl.naive_bayes("g ~ x * z", d), "x:z"),
        (lambda d: lda("g ~ x", d, prior=[0.5, 0.5]), '"A", "b", "c"'),
        (lambda d: lda("g ~ x", d, prior=[0.5, 0.6, -0.1]), "prior"),
        (lambda d: lda("g ~ 1", d), "no predictors"),
        (lambda d: lda("y ~ x", d), "classes"),
        (lambda d: sl.multinom("y ~ x", d), "classes"),
        (lambda d: lda("g ~ x", d).classify(threshold=0.5), "two classes"),
        (lambda d: knn("g ~ x", d, 91), "only 90 rows"),
        (lambda d: knn("g ~ x", d, 2.5), "whole"),
        (lambda d: glm("count ~ x", d, "poisson").classify(), "predicts numbers"),
        (lambda d: sl.vif(knn("g ~ x", d)), "not defined"),
        (lambda d: sl.compare({"a": lm("y ~ x", d), "b": lm("y ~ gap", d)}), "90 and 87"),
        (lambda d: lm("y ~ x", d).cross_validate(1), "folds"),
    ],
)
def test_bad_input_is_refused(call, words, d):
    with pytest.raises(sl.ModelError, match=words):
        call(d)


@pytest.mark.parametrize(
    ("rows", "dimensions", "spread"), [(300, 2, 3), (300, 3, 1000), (900, 12, 2), (900, 30, 1000)]
)
@pytest.mark.parametrize("k", [1, 6])
def test_knn_equals_the_definition_ties_and_all(rows, dimensions, spread, k, rng):
    x = rng.integers(spread, size=(rows, dimensions))
    frame = pd.DataFrame(x / 10).add_prefix("v")
    y, codes = rng.normal(size=rows), rng.integers(3, size=rows)
    distances = np.sqrt(((x[:, None] - x) ** 2).sum(axis=2))
    np.fill_diagonal(distances, np.inf)
    near = distances <= np.sort(distances, axis=1)[:, k - 1 : k]
    means = knn("y ~ .", frame.assign(y=y), k).cross_validate("loo").predictions
    close(means, near @ y / near.sum(axis=1))
    classes = (
        knn("c ~ .", frame.assign(c=pd.Categorical(codes)), k).cross_validate("loo").predictions
    )
    expected = [
        min(
            range(3),
            key=lambda c: (-np.sum(n & (codes == c)), gaps[n & (codes == c)].sum().round(8)),
        )
        for n, gaps in zip(near, distances)
    ]
    assert classes.cat.codes.tolist() == expected


@pytest.mark.parametrize("response", ["y", "g"])
def test_k_is_chosen_by_leaving_one_out(response, d):
    ks = [1, 2, 5, 9, 20]
    errors = [knn(f"{response} ~ k + w", d, k).cross_validate("loo").error for k in ks]
    fit = knn(f"{response} ~ k + w", d, ks)
    close(fit.cv_errors, errors)
    assert fit.k == ks[np.argmin(errors)]
