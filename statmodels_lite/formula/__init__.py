"""R's formula language: syntax, terms and the evaluation of variables."""
