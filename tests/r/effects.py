"""Marginal means and effects, and the checks of a fit."""

from .cases import Case, about

LM = "lm(y ~ g * h + x + flag, d)", 'lm("y ~ g * h + x + flag", d)'
# marginaleffects 0.32 is wrong for a glm with poly(), so R gets the same model in plain powers.
LOGIT = (
    "glm(ok ~ g + (x + I(x^2)) * h + log(k), binomial, d, control = tight)",
    'glm("ok ~ g + poly(x, 2) * h + log(k)", d, epsilon=1e-13)',
)
NB = (
    "glm.nb(I(count * k) ~ g * x + h + offset(log(w)), d, control = tight)",
    'glm_nb("I(count * k) ~ g * x + h + offset(log(w))", d)',
)
POLR = "exact_polr(size ~ g + x * h, d)", 'polr("size ~ g + x * h", d)'
MULTINOM = (
    "multinom(g ~ x * h + z, d, reltol = 1e-16, maxit = 1e4, trace = FALSE)",
    'multinom("g ~ x * h + z", d)',
)
EMPTY = (
    "lm(y ~ g * size + z, d, subset = g != 'A' | size != 'S')",
    """lm("y ~ g * size + z", d, subset="g != 'A' | size != 'S'")""",
)


def both(r, python, columns=5, tolerance=1e-5):
    """The printout, and all digits of the last columns."""
    return [
        (f"text({r})", python),
        (f"last({r}, {columns})", f"{python}.table.iloc[:, -{columns}:]", "c", tolerance),
    ]


def means(specs, r="", python=None, **keywords):
    python = r if python is None else python
    return both(f"emmeans(m, {specs}{r})", f"emmeans(m, {specs!r}{python})", **keywords)


def of_means(specs, *calls, more="", **keywords):
    """Calls on `e`, as pairs of R and Python."""
    r, python = f"emmeans(m, {specs}{more})", f"emmeans(m, {specs!r}{more})"
    return [
        case
        for a, b in calls
        for case in both(a.replace("(e", f"({r}"), b.replace("e.", f"{python}.", 1), **keywords)
    ]


def effects(function, r="", python=None, labels=("term", "contrast"), tolerance=2e-4):
    # R differences twice, which at its default steps leaves three digits.
    steps = ", numderiv = 'richardson'" + ", eps = 1e-3" * (function == "avg_slopes")
    r, python = (
        f"as.data.frame({function}(m{r}{steps}))",
        f"{function}(m{r if python is None else python})",
    )
    numbers = (
        f"{r}[c('estimate', 'std.error', 'conf.low')]",
        f"{python}[['estimate', 'std_error', 'conf_low']]",
        "",
        tolerance,
    )
    return [numbers, *((f"as.character({r}${name})", f"{python}[{name!r}]") for name in labels)]


PAIRS, RESPONSE = ("pairs(e)", "e.pairs()"), ", type='response'"
METHODS = [
    "eff",
    "del.eff",
    "revpairwise",
    "trt.vs.ctrl",
    "trt.vs.ctrlk",
    "poly",
    "helmert",
    "identity",
]
ADJUSTMENTS = ["tukey", "sidak", "scheffe", "bonferroni", "holm", "fdr", "dunnettx", "none"]
TRANSFORMED = ["log(y)", "sqrt(y)", "log(y + 1)", "log10(y)", "log2(y)", "log1p(y)", "scale(y)"]

CASES = [
    *about(
        *LM,
        means("~ g | h"),
        means("~ g * h"),
        means("~ 1"),
        means("~ flag + g | h"),
        means("~ g | x", ", at = list(x = c(2, 4.5), h = 'lo')", ", at={'x': [2, 4.5], 'h': 'lo'}"),
        means("~ g | h", ", vcov. = vcovHC", ", vcov=vcov_hc"),
        means("~ flag", ", level = 0.9, df = 12"),
        *(
            means("~ flag", f", weights='{kind}'")
            for kind in ("proportional", "outer", "cells", "flat")
        ),
        [("text(emmeans(m, pairwise ~ g | h))", "emmeans(m, 'pairwise ~ g | h')")],
        of_means(
            "~ g | h",
            PAIRS,
            ("confint(pairs(e))", "e.pairs().confint()"),
            ("test(e, null = 4, side = '>')", "e.test(4, side='>')"),
            (
                "summary(pairs(e), by = NULL, adjust = 'holm')",
                "e.pairs().summary(by=None, adjust='holm')",
            ),
            ("confint(e, adjust = 'tukey')", "e.confint(adjust='tukey')"),
            ("pairs(e, reverse = TRUE)", "e.pairs(reverse=True)"),
            ("contrast(e, 'trt.vs.ctrl', ref = 'b')", "e.contrast('trt.vs.ctrl', ref='b')"),
            (
                "contrast(e, list(u = c(1, -0.5, -0.5), v = c(0, 1, 0)))",
                "e.contrast({'u': [1, -0.5, -0.5], 'v': {'b': 1}})",
            ),
        ),
        of_means(
            "~ g * h",
            PAIRS,
            ("pairs(e, simple = 'h')", "e.pairs(simple='h')"),
            ("contrast(e, interaction = 'pairwise')", "e.contrast(interaction='pairwise')"),
            (
                "contrast(e, interaction = c('poly', 'trt.vs.ctrl'))",
                "e.contrast(interaction=['poly', 'trt.vs.ctrl'])",
            ),
            *((f"contrast(e, '{k}')", f"e.contrast('{k}')") for k in METHODS),
        ),
        of_means(
            "~ g * h",
            *(
                (
                    f"summary(pairs(e), TRUE, adjust = '{k}')",
                    f"e.pairs().summary(True, adjust='{k}')",
                )
                for k in ADJUSTMENTS
            ),
            tolerance=1e-4,
        ),
        [
            (
                "exact_mvt(pairs(emmeans(m, ~ g * h))) + 1",
                "emmeans(m, '~ g * h').pairs(adjust='mvt')['p.value'] + 1",
                "",
                5e-4,
            ),
            (
                "exact_mvt(contrast(emmeans(m, ~ g * h), 'consec')) + 1",
                "emmeans(m, '~ g * h').contrast('consec')['p.value'] + 1",
                "",
                5e-4,
            ),
            (
                "exact_mvt(contrast(emmeans(m, ~ g * h), 'mean_chg')) + 1",
                "emmeans(m, '~ g * h').contrast('mean_chg')['p.value'] + 1",
                "",
                5e-4,
            ),
            (
                "gsub(' ', '', multcomp::cld(emmeans(m, ~ g * h))$.group)",
                "cld(emmeans(m, '~ g * h'))['.group']",
            ),
            (
                "gsub(' ', '', multcomp::cld(emmeans(m, ~ g | h), Letters = letters, alpha = 0.5, reversed = TRUE)$.group)",
                "cld(emmeans(m, '~ g | h'), letters='abc', alpha=0.5, reversed=True)['.group']",
            ),
            ("text(deltaMethod(m, 'exp(x)/gc', rhs = 1))", "delta_method(m, 'exp(x)/gc', rhs=1)"),
            (
                "deltaMethod(m, 'Intercept^x * pnorm(gb) - sqrt(gc)', vcovHC)",
                "delta_method(m, 'Intercept^x * pnorm(gb) - sqrt(gc)', vcov_hc).table",
                "c",
            ),
            ("text(bgtest(m, 3), 'LM')", "bgtest(m, 3)"),
            ("test(bgtest(m, 2, type = 'F'))", "test(bgtest(m, 2, type='F'))"),
            ("powerTransform(m)$lambda", "[boxcox(m).lambda_]", "", 1e-4),
            ("boxcox(m, -2:3, plotit = FALSE)$y", "boxcox(m, range(-2, 4)).y"),
            (
                "with(boxcox(m, seq(-2, 3, 1e-4), plotit = FALSE), range(x[y > max(y) - qchisq(0.95, 1)/2])) + 2",
                "np.add(boxcox(m).conf_int, 2)",
                "",
                1e-4,
            ),
            ("simulate(m, 3, 5)", "simulate(m, 3, 5)", "rc"),
        ],
    ),
    *about(
        *EMPTY, means("~ size"), means("~ size", ", weights='cells'"), of_means("~ size | g", PAIRS)
    ),
    *about(
        "lm(y ~ h/factor(firm), d)",
        'lm("y ~ h/factor(firm)", d)',
        means("~ h"),
        [("last(emmeans(m, ~ firm), 5)", "emmeans(m, '~ firm').table.iloc[:, -5:]")],
    ),
    *about(
        "lm(y ~ top + factor(firm), transform(d, top = factor(firm > 4)))",
        'lm("y ~ top + factor(firm)", d.assign(top=d.firm > 4))',
        means("~ top"),
        means("~ top", ", weights='proportional'"),
    ),
    *about(
        "lm(y ~ factor(w) + g + log(x), d, weights = k)",
        'lm("y ~ factor(w) + g + log(x)", d, weights="k")',
        means("~ w", ", weights='proportional'"),
        of_means("~ w", PAIRS),
        effects("avg_slopes"),
        effects("avg_predictions", ", wts = TRUE", ", wts=True", ()),
    ),
    *(
        case
        for y in TRANSFORMED
        for case in about(
            f"lm({y} ~ g + x, d)",
            f'lm("{y} ~ g + x", d)',
            means("~ g", RESPONSE),
            of_means("~ g", PAIRS, more=RESPONSE),
        )
    ),
    *(
        case
        for r, python in [
            ("Gamma", "gamma"),
            ("quasipoisson",) * 2,
            ("poisson('sqrt')",) * 2,
            ("inverse.gaussian", "inverse_gaussian"),
        ]
        for case in about(
            f"glm(k ~ g + x, {r}, d)",
            f'glm("k ~ g + x", d, {python})',
            means("~ g", RESPONSE),
            effects("avg_slopes", labels=()),
        )
    ),
    *about(
        "glm(count ~ g + x, poisson, d, offset = log(w))",
        'glm("count ~ g + x", d, poisson, offset="log(w)")',
        means("~ g", RESPONSE),
        means("~ g", ", offset=0"),
        [
            ("text(AER::dispersiontest(m), 'z =')", "dispersiontest(m)"),
            ("test(AER::dispersiontest(m, 2, 'less'))", "test(dispersiontest(m, 2, 'less'))"),
            ("c(logLik(m), logLik(update(m, ~ 1)))", "pseudo_r2(m)[:2]"),
            ("{set.seed(3); statmod::qresiduals(m)}", "residuals(m, 'quantile', seed=3)"),
        ],
    ),
    *about(
        "glm(w ~ g + x, poisson, d)",
        'glm("w ~ g + x", d, poisson)',
        [("simulate(m, 2, 1)", "simulate(m, 2, 1)")],
    ),
    *about(
        "glm(y ~ g + x, Gamma, d)",
        'glm("y ~ g + x", d, gamma)',
        [("statmod::qresiduals(m)", "residuals(m, 'quantile')", "", 1e-5)],
    ),
    *about(
        "glm(cbind(wins, trials - wins) ~ x, binomial, d)",
        'glm("cbind(wins, trials - wins) ~ x", d, binomial)',
        effects("avg_slopes"),
        [
            ("simulate(m, 1, 2)[[1]]", "simulate(m, 1, 2)"),
            ("{set.seed(3); statmod::qresiduals(m)}", "residuals(m, 'quantile', seed=3)"),
        ],
    ),
    *about(
        *LOGIT,
        means("~ g"),
        means("~ g", RESPONSE),
        of_means("~ g", PAIRS),
        of_means(
            "~ g",
            ("summary(pairs(e), TRUE)", "e.pairs().summary(True)"),
            ("pairs(regrid(e))", "e.regrid().pairs()"),
            more=RESPONSE,
        ),
        [
            (
                "last(emmeans(m, ~ g, regrid = 'response'), 5)",
                "emmeans(m, '~ g', mode='response').table.iloc[:, -5:]",
                "",
                1e-5,
            ),
            (
                "last(emtrends(m, ~ h, 'x', delta.var = 1e-7), 5)",
                "emtrends(m, '~ h', 'x').table.iloc[:, -5:]",
                "c",
                1e-5,
            ),
            ("text(emtrends(m, ~ g, 'log(k)'))", "emtrends(m, '~ g', 'log(k)')"),
            ("pscl::pR2(m)", "pseudo_r2(m)", "r"),
            ("simulate(m, 2, 7)$sim_2", "simulate(m, 2, 7).sim_2"),
            (
                "hosmer_lemeshow(m$y, fitted(m), 8)",
                "test(hoslem_test(m, g=8))",
            ),
        ],
        effects("avg_slopes"),
        effects("avg_comparisons"),
        effects("avg_slopes", ", by='flag', vcov='HC1'"),
        effects("avg_slopes", ", type='link'"),
        effects("avg_slopes", ", newdata = d[1:9, ], wts = 'w'", ", d[:9], wts='w'"),
        effects("avg_slopes", ", vcov = ~ firm", ", vcov='~ firm'"),
        *(effects("avg_slopes", f", variables='x', slope='{k}'") for k in ("eyex", "eydx", "dyex")),
        *(
            effects("avg_comparisons", f", variables='g', comparison='{k}'")
            for k in ("ratio", "lnratio", "lnor")
        ),
        *(
            effects(
                "avg_comparisons",
                f", variables = list(x = '{a}', g = '{b}')",
                f", variables={{'x': '{a}', 'g': '{b}'}}",
            )
            for a, b in [
                ("sd", "pairwise"),
                ("iqr", "sequential"),
                ("minmax", "reference"),
                ("2sd", "reference"),
            ]
        ),
        effects(
            "avg_comparisons",
            ", variables = list(x = c(2, 5), k = 3, g = c('c', 'b'))",
            ", variables={'x': [2, 5], 'k': 3, 'g': ['c', 'b']}",
        ),
        effects("avg_predictions", ", by = c('size', 'h')", ", by=['size', 'h']", ("size", "h")),
        effects("avg_predictions", ", variables = c('g', 'x')", ", variables=['g', 'x']", ("g",)),
    ),
    *about(
        *NB,
        [
            (
                "last(emmeans(m, ~ g | h, type = 'response'), 5)",
                "emmeans(m, '~ g | h', type='response').table.iloc[:, -5:]",
                "",
                1e-5,
            ),
            (
                "last(pairs(emtrends(m, ~ g, 'x')), 5)",
                "emtrends(m, '~ g', 'x').pairs().table.iloc[:, -5:]",
                "c",
                1e-5,
            ),
        ],
        effects("avg_slopes"),
        effects("avg_predictions", ", by='g'", labels=("g",)),
    ),
    *about(
        "glm.nb(count ~ g, d, control = tight)",
        'glm_nb("count ~ g", d)',
        means("~ g", RESPONSE),
        [("pscl::pR2(m)", "pseudo_r2(m)", "r", 1e-6)],
    ),
    *about(
        *POLR,
        *(
            means(specs, f", mode='{mode}'", tolerance=2e-3)
            for specs, mode in [
                ("~ g", "latent"),
                ("~ size | g", "prob"),
                ("~ cut | g", "cum.prob"),
                ("~ cut | g", "exc.prob"),
                ("~ g | cut", "linear.predictor"),
                ("~ g", "mean.class"),
            ]
        ),
        effects("avg_slopes", labels=("term", "group", "contrast"), tolerance=2e-3),
        effects("avg_predictions", ", by='h'", labels=("group", "h"), tolerance=2e-3),
        [("pscl::pR2(m)", "pseudo_r2(m)", "r", 1e-5)],
    ),
    *about(
        *MULTINOM,
        means("~ g | h", tolerance=1e-4),
        of_means("~ h | g", PAIRS, tolerance=1e-4),
        [
            (
                "last(emmeans(m, ~ g | h, mode = 'latent'), 5)",
                "emmeans(m, '~ g | h', mode='latent').table.iloc[:, -5:]",
                "c",
                1e-4,
            )
        ],
        effects(
            "avg_slopes", ", by='h'", labels=("term", "group", "contrast", "h"), tolerance=1e-3
        ),
        [("pscl::pR2(m)", "pseudo_r2(m)", "r", 1e-5)],
    ),
    Case(
        "{set.seed(2); with(boot::boot.ci(boot::boot(d, function(d, i) c(1, sd(d$count[i])), 500), 0.9, c('norm', 'basic', 'perc', 'bca'), 2), rbind(normal[2:3], basic[4:5], percent[4:5], bca[4:5]))}",
        "boot_ci(boot(d, lambda d, i: [1, d['count'].iloc[i].std()], 500, 2), 0.9, index=1).table",
    ),
]
CASES += [
    *about(
        "lm(log(y) ~ g * log(x) + I(log(x)^2), d)",
        'lm("log(y) ~ g * log(x) + I(log(x)^2)", d)',
        [
            (
                "last(emtrends(m, ~ g, 'log(x)', delta.var = 1e-7), 5)",
                "emtrends(m, '~ g', 'log(x)').table.iloc[:, -5:]",
                "c",
                1e-5,
            ),
            (
                "last(emmeans(m, ~ g, regrid = 'response'), 5)",
                "emmeans(m, '~ g', mode='response').table.iloc[:, -5:]",
                "c",
                1e-6,
            ),
        ],
    ),
    *about(
        *LM,
        effects(
            "avg_predictions",
            ", variables = c('g', 'h'), by = c('flag', 'h')",
            ", variables=['g', 'h'], by=['flag', 'h']",
            ("h",),
        ),
        effects("avg_predictions", ", variables='g', by='h'", labels=("h",)),
        effects("avg_slopes", ", newdata='mean', variables='g', by='h'", labels=("contrast", "h")),
    ),
    Case(
        "boxcox(lm(y ~ 0 + x, d), -1:1 + 0.5, plotit = FALSE)$y",
        "boxcox(lm('I(100 * y) ~ 0 + x', d), [-0.5, 0.5, 1.5]).y",
    ),
]

WIDE = (
    "lm(cbind(x, y, k, w, count, wins) ~ g * h, d, contrasts = list(g = contr.sum, h = contr.sum))",
    'lm("cbind(x, y, k, w, count, wins) ~ g * h", d)',
)
WITHIN = (
    "idata = data.frame(a = gl(2, 3), b = gl(3, 1, 6)), idesign = ~ a * b",
    "idata={'a': list('111222'), 'b': list('uvwuvw')}, idesign='~ a * b'",
)


def repeated(kind):
    r, python = (f"Anova(m, type={kind}, {within})" for within in WITHIN)
    return [
        (f"text({r})", python),
        (f"text(summary({r}, multivariate = FALSE))", f"summary({python}, multivariate=False)"),
        *(
            (f"summary({r})${theirs}", f"summary({python})[{ours!r}].table", "rc", 1e-8)
            for theirs, ours in [
                ("univariate.tests", "univariate"),
                ("sphericity.tests", "sphericity"),
                ("pval.adjustments", "corrections"),
            ]
        ),
    ]


def joint(r="", python=None):
    r, python = f"joint_tests(m{r})", f"joint_tests(m{r if python is None else python})"
    return [(f"text({r})", python), (f"{r}$p.value", f"{python}['p.value']", "", 1e-6)]


def marginal(r, python=None):
    r, python = f"Anova(m, {r})", f"Anova(m, {python or r})"
    return [(f"text({r})", python), (r, f"{python}.table", "rc", 1e-6)]


CASES += [
    *about(*WIDE, repeated(2), repeated(3)),
    *about(
        *LM,
        joint(),
        joint(", by='h'"),
        joint(", weights='proportional'"),
        joint(", vcov. = vcovHC", ", vcov=vcov_hc"),
        marginal("white.adjust = TRUE", "white_adjust=True"),
        marginal("white.adjust = 'hc1'", "white_adjust='hc1'"),
        [
            (
                "text(test(emmeans(m, ~ g | h), 4, joint = TRUE))",
                "emmeans(m, '~ g | h').test(4, joint=True)",
            ),
            (
                "test(pairs(emmeans(m, ~ g | h)), joint = TRUE)$p.value",
                "emmeans(m, '~ g | h').pairs().test(joint=True)['p.value']",
            ),
            (
                "text(emmeans(m, trt.vs.ctrl ~ g | h, ref = 'c'))",
                "emmeans(m, 'trt.vs.ctrl ~ g | h', ref='c')",
            ),
            (
                "text(emtrends(m, pairwise ~ 1 + g, 'x')$emtrends)",
                "emtrends(m, 'pairwise ~ g', 'x').emtrends",
            ),
        ],
        of_means(
            "~ g | h",
            ("pairs(e, exclude = 'b')", "e.pairs(exclude='b')"),
            ("contrast(e, 'eff', exclude = 'A')", "e.contrast('eff', exclude=['A'])"),
            ("contrast(e, 'poly', max.degree = 1)", "e.contrast('poly', max_degree=1)"),
        ),
    ),
    *about(
        "lm(y ~ log(x) * g + poly(z, 2), d)",
        "lm('y ~ log(x) * g + poly(z, 2)', d)",
        joint(),
        joint(", by='x', at=list(x=c(2,5))", ", by='x', at={'x': [2, 5]}"),
    ),
    *about("lm(y ~ h / g, d)", "lm('y ~ h / g', d)", joint()),
    *about(
        "glm(count ~ g * x + h, poisson, d, offset = log(w), control = tight, contrasts = list(g = contr.sum, h = contr.sum))",
        "glm('count ~ g * x + h', d, poisson, offset='log(w)', epsilon=1e-13)",
        joint()[1:],  # R prints a chi-squared that is made from its rounded F.
        marginal("test = 'Wald'"),
        marginal("test = 'Wald', type = 3"),
        marginal("test = 'Wald', vcov. = vcovHC(m)", "vcov=vcov_hc"),
        marginal("test = 'F'"),
    ),
    Case("text(oneway.test(y ~ size, d))", "oneway_test('y ~ size', d)"),
    Case(
        "text(oneway.test(gap ~ g, d, var.equal = TRUE))",
        "oneway_test('gap ~ g', d, var_equal=True)",
    ),
]
