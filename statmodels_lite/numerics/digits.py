"""Numbers as R writes them."""

import math
from collections.abc import Iterable


def format_numbers(values: Iterable[float], digits: int = 7) -> list[str]:
    """One notation for all, in which each shows so many significant digits, less trailing zeros.

    >>> format_numbers([1.5, 10.25]), format_numbers([1e5]), format_numbers([1e-9, 123.0], 3)
    (['1.50', '10.25'], ['1e+05'], ['1.00e-09', '1.23e+02'])
    """
    numbers = [float(value) + 0.0 for value in values]
    most_digits, decimals, left, exponent_width, sign = 1, 0, 1, 4, 0
    for number in filter(math.isfinite, numbers):
        mantissa, power = f"{abs(number):.{digits - 1}e}".split("e")
        needed, exponent = max(len(mantissa.replace(".", "").rstrip("0")), 1), int(power)
        # Fixed notation rounds no digit before the point, so 99999 does not gain one.
        whole_digits = exponent + 1 - (0 < exponent < 23 and round(abs(number)) < 10**exponent)
        most_digits = max(most_digits, needed)
        decimals = max(decimals, needed - exponent - 1)
        left = max(left, max(whole_digits, 1) + (number < 0))
        exponent_width = max(exponent_width, len(power) + 1)
        sign = max(sign, number < 0)
    fixed_width = left + decimals + (decimals > 0)
    scientific_width = sign + most_digits + (most_digits > 1) + exponent_width
    style = f".{decimals}f" if fixed_width <= scientific_width else f".{most_digits - 1}e"
    special = {"nan": "NA", "inf": "Inf", "-inf": "-Inf"}
    return [format(x, style) if math.isfinite(x) else special[str(x)] for x in numbers]


def format_number(value: float, digits: int = 7) -> str:
    return format_numbers([value], digits)[0]
