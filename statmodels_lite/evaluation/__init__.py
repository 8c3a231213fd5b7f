"""Judging predictions: class scores, confusion, ROC and cross-validation."""
