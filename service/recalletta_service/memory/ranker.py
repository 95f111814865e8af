"""Ranking of texts by the query terms that they contain, from bitmaps, without visiting each text."""

from collections.abc import Mapping

_MAX_WEIGHT = 63  # weights are rounded to whole numbers, of which this is the largest


def select_best(bitmaps: Mapping[str, int], weights: Mapping[str, float], limit: int) -> list[int]:
    """Return the numbers of the `limit` texts whose terms weigh the most. Ties go to the newest.

    Bit n of a term's bitmap is set if text n contains the term. The result is not in rank order.
    """
    heaviest = max(weights.values())
    digits = [0] * (
        _MAX_WEIGHT * len(bitmaps)
    ).bit_length()  # bit n of digit d is bit d of text n's sum
    anything = 0
    for term, bits in bitmaps.items():  # binary addition, for all texts at once
        anything |= bits
        weight = max(1, round(_MAX_WEIGHT * weights[term] / heaviest))
        carry = 0
        for place, digit in enumerate(digits):
            added = bits if weight >> place & 1 else 0
            digits[place] = digit ^ added ^ carry
            carry = digit & added | carry & (digit ^ added)
    # From the highest digit down, move texts from `tied` to `chosen` while they fit the limit.
    chosen = 0
    tied = anything
    for digit in reversed(digits):
        if (chosen | tied & digit).bit_count() > limit:
            tied &= digit
        else:
            chosen |= tied & digit
            tied &= ~digit
    numbers: list[int] = []
    for bits in (chosen, tied):
        while bits and len(numbers) < limit:
            numbers.append(bits.bit_length() - 1)
            bits ^= 1 << numbers[-1]
    return numbers
