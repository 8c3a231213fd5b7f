"""Pairs of R and Python expressions that must agree. Both see the frames `d` and `new`."""

from typing import NamedTuple


class Case(NamedTuple):
    r: str
    python: str
    labels: str = ""  # "r" and "c" compare the row and column names too
    tolerance: float = 1e-7


def about(r_fit, python_fit, *groups):
    """Cases in which both sides know a fit as `m`."""
    return [
        Case(f"m <- {r_fit}; {r}", f"(lambda m: {python})({python_fit})", *rest)
        for group in groups
        for r, python, *rest in group
    ]


FORMULAS = """
g * h * x; g/h/x; (g + h + z)^2 - g:z; g:h - 1; x:g + h:g; h %in% g + g; 0 + size + flag; size:x
flag:g + z; x + gap - gap; x:z + x:g; g * poly(x, 2); poly(x, 2):poly(z, 2); -1 + x + 1
I(x^2) + I(1/x) + I(k%%3) + I(k%/%2); I(-2^z); I(!flag & x > 3 | z < 0); I(gap > 5 | x > 4)
I(size > "M"); I(g != "A"); I(g %in% c("A", "c")); ifelse(gap > 5, "up", "down"); is.na(gap)
log(x, base = 3) + log2(k) + expm1(z) + tan(z) + sign(z); round(x, 1) + ceiling(z) + trunc(z)
pmin(x, 4, k) + pmax(gap, 5, na.rm = TRUE); plogis(z) + qlogis(x/8) + pnorm(z); I(x * 1e5)
as.numeric(g) + as.integer(x); as.character(k); as.logical(k - 1); toupper(g); substr(h, 1, 1)
factor(k, levels = c(3, 1, 2)); factor(w, labels = c("a", "b", "b", "c")); factor(x > 4)
factor(k * 1e5); factor(w/3); factor(size, ordered = FALSE); factor(size); factor(k, exclude = 2)
ordered(w); ordered(g, levels = c("c", "A", "b")); relevel(g, "c"); relevel(factor(w), ref = 3)
interaction(g, h, sep = "_"); interaction(flag, w); C(g, contr.helmert); C(size, treatment)
C(g, sum) * x; C(g, contr.SAS); C(g, base = 2); C(g, contr.treatment(3, base = 3))
C(g, contr.sum(3)); C(g, c(1, -1, 0)); C(g, contr.treatment); cut(x, 4); cut(z, c(-Inf, 0, 1, Inf), right = FALSE)
cut(x, seq(0, 8, by = 2), labels = FALSE); cut(x, c(0, 3, 8), c("low", "high"))
cut(x * 1000, 3, dig.lab = 2); cut(x, 3, ordered_result = TRUE); cut(x, seq(1, 7, length.out = 4))
cut(x, quantile(x, 0:3/3), include.lowest = TRUE); I(x/max(x)) + I(z - min(z)) + I(k/sum(k))
I(gap - mean(gap, na.rm = TRUE)); I(x/var(x)) + I(z/IQR(z)); scale(x, 2, 3) + scale(z, FALSE)
cbind(x, z); cbind(x, x^2); poly(x, 1); poly(x, z, degree = 3, raw = TRUE); x + offset(z)
""".strip()

LEARNED = """
poly(x, 5); poly(x, z, k, degree = 2); scale(x); bs(x); bs(x, df = 6, degree = 2); ns(x, 1)
bs(x, knots = 3, intercept = TRUE); bs(x, df = 5, Boundary.knots = c(0, 9)); ns(x, df = 5)
ns(x, knots = c(2, 5), Boundary.knots = c(1.5, 6)); ns(x, 3, intercept = TRUE); ns(x, 2):g
bs(pmax(x, 3), df = 7); ns(pmin(x, 5), df = 5); size + factor(w)
""".strip()


def _split(text):
    return [f"y ~ {right.strip()}" for line in text.splitlines() for right in line.split(";")]


REGRESSION = [
    ("coef(summary(m))", "m.summary().coefficients", "rc"),
    ("text(summary(m), '^(Residuals|Weighted|Coeff|No Coeff)')", "m.summary()"),
    ("text(m, '^(Coeff|No coeff)', width = 80)", "m"),
    ("vcov(m)", "vcov(m)", "rc"),
    (
        "c(logLik(m), AIC(m), BIC(m), deviance(m), sigma(m), nobs(m), df.residual(m))",
        "[f(m) for f in (log_lik, aic, bic, deviance, sigma, nobs, df_residual)]",
    ),
    (
        "sapply(c('response', 'pearson', 'working', 'deviance'), residuals, object = m)",
        "np.transpose([m.residuals(t) for t in ('response', 'pearson', 'working', 'deviance')])",
    ),
    (
        "with(predict(m, d[5:9, ], type = 'response', se.fit = TRUE), cbind(fit, se.fit))",
        "m.predict(d[4:9], type='response', se_fit=True)",
    ),
    (
        "cbind(hatvalues(m), rstandard(m), rstudent(m), cooks.distance(m), dffits(m), covratio(m))",
        "np.transpose([f(m) for f in "
        "(hatvalues, rstandard, rstudent, cooks_distance, dffits, covratio)])",
    ),
    ("cbind(dfbeta(m), dfbetas(m))", "pd.concat([dfbeta(m), dfbetas(m)], axis=1)", "c"),
    ("text(anova(m))", "anova(m)"),
]
FULL_RANK = [
    ("text(Anova(m))", "anova(m, type=2)"),
    ("text(drop1(m))", "drop1(m)"),
    ("drop1(m, test = 'F')", "drop1(m, test='F').table", "rc", 1e-6),
    ("drop1(m, test = 'Chisq', k = 3)", "drop1(m, test='Chisq', k=3).table", "rc", 1e-6),
    ("add1(m, ~ . + k + h, test = 'F')", "add1(m, '~ . + k + h', test='F').table", "rc", 1e-6),
    ("text(add1(m, ~ . + k, test = 'Chisq'))", "add1(m, '~ . + k', test='Chisq')"),
    ("text(anova(update(m, ~ . - x), m))", "anova(update(m, '~ . - x'), m)"),
    ("text(linearHypothesis(m, 'x = 0.3'), 'Res.Df')", "linear_hypothesis(m, 'x = 0.3')"),
    ("text(coeftest(m, vcovHC))", "coeftest(m, vcov_hc)"),
    (
        "sapply(paste0('HC', 0:4), function(type) vcovHC(m, type))",
        "np.transpose([vcov_hc(m, f'HC{i}').to_numpy().ravel() for i in range(5)])",
    ),
    ("vcovCL(m, ~ firm + k)", "vcov_cl(m, 'firm + k')", "rc"),
    ("vcovCL(m, ~ firm, 'HC1')", "vcov_cl(m, d.firm, 'HC1')", "rc"),
    ("NeweyWest(m)", "newey_west(m)", "rc", 1e-6),
    ("NeweyWest(m, prewhite = FALSE, adjust = TRUE)", "newey_west(m, None, False, True)", "rc"),
]
WITH_SLOPES = [
    ("residuals(m, 'partial')", "residuals(m, 'partial')", "c"),
    ("vif(m)", "vif(m)", "r"),
    ("predict(m, new, type = 'terms')", "predict(m, new, 'terms')", "c"),
]
UNWEIGHTED_LM = [
    (
        "predict(m, new, interval = 'prediction', level = .9)",
        "predict(m, new, None, 'prediction', .9)",
        "c",
    ),
    ("confint(m, level = .999)", "confint(m, .999)", "rc"),
    ("test(dwtest(m, iterations = 200))", "test(dwtest(m))", "", 1e-5),
    (
        "test(dwtest(m, alternative = 'two', iterations = 200))",
        "test(dwtest(m, 'two.sided'))",
        "",
        1e-5,
    ),
    ("text(bptest(m), 'BP')", "bptest(m)"),
    ("test(bptest(m, studentize = FALSE))", "test(bptest(m, studentize=False))"),
    ("text(ncvTest(m))", "ncv_test(m)"),
    ("text(resettest(m), 'RESET =')", "resettest(m)"),
    ("test(resettest(m, power = 3))", "test(resettest(m, 3))"),
    ("text(outlierTest(m))", "outlier_test(m)"),
    ("influence.measures(m)$infmat", "influence_measures(m).table", "c"),
    ("colSums(influence.measures(m)$is.inf)", "influence_measures(m).is_inf.sum()"),
    (
        "with(summary(m), c(r.squared, adj.r.squared, sigma, fstatistic[1]))",
        "glance(m).iloc[0, :4]",
    ),
    ("cbind(coef(summary(m)), confint(m))", "tidy(m, conf_int=True).iloc[:, 1:]"),
    (
        "cbind(d$y, fitted(m), influence(m)$sigma, cooks.distance(m))",
        "augment(m)[['y', 'fitted', 'sigma', 'cooksd']]",
    ),
]
PROFILE = [("fine_profile(m)", "confint(m)", "rc", 2e-4)]
DISCRIMINANT = [
    ("text(m, 'Prior')[1:9] |> structure(class = 'printout')", "m"),
    ("predict(m, new)$posterior", "predict(m, new).posterior", "c"),
    ("predict(m)$class", "predict(m).class_"),
    ("update(m, CV = TRUE)$posterior", "m.loo().posterior", "c"),
]
LDA = [
    ("abs(m$scaling)", "m.scaling.abs()", "rc"),
    ("m$svd", "m.svd"),
    ("abs(predict(m, new)$x)", "predict(m, new).x.abs()", "c"),
]


def _lm(formula, *groups, **arguments):
    r = "".join(f", {name} = {value}" for name, value in arguments.items())
    return about(f"lm({formula}, d{r})", f"lm({formula!r}, d, **{arguments})", *groups)


def _glm(formula, family, *groups, **arguments):
    r = "".join(f", {name} = {value}" for name, value in arguments.items())
    python = f"glm({formula!r}, d, {family!r}, **{arguments})"
    return about(f"glm({formula}, {family}, d{r})", python, *groups)


def _links(formula, family, *links):
    cases = (_glm(formula, f"{family}('{link}')", REGRESSION[:2], PROFILE) for link in links)
    return [case for group in cases for case in group]


WIDE = "Direction ~ (sin(Lag1) + sin(Lag2) + sin(Lag3) + sin(Lag4) + sin(Lag5) + sin(9 * Volume))^6"

CASES = [
    *(Case(f"design({f})", f"model_matrix({f!r}, d)", "c", 1e-10) for f in _split(FORMULAS)),
    *(
        Case(f"design_of_new({f})", f"model_matrix(lm({f!r}, d), new)", "c")
        for f in _split(LEARNED)
    ),
    *(
        Case(
            f"design(y ~ g * h, contrasts = list(g = {r}))",
            f"model_matrix('y ~ g * h', d, contrasts={{'g': {python}}})",
            "c",
        )
        for r, python in [
            *((repr(f"contr.{name}"),) * 2 for name in ("sum", "helmert", "poly", "SAS")),
            ("cbind(c(1, -1, 0), c(1, 1, -2))", "[[1, 1], [-1, 1], [0, -2]]"),
            ("cbind(one = c(1, -1, 0))", "pd.DataFrame({'one': [1, -1, 0]})"),
        ]
    ),
    *_lm("y ~ x + z + g", REGRESSION, FULL_RANK, WITH_SLOPES, UNWEIGHTED_LM),
    *_lm("log(y) ~ x + g * flag", REGRESSION, FULL_RANK, WITH_SLOPES, weights="w"),
    *_lm("y ~ 0 + x + g", REGRESSION, FULL_RANK),
    *_lm("y ~ x + offset(z) + size", REGRESSION, FULL_RANK, offset="k/10"),
    *_lm("y ~ gap + x", REGRESSION, subset="k > 2"),
    *_lm("y ~ x + I(x - z) + z + g", REGRESSION),
    *_lm("y ~ x + z", REGRESSION[:7], weights="w - 1"),
    *_lm("y ~ x", REGRESSION[:3], subset="firm == 3 & k > 2"),
    *_lm("I(y * 1e7) ~ I(x/1e4) + I(z * 1e9)", REGRESSION),
    *_lm("y ~ 1", REGRESSION),
    *_lm("y ~ 0", REGRESSION[1:3]),
    *_glm("ok ~ x + z + g", "binomial", REGRESSION, FULL_RANK, WITH_SLOPES, PROFILE),
    *_glm("cbind(wins, trials - wins) ~ x + g", "binomial", REGRESSION, FULL_RANK, weights="w"),
    *_glm("wins/trials ~ x + z", "binomial", REGRESSION, PROFILE, weights="trials"),
    *_glm("wins/trials ~ x + z", "quasibinomial", REGRESSION, FULL_RANK, PROFILE, weights="trials"),
    *_glm("count ~ x * g + z - x:g", "poisson", REGRESSION, FULL_RANK, PROFILE, offset="log(w)"),
    *_glm("count ~ 0 + x + z", "quasipoisson", REGRESSION, FULL_RANK, PROFILE),
    *_glm("count ~ x + I(2 * x) + gap", "poisson", REGRESSION),
    *_glm("y ~ x + z", "gaussian", REGRESSION, FULL_RANK, PROFILE, weights="w"),
    *_glm("y ~ x + g", "Gamma", REGRESSION, FULL_RANK, PROFILE, weights="w"),
    *_glm("y ~ x + z", "inverse.gaussian", REGRESSION, PROFILE, weights="w"),
    # 64 columns, so the early iterations are in single precision.
    *about(
        f"glm({WIDE}, binomial, Smarket)",
        f"glm({WIDE!r}, Smarket)",
        REGRESSION[:2],
    ),
    *_links("ok ~ x + z", "binomial", "probit", "cloglog", "cauchit"),
    *_links("cbind(wins, trials) ~ x", "binomial", "log", "identity"),
    *_links("count ~ x + z", "poisson", "sqrt"),
    *_links("y ~ x + z", "gaussian", "log", "inverse"),
    *_links("y ~ x + z", "Gamma", "log", "identity"),
    *_links("y ~ x + z", "inverse.gaussian", "log", "inverse", "identity"),
    Case(
        "coef(summary(glm(count ~ x, poisson('identity'), d, start = c(1, 1))))",
        "glm('count ~ x', d, poisson('identity'), start=[1, 1]).summary().coefficients",
    ),
    Case(
        "firth(ok ~ x + h)[, 1:3]",
        "(lambda m: np.c_[coef(m), confint(m)])(glm('ok ~ x + h', d, method='firth'))",
        tolerance=1e-5,
    ),
    Case(
        "firth(ok ~ x + h)[-1, 4]",
        "drop1(glm('ok ~ x + h', d, method='firth'), test='LRT')['LRT'][1:]",
        "",
        1e-5,
    ),
    Case(
        "text(Anova(lm(y ~ g * h + x, d, contrasts = list(g = contr.sum, h = contr.sum)), type = 3))",
        "anova(lm('y ~ g * h + x', d), type=3)",
    ),
    Case(
        "text(Anova(glm(count ~ g * h, poisson, d, contrasts = list(g = contr.sum, h = contr.sum)), type = 3))",
        "anova(glm('count ~ g * h', d, poisson), type=3)",
    ),
    Case(
        "Anova(glm(count ~ g * x, quasipoisson, d), test = 'F')",
        "anova(glm('count ~ g * x', d, quasipoisson), type=2, test='F').table",
        "rc",
        1e-4,
    ),
    *about(
        "lm(y ~ x + z + g, d)",
        "lm('y ~ x + z + g', d)",
        [
            (
                "text(linearHypothesis(m, c('gb = gc', '2 x - z = 1'), vcov = vcovHC(m)), 'Model 1')",
                "linear_hypothesis(m, ['gb = gc', '2 x - z = 1'], vcov=vcov_hc)",
            ),
            (
                "anova(m, update(m, ~ x), update(m, ~ .^2), test = 'Chisq')",
                "anova(m, update(m, '~ x'), update(m, '~ .^2'), test='Chisq').table",
                "c",
            ),
            (
                "step(m, ~ (x + z + g + k + h)^2, trace = 0)$anova[5:6]",
                "step(m, '~ (x + z + g + k + h)^2').steps.iloc[:, 4:]",
                "c",
            ),
            (
                "coef(step(m, list(lower = ~ z, upper = ~ . + k), k = 9, trace = 0))",
                "coef(step(m, {'lower': '~ z', 'upper': '~ . + k'}, k=9))",
                "r",
            ),
            (
                "predict(update(m, weights = w), new, interval = 'prediction', weights = new$w)",
                "predict(update(m, weights='w'), new, interval='prediction', weights='w')",
            ),
            (
                "{set.seed(3); boot::cv.glm(d, glm(formula(m), data = d), K = 7)$delta}",
                "cross_validate(m, 7, seed=3).delta",
            ),
            (
                "boot::cv.glm(d, glm(formula(m), data = d, weights = w))$delta",
                "cross_validate(update(m, weights='w'), 'loo').delta",
            ),
            (
                "boot::cv.glm(d, glm(y ~ ns(x, 3), data = d))$delta",
                "cross_validate(update(m, '~ ns(x, 3)'), 'loo').delta",
            ),
        ],
    ),
    Case(
        "coef(step(glm(ok ~ (x + z + g)^2, binomial, d), trace = 0))",
        "coef(step(glm('ok ~ (x + z + g)^2', d)))",
        "r",
    ),
    Case(
        "{set.seed(1); boot::cv.glm(d, glm(ok ~ x + z, binomial, d), function(y, p) mean(abs(y - p) > .5), 5)$delta}",
        "cross_validate(glm('ok ~ x + z', d), 5, 1, lambda y, p: np.mean(abs(y - p) > .5)).delta",
    ),
    *about(
        "lm(mpg ~ horsepower + weight, Auto)",
        "lm('mpg ~ horsepower + weight', Auto)",
        REGRESSION[:2],
        [("test(dwtest(m))", "test(dwtest(m))")],
    ),
    *about(
        "glm(default ~ balance + student, binomial, Default)",
        "glm('default ~ balance + student', Default)",
        REGRESSION[:3],
        PROFILE,
    ),
    *about("lda(g ~ x + y + h, d)", "lda('g ~ x + y + h', d)", DISCRIMINANT, LDA),
    *about(
        "lda(g ~ x + y, d, prior = c(.2, .3, .5), method = 'mle')",
        "lda('g ~ x + y', d, prior=[.2, .3, .5], method='mle')",
        DISCRIMINANT,
        LDA,
    ),
    *about("lda(w ~ poly(x, 2), d)", "lda('w ~ poly(x, 2)', d)", DISCRIMINANT[1:], LDA),
    *about("qda(g ~ x + y + h, d)", "qda('g ~ x + y + h', d)", DISCRIMINANT),
    *about(
        "qda(g ~ x + y, d, prior = c(.2, .3, .5), method = 'mle')",
        "qda('g ~ x + y', d, prior=[.2, .3, .5], method='mle')",
        DISCRIMINANT,
    ),
    Case(
        "text(lda(default ~ balance + student, Default), 'Prior')",
        "lda('default ~ balance + student', Default)",
    ),
    *about(
        "multinom(g ~ x + y + h, d, weights = w, reltol = 1e-15, maxit = 1e4, trace = FALSE, Hess = TRUE)",
        "multinom('g ~ x + y + h', d, weights='w')",
        [
            ("coef(m)", "coef(m)", "rc", 1e-4),
            ("vcov(m)", "vcov(m)", "rc", 1e-4),
            ("c(deviance(m), AIC(m))", "[deviance(m), aic(m)]"),
            ("predict(m, new, 'probs')", "predict(m, new, type='probs')", "c", 1e-4),
            ("confint(m)[, , 2]", "confint(m).loc['c']", "rc", 1e-4),
            (
                "anova(update(m, ~ x), m)[2, 5:6]",
                "anova(update(m, '~ x'), m).iloc[1:, -3:-1]",
                "",
                1e-5,
            ),
            ("Anova(m)", "anova(m, type=2).table", "rc", 1e-4),
        ],
    ),
    *about(
        "naiveBayes(g ~ x + y + size + flag, d, laplace = 1)",
        "naive_bayes('g ~ x + y + size + flag', d, laplace=1)",
        [
            ("predict(m, new, 'raw')", "predict(m, new, type='raw')", "c"),
            ("m$tables$y", "m.tables['y']", "r"),
            ("m$tables$size", "m.tables['size']", "rc"),
        ],
    ),
    Case("contrasts(d$size)", "contrasts(d['size'])", "c"),
    Case("AIC(lm(y ~ x, d), lm(y ~ g, d))", "aic(lm('y ~ x', d), lm('y ~ g', d))", "c"),
    Case(
        "{set.seed(4); boot::boot(d, function(d, i) c(mean(d$x[i]), sd(d$y[i])), 20)$t}",
        "boot(d, lambda d, i: [d.x.iloc[i].mean(), d.y.iloc[i].std()], 20, seed=4).t",
    ),
    Case(
        "FNN::knn.reg(d[c('x', 'y')], new[c('x', 'y')], d$z, 4)$pred",
        "knn('z ~ x + y', d, 4).predict(new)",
    ),
    Case(
        "class::knn.cv(scale(d[c('x', 'y')]), d$ok, 5)",
        "cross_validate(knn('ok ~ x + y', d, 5, scale=True), 'loo').predictions",
    ),
    *about(
        "pROC::roc(d$ok, round(d$x), direction = '<', quiet = TRUE)",
        "roc(d.ok, d.x.round())",
        [
            ("as.numeric(pROC::ci.auc(m, conf.level = .9))[c(2, 1, 3)]", "[m.auc, *m.auc_ci(.9)]"),
            ("with(m, cbind(thresholds, sensitivities, specificities))", "m.curve.iloc[:, :3]"),
        ],
    ),
    Case(
        "{set.seed(-5); c(sample(70000)[c(1, 9, 7e4)], sample(4, 3), sample(2e7, 3), sample(1e5, 3, TRUE), rnorm(2, 1, 3), runif(1))}",
        "(lambda r: [*r.sample(70000)[[0, 8, -1]] + 1, *r.sample(4, 3) + 1, *r.sample(2e7, 3) + 1, "
        "*r.sample(10**5, 3, True) + 1, *r.rnorm(2, 1, 3), *r.runif(1)])(RRandom(-5))",
        tolerance=1e-11,
    ),
    Case(
        """levels(factor(c("b", "B", "a b", "ab", "_x", "10", "9", "\\u00e9", "f", "E", "<5", ">5", "a-b", "(z)", "A")))""",
        """lda("c ~ x", {"c": ["b", "B", "a b", "ab", "_x", "10", "9", "é", "f", "E", "<5", ">5", "a-b", "(z)", "A"] * 2, "x": d.x[:30]}).classes""",
    ),
]
