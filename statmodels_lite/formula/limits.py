"""The sizes beyond which a model is refused at once."""

MAX_CHARACTERS = 200_000
MAX_NESTING = 100
MAX_TERMS = 10_000
MAX_COLUMNS = 10_000
MAX_WIDE_COLUMNS = 200_000  # for the fits that never form columns × columns
MAX_CLASSES = 1_000
MAX_DEGREE = 100
MAX_SEQUENCE = 1_000_000
MAX_CONTRASTS = 2_000
