# What the cases of mixed.py use. The optimisers are run to convergence.
suppressMessages(for (p in c("lme4", "lmerTest", "emmeans")) library(p, character.only = TRUE))
emm_options(lmer.df = "satterthwaite")
effect <- with(d, sin(2 * firm) + cos(3 * firm) * (x - 4) / 3 + sin(5 * k) / 2)
grouped <- transform(d, y = y + 1.5 * effect, count = floor((count + 0.5) * exp(effect / 2)),
                     wins = pmin(pmax(floor(wins + 2 * effect + 0.5), 0), trials),
                     ok = effect + z + 2 * sin(100 * x) > 0)
fine <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-11))
finer <- glmerControl("bobyqa", optCtrl = list(rhoend = 1e-10, maxfun = 1e6), tolPwrss = 1e-13)
variances <- function(m) as.data.frame(VarCorr(m))$sdcor
