"""Linear regression on Boston and Carseats. Comments give the R call where it looks different."""

from statmodels_lite import anova, contrasts, datasets, lm, update, vif

boston = datasets.load("Boston")

# House values fall as the share of poor households rises.
simple = lm("medv ~ lstat", boston)
print(simple.summary(), simple.confint(), sep="\n")
for interval in ("confidence", "prediction"):  # predict(simple, data.frame(lstat = ...), ...)
    print(simple.predict({"lstat": [5, 10, 15]}, interval=interval))
simple.plot_effect("lstat")  # plot(lstat, medv); abline(simple)
simple.plot()
print("Most leverage:", simple.hatvalues().idxmax())  # which.max(hatvalues(simple)), less 1

# With every predictor, age adds nothing, and tax overlaps most with the others.
everything = lm("medv ~ .", boston)
print(vif(everything).round(2))
print(update(everything, "~ . - age").summary().coefficients)

# The relation is curved.
print(lm("medv ~ lstat * age", boston).summary().coefficients)
print(anova(simple, lm("medv ~ lstat + I(lstat^2)", boston)))
for formula in ("medv ~ poly(lstat, 5)", "medv ~ log(rm)"):
    print(formula, f"R-squared {lm(formula, boston).summary().r_squared:.4f}")

# Factors become dummies.
seats = datasets.load("Carseats")
print(lm("Sales ~ . + Income:Advertising + Price:Age", seats).summary())
print(contrasts(seats.ShelveLoc))
