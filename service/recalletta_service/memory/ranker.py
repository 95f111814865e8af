"""The texts that hold the most of a query, found from bitmaps without visiting each text."""

from collections.abc import Mapping

_STEPS = 63  # into which the heaviest weight is divided


def best(holders: Mapping[str, int], weights: Mapping[str, float], limit: int) -> list[int]:
    """The numbers of the texts with the highest sums of weights, and of equal ones the newest."""
    heaviest = max(weights.values())
    digits = [0] * (_STEPS * len(holders)).bit_length()  # bit n of digit d is bit d of text n's sum
    anything = 0
    for term, bits in holders.items():
        anything |= bits
        weight, carry = max(1, round(_STEPS * weights[term] / heaviest)), 0
        for place, digit in enumerate(digits):
            added = bits if weight >> place & 1 else 0
            digits[place], carry = digit ^ added ^ carry, digit & added | carry & (digit ^ added)
    chosen, tied = 0, anything
    for digit in reversed(digits):
        if (chosen | tied & digit).bit_count() > limit:
            tied &= digit
        else:
            chosen, tied = chosen | tied & digit, tied & ~digit
    numbers: list[int] = []
    for bits in (chosen, tied):
        while bits and len(numbers) < limit:
            numbers.append(bits.bit_length() - 1)
            bits ^= 1 << numbers[-1]
    return numbers
