"""Statistical models from R formulas, with R's numbers, names and printout."""

import lazy_loader

__version__ = "0.3.0"

# `__init__.pyi` lists the public names. Each is imported when it is first used, so the time to
# start
# does not grow with the number of models.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
