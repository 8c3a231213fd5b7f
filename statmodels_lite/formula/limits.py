"""The sizes beyond which a model is refused at once."""

MAX_CHARACTERS = 200_000
MAX_NESTING = 100
MAX_TERMS = 10_000
MAX_COLUMNS = 10_000
MAX_DEGREE = 100
MAX_SEQUENCE = 1_000_000
