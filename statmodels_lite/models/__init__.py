"""Each model, beside its estimator."""
