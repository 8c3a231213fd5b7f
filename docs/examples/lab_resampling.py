"""Which polynomial in horsepower predicts mileage best? R's seeds give R's figures."""

import pandas as pd

from statmodels_lite import RRandom, boot, cross_validate, datasets, lm

auto = datasets.load("Auto")
fits = {degree: lm(f"mpg ~ poly(horsepower, {degree})", auto) for degree in range(1, 6)}

train = RRandom(1).sample(392, 196)  # set.seed(1); sample(392, 196)
held_out = auto.drop(auto.index[train])  # Auto[-train, ]

stream = RRandom(17)
errors = {
    degree: {
        "validation": ((held_out.mpg - fit.update(subset=train).predict(held_out)) ** 2).mean(),
        "leave one out": cross_validate(fit, k="loo").error,  # cv.glm(Auto, fit)$delta[1]
        "10-fold": cross_validate(fit, k=10, seed=stream).error,
    }
    for degree, fit in fits.items()
}
print(pd.DataFrame(errors).T.round(2))

# The bootstrap gives a larger error for the slope than the formula, which trusts the line.
print(boot(auto, lambda data, rows: lm("mpg ~ horsepower", data, subset=rows).coef(), 1000, seed=1))
