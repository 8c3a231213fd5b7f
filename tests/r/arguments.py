"""Dates, edges of the formula functions, and R's further arguments. `dated` has the times."""

from .cases import Case, _glm, _split, about

DATES = """
day; time; span; I(end - day); as.numeric(end - day); I(later - time); I(time - min(time))
I(day - as.Date("2024-01-01") > 30); I(day > as.Date("2024-01-15") + 7); I(end - day > 4)
I(time > "2024-02-01 06:00"); I(day - mean(day))
difftime(later, time, units = "mins"); as.numeric(later - time, units = "days")
I(abs(time - later) > span/50); I(pmax(day, as.Date("2024-02-01")) - day); I(time + span - later)
cut(day, as.Date(c("2024-01-01", "2024-02-01", "2024-03-01")))
cut(day, as.Date(c("2024-01-01", "2024-02-01", "2024-03-01")), right = TRUE)
cut(day, seq(as.Date("2024-01-01"), as.Date("2024-04-01"), by = 30)); poly(as.numeric(day), 2)
ns(as.numeric(day), knots = as.numeric(as.Date("2024-02-01"))); factor(pmin(day, as.Date("2024-01-03")))
""".strip()

EDGES = """
cut(k, c(0, 3, 9, Inf), right = FALSE); cut(k, c(0, 3, Inf)); cut(z, c(-Inf, 0, Inf), include.lowest = TRUE)
bs(w, knots = 4, degree = 1); bs(k, knots = c(4, 9, 9), degree = 2); bs(w, knots = 1, degree = 1)
bs(w, knots = 5, degree = 1); ns(k, knots = 1); I(k %in% w); I(g %in% substr(h, 3, 3) | x > 4)
as.numeric(interaction(size, w, flag, drop = TRUE)); interaction(firm, k > 8, drop = TRUE)
seq(length(y)) + rep(c(1, 5, 2), each = 30)
""".strip()

LM = "lm(y ~ x + z + g, d)", "lm('y ~ x + z + g', d)"
STUDENTIZED = [("likelihood_residuals(m)", "rstudent(m, type='deviance')")]
CLUSTERED = [
    *(
        (f"vcovCL(m, ~ firm, '{kind}')", f"vcov_cl(m, 'firm', '{kind}')", "rc", 1e-6)
        for kind in ("HC2", "HC3")
    ),
    ("vcovCL(m, ~ firm + k, 'HC3')", "vcov_cl(m, 'firm + k', 'HC3')", "rc", 1e-6),
    ("vcovCL(m, interaction(d$firm, d$h, drop = TRUE))", "vcov_cl(m, 'firm:h')", "rc"),
    ("vcovCL(m, data.frame(interaction(d$w, d$h), d$k))", "vcov_cl(m, '~ w:h + k')", "rc"),
    *(
        (f"vcovCL(m, ~ {f})", f"vcov_cl(m, '~ {f}')", "rc")
        for f in ("firm * k", "firm/k", "(firm + k)", "(firm + k)^2")
    ),
]
ROBUST = [
    ("confint(coeftest(m, vcovHC), level = .9)", "confint(m, level=.9, vcov=vcov_hc)", "rc"),
    (
        "cbind(coeftest(m, vcovHC)[, ], confint(coeftest(m, vcovHC), level = .8))",
        "tidy(m, True, .8, vcov=vcov_hc).iloc[:, 1:]",
    ),
    ("coeftest(m, vcovHC, type = 'HC1')[, ]", "coeftest(m, vcov_hc, type='HC1').table", "rc"),
    ("coeftest(m, df = 11)[, ]", "coeftest(m, df=11).table", "rc"),
    ("coeftest(m, df = 0)[, ]", "coeftest(m, df=0).table", "rc"),
    ("text(waldtest(m))", "waldtest(m)"),
    (
        "text(waldtest(m, . ~ . - x, vcov = vcovHC, test = 'Chisq'))",
        "waldtest(m, '. ~ . - x', vcov=vcov_hc, test='Chi')",
    ),
    (
        "text(waldtest(update(m, ~ 1), update(m, ~ x), m))",
        "waldtest(update(m, '~ 1'), update(m, '~ x'), m)",
    ),
    (
        "linearHypothesis(m, rbind(diag(length(coef(m)))[2, ]), rhs = .3)",
        "linear_hypothesis(m, 'x', rhs=.3).table",
        "c",
    ),
]
RATIOS = [
    ("text(lrtest(m))", "lrtest(m)"),
    ("text(lrtest(m, 'x'))", "lrtest(m, 'x')"),
    ("text(lrtest(update(m, ~ x), m))", "lrtest(update(m, '~ x'), m)"),
    (
        "with(list(k = attr(logLik(m), 'df')), AIC(m) + 2 * k * (k + 1)/(nobs(m) - k - 1))",
        "[aicc(m)]",
    ),
]
RAO = [
    ("anova(m, test = 'Rao')", "anova(m, test='Rao').table", "rc", 1e-5),
    ("drop1(m, test = 'Rao')", "drop1(m, test='Rao').table", "rc", 1e-5),
    ("add1(m, ~ . + k + h, test = 'Rao')", "add1(m, '~ . + k + h', test='Rao').table", "rc", 1e-5),
    (
        "anova(update(m, ~ x), m, test = 'Rao')",
        "anova(update(m, '~ x'), m, test='Rao').table",
        "c",
        1e-5,
    ),
]
WALD = [
    ("confint.default(m, level = .9)", "confint(m, level=.9, method='wald')", "rc"),
    ("confint.default(m, 2:3)", "confint(m, [1, 2], method='wald')", "rc"),
    ("coef(summary(m, dispersion = 3))", "summary(m, dispersion=3).coefficients", "rc"),
]

CASES = [
    *(
        Case(f"model.matrix(lm({f}, dated))", f"model_matrix({f!r}, dated)", "c", 1e-10)
        for f in _split(DATES)
    ),
    *(Case(f"design({f})", f"model_matrix({f!r}, d)", "c", 1e-10) for f in _split(EDGES)),
    *(
        Case(
            f"model.matrix(lm({f}, dated[order(dated$time), ]))",
            f"model_matrix({f!r}, dated.sort_values('time'))",
            "c",
        )
        for f in ("y ~ cut(day, 3)", "y ~ cut(time, 4)")
    ),
    Case(
        "design(y ~ cut(x, c(0, 3, 5, 8)))",
        "model_matrix('y ~ b', d.assign(b=pd.cut(d.x, [0, 3, 5, 8])))",
    ),
    *about(
        *LM,
        CLUSTERED,
        ROBUST,
        RATIOS,
        [
            ("test(bptest(m, ~ x * k + I(x^2), data = d))", "test(bptest(m, '~ x * k + I(x^2)'))"),
            ("test(bptest(m, ~ h, FALSE, d))", "test(bptest(m, '~ h', False))"),
            ("text(ncvTest(m, ~ x + h))", "ncv_test(m, '~ x + h')"),
            (
                "test(dwtest(m, alternative = 'less', iterations = 200))",
                "test(dwtest(m, alternative='l'))",
                "",
                1e-5,
            ),
            ("confint(m, 'z', .8)", "confint(m, 'z', .8)", "rc"),
            (
                "predict(m, new, interval = 'conf', level = .5)",
                "predict(m, new, interval='conf', level=.5)",
                "c",
            ),
            (
                "linearHypothesis(m, rbind(c(0, 1, 0, 0, 0), c(0, 0, 0, 1, -1)), c(.5, -1), 'Chisq')",
                "linear_hypothesis(m, pd.DataFrame({'gc': [0, -1], 'x': [1, 0], 'gb': [0, 1]}), [.5, -1], test='Chisq').table",
                "c",
            ),
        ],
    ),
    *_glm(
        "count ~ x + z + g",
        "poisson",
        STUDENTIZED,
        CLUSTERED,
        ROBUST,
        RATIOS,
        WALD,
        offset="log(w)",
    ),
    *_glm("count ~ x + z + g", "poisson", RAO),
    # R's add1 takes the offset from the working residuals again, and so gives scores of 0.
    *_glm("count ~ x + z + g", "poisson", RAO[:2], RAO[3:], offset="log(w)"),
    *_glm("ok ~ x + z", "binomial", STUDENTIZED, CLUSTERED[:2], RATIOS, RAO, WALD),
    *_glm("cbind(wins, trials - wins) ~ x + g", "quasibinomial", STUDENTIZED, RAO, ROBUST),
    *_glm("y ~ x + z", "Gamma", STUDENTIZED, RAO, WALD, weights="w"),
    *(
        Case(
            f"step(glm({f}, Gamma('log'), d[{rows} + 1, ]), trace = 0)$anova[5:6]",
            f"step(glm({f!r}, d.iloc[{rows.replace(':', ':1+')}], gamma('log'))).steps.iloc[:, 4:]",
            "c",
        )
        for f, rows in [
            ("y ~ x + z + k + w + firm + h", "0:24"),
            ("y ~ x + z + k + w + firm + h", "40:59"),
        ]
    ),
    Case(
        "firth(ok ~ x + h)[, 4]",
        "glm('ok ~ x + h', d, method='firth').summary().coefficients['z value'] ** 2",
        tolerance=1e-5,
    ),
    Case(
        "predict(naiveBayes(g ~ x + s, transform(d, s = flag * (g != 'b'))), transform(d, s = flag * 1), 'raw')",
        "naive_bayes('g ~ x + s', d.assign(s=d.flag * (d.g != 'b') * 1)).predict_proba(d.assign(s=d.flag * 1))",
        "c",
    ),
    Case(
        "class::knn(d[c('x', 'y')], d[c('x', 'y')] + .001, d$flag * 1, 5)",
        "knn('f ~ x + y', d.assign(f=d.flag * 1), 5).predict(d[['x', 'y']] + .001)",
    ),
    *about(
        "pROC::roc(d$ok, -round(d$x), quiet = TRUE)",
        "roc(d.ok, -d.x.round(), direction='auto')",
        [
            ("with(m, cbind(thresholds, sensitivities, specificities))", "m.curve.iloc[:, :3]"),
            ("pROC::coords(m, 'best')", "m.coords('best')", "c"),
            (
                "pROC::coords(m, 'best', best.method = 'closest.topleft')",
                "m.coords('best', best_method='closest')",
                "c",
            ),
            ("pROC::coords(m, c(-4, -2.2))", "m.coords([-4, -2.2])", "c"),
        ],
    ),
    Case(
        "pROC::roc(d$ok, d$x, levels = c('yes', 'no'), direction = '>')$auc",
        "[roc(d.ok, d.x, positive='no', direction='>').auc]",
    ),
    Case(
        "pROC::roc(d$ok, d$size, direction = '<', quiet = TRUE)$auc",
        "[roc(d.ok, d['size'], direction='<').auc]",
    ),
    Case(
        "{set.seed(4); boot::boot(d, function(d, i) cor(d[i, c('x', 'y')], d[i, c('z', 'k', 'w')]), 9)$t}",
        "boot(d, lambda d, i: d.iloc[i][list('xyzkw')].corr().iloc[:2, 2:], 9, seed=4).t",
    ),
]
