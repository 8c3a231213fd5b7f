"""What is timed: for each piece of work, our call and those of the peers."""

import re
import subprocess
import sys
from typing import NamedTuple

import numpy as np

from . import peers


class Code(NamedTuple):
    """R code for a peer, or Python for this package. Both see the frame as `d`."""

    timed: str
    setup: str = ""


class Work(NamedTuple):
    name: str
    frame: str
    ours: object
    peers: dict
    goal: float = 2


def plus(count):
    return " + ".join(f"x{j + 1}" for j in range(count))


RESPONSES = {"gaussian": "y", "binomial": "b", "poisson": "count"}
TITLES = {"gaussian": "lm", "binomial": "logistic", "poisson": "Poisson"}


def regression(formula, family, names, term="x1"):
    """Our entry, and those of some R peers: from the frame to one estimate and its error."""
    is_linear, pick = family == "gaussian", f"['{term}', 1:2]"
    own = f"lm({formula!r}, d)" if is_linear else f"glm({formula!r}, d, {family!r})"
    given = "d" if is_linear else f"data = d, family = {family}()"
    # fixest is fastest when it absorbs the factors.
    absorbed = formula.replace(
        " + f1 + f2 + f3 + f1:x2", " + i(f1, x2, ref = 'level0000') | f1 + f2 + f3"
    )
    absorbed = absorbed.replace(" + f1 + f2", " | f1 + f2") if "|" not in absorbed else absorbed
    response = f"as.numeric(d${formula.split()[0]}) - is.factor(d${formula.split()[0]})"
    if formula.split()[0] in ("US", "default"):
        absorbed = absorbed.replace(" ~", " == 'Yes' ~")
    in_r = {
        "R": f"coef(summary({'lm' if is_linear else 'glm'}({formula}, {given}))){pick}",
        "speedglm": f"summary(speedglm::speed{'lm' if is_linear else 'glm'}({formula}, {given}))"
        f"$coefficients{pick}",
        "fixest": f"fixest::coeftable(fixest::fe{'ols' if is_linear else 'glm'}({absorbed}, "
        f"{given}, vcov = 'iid', ssc = fixest::ssc(K.adj = {str(is_linear).upper()}), "
        f"nthreads = 2, notes = FALSE)){pick}",
        "fastglm": f"coef(summary(fastglm::fastglm(model.matrix({formula}, d), "
        f"{response}, {family}(), method = 2))){pick}",
    }
    ours = Code(f"{own}.summary().coefficients", f"answer = lambda t: t.loc[{term!r}][:2]")
    return ours, {name: Code(in_r[name]) for name in names}


def goal_for(title):
    return 4 if "10,000" in title else 2


def small():
    all_r = ["R", "speedglm", "fixest", "fastglm"]
    for title, frame, formula, family, term in [
        (
            "lm, 400 rows",
            "Carseats",
            "Sales ~ CompPrice + Income + Advertising + Price + ShelveLoc + Age + US",
            "gaussian",
            "Price",
        ),
        ("lm, 600 rows", "600 rows", "y ~ x1 + x2 + f1 + f2", "gaussian", "x1"),
        (
            "lm, 10,000 rows",
            "Default",
            "balance ~ income + student + default",
            "gaussian",
            "income",
        ),
        (
            "logistic, 400 rows",
            "Carseats",
            "US ~ Sales + Advertising + Price + ShelveLoc",
            "binomial",
            "Price",
        ),
        (
            "logistic, 10,000 rows",
            "Default",
            "default ~ balance + income + student",
            "binomial",
            "balance",
        ),
    ]:
        yield Work(title, frame, *regression(formula, family, all_r, term), goal_for(title))
    for title, frame, formula in [
        ("lda, 400 rows", "Carseats", "ShelveLoc ~ Sales + Price + Income + US"),
        ("lda, 10,000 rows", "Default", "default ~ balance + income + student"),
    ]:
        ours = Code(f"lda({formula!r}, d).svd")
        yield Work(title, frame, ours, {"MASS": Code(f"lda({formula}, d)$svd")}, goal_for(title))


def large():
    for family, response in RESPONSES.items():
        formula = f"{response} ~ {plus(20)}"
        ours, others = regression(formula, family, ["R", "speedglm", "fixest", "fastglm"])
        others["statsmodels"] = peers.statsmodels(formula, family)
        others["rustystats"] = peers.rustystats(response, family)
        others["glum"] = peers.glum(response, family)
        yield Work(
            f"{TITLES[family]}, 1M × 20", "1M x 20", ours, others, 8 if response == "y" else 4
        )
    for frame, how in (("factors", "category"), ("text", "text")):
        for family, response in RESPONSES.items():
            formula = f"{response} ~ {plus(10)} + f1 + f2 + f3 + f1:x2"
            ours, others = regression(formula, family, ["fixest"])
            others["glum"] = peers.glum(response, family, formula)
            yield Work(f"{TITLES[family]}, 1M rows, 3 factors as {how}", frame, ours, others, 5)
    for family, response in list(RESPONSES.items())[:2]:
        ours, others = regression(f"{response} ~ {plus(5)} + f1 + f2", family, ["fixest"])
        others["glum"] = peers.glum(response, family)
        yield Work(f"{TITLES[family]}, 500k rows, 1,000 levels", "1,000 levels", ours, others, 4)
    for family, frame in [
        ("gaussian", "50k x 300"),
        ("binomial", "50k x 300"),
        ("binomial", "60k x 240"),
        ("binomial", "700k x 26"),
    ]:
        response, width = RESPONSES[family], int(frame.split()[-1])
        ours, others = regression(f"{response} ~ {plus(width)}", family, ["speedglm", "fastglm"])
        others |= {
            "glum": peers.glum(response, family),
            "rustystats": peers.rustystats(response, family),
        }
        model = "Ridge" if response == "y" else "LogisticRegression"
        options = (
            {"alpha": 0, "solver": "cholesky"} if response == "y" else {"C": np.inf, "tol": 1e-6}
        )
        others["scikit-learn, no errors"] = peers.sklearn(
            "linear_model",
            model,
            response,
            lambda m, _: m.coef_.ravel()[:1],
            test=slice(1),
            **options,
        )
        yield Work(f"{TITLES[family]}, {frame.replace('x', '×')}", frame, ours, others, 4)


def likelihoods():
    counts, classes = (f"{response} ~ {plus(12)}" for response in ("visits", "grade"))
    peers_of_counts = {
        "MASS": f"coef(summary(glm.nb({counts}, d)))",
        "fixest": f"fixest::coeftable(fixest::fenegbin({counts}, d, vcov = 'iid', nthreads = 2))",
    }
    peers_of_classes = {
        "MASS": f"coef(summary(polr({classes}, d, Hess = TRUE)))",
        "ordinal": f"coef(summary(ordinal::clm({classes}, data = d)))",
    }
    for name, formula, others in [
        ("glm_nb", counts, peers_of_counts),
        ("polr", classes, peers_of_classes),
    ]:
        ours = Code(f"{name}({formula!r}, d).summary().coefficients.loc['x1'][:2]")
        in_r = {peer: Code(f"unlist({code}['x1', 1:2])") for peer, code in others.items()}
        yield Work(f"{name}, 200k × 12", "200k x 12", ours, in_r, 4)


def classifiers():
    def first_probabilities(model, new):
        return model.predict_proba(new)[0]

    for name, module, model, settings in [
        ("lda", "discriminant_analysis", "LinearDiscriminantAnalysis", ["lsqr", "eigen"]),
        ("qda", "discriminant_analysis", "QuadraticDiscriminantAnalysis", ["svd", "eigen"]),
        ("naive_bayes", "naive_bayes", "GaussianNB", [None]),
        ("multinom", "linear_model", "LogisticRegression", ["lbfgs", "newton-cholesky"]),
    ]:
        exact = {"C": np.inf, "tol": 1e-6} if name == "multinom" else {}
        others = {
            f"scikit-learn {solver or ''}".strip(): peers.sklearn(
                module,
                model,
                "c",
                first_probabilities,
                **exact,
                **({"solver": solver} if solver else {}),
            )
            for solver in settings
        }
        for frame in ("1M x 20", "60k x 240")[: 1 + name.endswith("da")]:
            ours = Code(f"{name}('c ~ {plus(int(frame.split()[-1]))}', d).predict_proba(d).iloc[0]")
            yield Work(
                f"{name}, fit and predict, {frame.replace('x', '×')}", frame, ours, others, 4
            )
    for dimensions, rows in ((4, 200_000), (50, 50_000)):
        ours = Code(
            f"[knn('y ~ {plus(dimensions)}', d[:{rows}], 5).predict(d[{rows}:]).std(ddof=0)]"
        )
        other = peers.sklearn(
            "neighbors",
            "KNeighborsRegressor",
            "y",
            lambda m, new: [m.predict(new).std()],
            slice(rows),
            slice(rows, None),
            n_jobs=-1,
        )
        yield Work(
            f"knn, {dimensions} dimensions",
            f"{dimensions} dimensions",
            ours,
            {"scikit-learn": other},
        )
    ours = Code(f"[knn('y ~ {plus(4)}', d[:50_000], 'cv').cv_errors.min()]")
    yield Work(
        "knn, choosing k",
        "4 dimensions",
        ours,
        {"scikit-learn": peers.sklearn_choice_of_k(50_000, 50)},
    )


def inference():
    tall, logistic = f"y ~ {plus(20)}", "default ~ balance + income + student"
    fits = {
        "1M x 20": (f"m = lm({tall!r}, d)", f"m <- lm({tall}, d)"),
        "100k x 20": (f"m = lm({tall!r}, d)", f"m <- lm({tall}, d)"),
        "15,000 x 8": ("", ""),
        "Default": (f"m = glm({logistic!r}, d)", f"m <- glm({logistic}, binomial, d)"),
        "10,000 rows": (f"m = lm('y ~ {plus(3)}', d)", f"m <- lm(y ~ {plus(3)}, d)"),
        "Boston": ("m = lm('medv ~ .', d)", "m <- lm(medv ~ ., d)"),
    }
    for name, frame, ours, theirs in [
        (
            "lm and rstudent, 1M × 20",
            "1M x 20",
            f"rstudent(lm({tall!r}, d))[:1]",
            f"rstudent(lm({tall}, d))[1]",
        ),
        (
            "lm and rstudent, 15,000 × 8",
            "15,000 x 8",
            f"rstudent(lm('y ~ {plus(8)}', d)).array[:1]",
            f"rstudent(lm(y ~ {plus(8)}, d))[1]",
        ),
        ("rstudent, 1M × 20", "1M x 20", "rstudent(m)[:1]", "rstudent(m)[1]"),
        ("rstudent, 10,000 rows", "10,000 rows", "rstudent(m).array[:1]", "rstudent(m)[1]"),
        ("dfbetas, 100k × 20", "100k x 20", "dfbetas(m).iloc[0]", "dfbetas(m)[1, ]"),
        ("vif, 506 rows", "Boston", "vif(m)", "vif(m)"),
        ("vif, 1M × 20", "1M x 20", "vif(m)", "vif(m)"),
        ("anova, 506 rows", "Boston", "anova(m).table.to_numpy()[:, 1]", "anova(m)[, 2]"),
        ("anova, 1M × 20", "1M x 20", "anova(m).table.to_numpy()[:, 1]", "anova(m)[, 2]"),
        ("anova, logistic, 10,000 rows", "Default", "anova(m)['Resid. Dev']", "anova(m)[, 4]"),
        ("drop1, 100k × 20", "100k x 20", "drop1(m)['RSS']", "drop1(m)$RSS"),
        ("step, 506 rows", "Boston", "coef(step(m))", "coef(step(m, trace = 0))"),
        ("step, logistic, 10,000 rows", "Default", "coef(step(m))", "coef(step(m, trace = 0))"),
        (
            "profile intervals, 10,000 rows",
            "Default",
            "confint(m).iloc[1]",
            "suppressMessages(confint(m))[2, ]",
        ),
        ("vcov_hc, 100k × 20", "100k x 20", "np.diag(vcov_hc(m))", "diag(vcovHC(m))"),
        ("vcov_cl, 100k × 20", "100k x 20", "np.diag(vcov_cl(m, 'f1'))", "diag(vcovCL(m, d$f1))"),
        ("newey_west, 100k × 20", "100k x 20", "np.diag(newey_west(m))", "diag(NeweyWest(m))"),
        (
            "roc, 10,000 rows",
            "Default",
            "[roc(d.default, d.balance).auc]",
            "pROC::roc(d$default, d$balance, quiet = TRUE)$auc",
        ),
        (
            "roc, 1M rows",
            "1M x 20",
            "[roc(d.b, d.x1).auc]",
            "pROC::roc(d$b, d$x1, quiet = TRUE)$auc",
        ),
        (
            "cross_validate, logistic, 10,000 rows",
            "Default",
            "cross_validate(m, 10, seed=1).delta",
            "{set.seed(1); boot::cv.glm(d, m, K = 10)$delta}",
        ),
    ]:
        goal = 5 if name.startswith("lm and") else 2
        yield Work(
            name, frame, Code(ours, fits[frame][0]), {"R": Code(theirs, fits[frame][1])}, goal
        )
    for name, frame, formula, rows in [
        ("predict, 1 row", "Carseats", "Sales ~ Price + Income + ShelveLoc + US", 1),
        ("predict, 1M × 20", "1M x 20", tall, 1_000_000),
    ]:
        ours = Code("m.predict(new).array[:1]", f"m = lm({formula!r}, d); new = d[:{rows}]")
        in_r = Code("predict(m, new)[1]", f"m <- lm({formula}, d); new <- d[1:{rows}, ]")
        yield Work(
            name,
            frame,
            ours,
            {"R": in_r, "statsmodels": peers.statsmodels_prediction(formula, rows)},
        )


def classical():
    for frame in ("100 rows", "1M rows"):
        for r in [
            "t.test(y ~ f1, d)",
            "t.test(d$y, d$x1)",
            "wilcox.test(y ~ f1, d)",
            "kruskal.test(y ~ f2, d)",
            "bartlett.test(y ~ f2, d)",
            "var.test(y ~ f1, d)",
            "cor.test(d$y, d$x1)",
            "cor.test(d$y, d$x1, method='spearman')",
            "chisq.test(d$f1, d$f2)",
            "fisher.test(d$f1, d$b)",
            *["shapiro.test(d$y)"] * (frame == "100 rows"),
        ]:
            ours = re.sub(r"\((y ~ f\d)", r"('\1'", r.replace(".test", "_test")).replace("$", ".")
            name = f"`{ours}`, {frame}"
            yield Work(name, frame, Code(f"[{ours}.p_value]"), {"R": Code(f"{r}$p.value")}, 1)
        for name, ours, r in [
            (
                "aov",
                "aov('y ~ f1 * f2', d).summary()['Sum Sq']",
                "summary(aov(y ~ f1 * f2, d))[[1]][, 2]",
            ),
            (
                "aov and tukey_hsd",
                "tukey_hsd(aov('y ~ f2', d))['f2'].upr",
                "TukeyHSD(aov(y ~ f2, d))$f2[, 3]",
            ),
            ("levene_test", "[levene_test('y ~ f2', d).iloc[0, 1]]", "leveneTest(y ~ f2, d)[1, 2]"),
            (
                "pairwise_t_test",
                "[pairwise_t_test(d.y, d.f2).p_value.iat[0, 0]]",
                "pairwise.t.test(d$y, d$f2)$p.value[1]",
            ),
        ]:
            yield Work(f"{name}, {frame}", frame, Code(ours), {"R": Code(r)}, 1)


def effects():
    formula = "y ~ f1 * f2 + x1"
    yield Work(
        "emmeans and pairs, 600 rows, 24 cells",
        "600 rows",
        Code("sorted(emmeans(m, '~ f1 * f2').pairs().table.SE)", f"m = lm({formula!r}, d)"),
        {
            "emmeans": Code(
                "sort(summary(pairs(emmeans::emmeans(m, ~ f1 * f2)))$SE)", f"m <- lm({formula}, d)"
            ),
            "pymmeans": peers.pymmeans(formula, ["f1", "f2"]),
        },
        4,
    )
    formula = f"b ~ {plus(7)} + f1 + f2"
    yield Work(
        "avg_slopes, logistic, 100k × 9",
        "100k x 9",
        Code("avg_slopes(m).std_error", f"m = glm({formula!r}, d, binomial)"),
        {
            "marginaleffects (R)": Code(
                "marginaleffects::avg_slopes(m)$std.error", f"m <- glm({formula}, binomial, d)"
            ),
            "marginaleffects (Python)": peers.marginaleffects(formula),
        },
        50,
    )


def shrinkage():
    """All sides start from a matrix. A path's answer is what its tenth point explains."""
    ours = "x = np.asfortranarray(d.filter(regex='^x')); y = d.{}.to_numpy()"
    theirs = "x <- as.matrix(d[grep('^x', names(d))]); y <- d${}"
    for title, frame, family, is_tuned, goal in [
        ("lasso with 10-fold CV", "200k x 60", "gaussian", True, 15),
        ("lasso with 10-fold CV", "300 x 18", "gaussian", True, 2),
        ("lasso path", "200k x 60", "gaussian", False, 2),
        ("logistic path", "100k x 40", "binomial", False, 2),
        ("lasso path", "250 x 4,000", "gaussian", False, 1),
    ]:
        response, cv = RESPONSES[family], "cv_" * is_tuned
        r = f"glmnet::{cv.replace('_', '.')}glmnet(x, y, family = '{family}')"
        r += "$glmnet.fit" * is_tuned
        others = {"glmnet": Code(f"{r}$dev.ratio[10]", theirs.format(response))}
        if family == "gaussian":
            others["scikit-learn"] = peers.sklearn_lasso(is_tuned)
        if not is_tuned:
            others["adelie"] = peers.adelie(response, family)
        own = Code(f"{cv}glmnet(x, y, family='{family}').dev_ratio[9:10]", ours.format(response))
        yield Work(f"{title}, {frame.replace('x', '×')}", frame, own, others, goal)
    yield Work(
        "all subsets of 32 columns",
        "1,000 x 32",
        Code("regsubsets(x, y, nvmax=32).summary().rss", ours.format("y")),
        {"leaps": Code("summary(leaps::regsubsets(x, y, nvmax = 32))$rss", theirs.format("y"))},
    )
    r = "pls::RMSEP(pcr(y ~ x, scale = TRUE, validation = 'CV'), 'CV')$val[1, 1, ]"
    yield Work(
        "PCR with CV, 50k × 40",
        "50k x 40",
        Code("pcr(x, y, scale=True, validation='CV').rmsep.CV.iloc[[0, 40]]", ours.format("y")),
        {"pls": Code(f"{r}[c(1, 41)]", "suppressMessages(library(pls)); " + theirs.format("y"))},
        30,
    )


def mixed():
    """From the frame to an estimate and its error."""
    for title, frame, formula in [
        ("lmer, 240 rows, slopes", "240 rows", f"y ~ {plus(3)} + (x1 | f1)"),
        ("lmer, 240 rows, slopes, singular", "singular", f"y ~ {plus(3)} + (x1 | f1)"),
        ("lmer, 300k rows, slopes in 8,000 groups", "8,000 groups", f"y ~ {plus(3)} + (x1 | f1)"),
        ("lmer, 80k rows, 3,000 × 900 crossed", "crossed", f"y ~ {plus(3)} + (1 | f1) + (1 | f2)"),
        ("glmer, 400 rows", "400 rows", f"b ~ {plus(3)} + (1 | f1)"),
        ("glmer, 40k rows, 1,500 groups", "1,500 groups", f"b ~ {plus(3)} + (1 | f1)"),
    ]:
        fitter, is_binomial = title.partition(",")[0], formula[0] == "b"
        rest = ", d" + ", binomial" * is_binomial
        others = {
            "lme4": Code(f"coef(summary(lme4::{fitter}({formula}{rest})))['x1', 1]"),
            "mixedlm": peers.mixedlm(formula, is_binomial),
            "lme-python": peers.lme_python(formula, is_binomial),
        }
        if "slopes" in title:
            others["mixedlm-rs"] = peers.mixedlm_rs(f"y ~ {plus(3)}", "~ x1")
        own = f"(m := {fitter}({formula!r}{rest})).fixef().x1, m.vcov().x1.x1 ** 0.5"
        yield Work(title, frame, Code(f"({own})"), others)


def cold_start():
    def program(imports, fit):
        path = "statmodels_lite/datasets/Default.csv.gz"
        code = f"import pandas as pd; {imports}; d = pd.read_csv({path!r}); print({fit}.summary())"

        def run():
            output = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
            return [float(b"-4.846" in output.stdout)]

        return lambda d: run

    ours = program("from statmodels_lite import glm", "glm('default ~ balance + student', d)")
    theirs = program(
        "from statsmodels.formula.api import logit",
        "logit('y ~ balance + student', d.assign(y=1 * (d.default == 'Yes'))).fit()",
    )
    yield Work("cold start to a printed summary", "Default", ours, {"statsmodels": theirs})


WORKS = [
    *small(),
    *large(),
    *likelihoods(),
    *classifiers(),
    *inference(),
    *classical(),
    *effects(),
    *shrinkage(),
    *mixed(),
    *cold_start(),
]
