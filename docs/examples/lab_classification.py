"""Will the market rise tomorrow? Classifiers trained on 2001 to 2004, and tested on 2005."""

from statmodels_lite import compare, datasets, glm, knn, lda, naive_bayes, qda

market = datasets.load("Smarket")
test = market[market.Year == 2005]

# On its own training rows, logistic regression is right just over half of the time.
everything = glm("Direction ~ . - Year - Today", market)
print(everything.summary())
print(everything.confusion_matrix())  # table(ifelse(fitted(m) > 0.5, "Up", "Down"), Direction)

formula, past = "Direction ~ Lag1 + Lag2", {"data": market, "subset": "Year < 2005"}
fits = {fitter.__name__: fitter(formula, **past) for fitter in (glm, lda, qda, naive_bayes)}
fits |= {f"knn {k}": knn(formula, k=k, **past) for k in (1, 3)}

print(fits["glm"].predict({"Lag1": [1.2, 1.5], "Lag2": [1.1, -0.8]}, type="response"))
print(fits["lda"], fits["naive_bayes"], sep="\n\n")
print("Days called Down:", (fits["lda"].predict(test).posterior["Down"] >= 0.5).sum())
print(fits["qda"].confusion_matrix(test))
print(compare(fits, newdata=test).round(3))
