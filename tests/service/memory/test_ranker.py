"""Ranking from bitmaps."""

import random

from recalletta_service.memory import ranker


def test_bitmaps_rank_as_adding_up_each_text_would():
    chance = random.Random(7)
    for _ in range(200):
        holders = {
            t: chance.getrandbits(80) & chance.getrandbits(80) for t in range(chance.randint(1, 9))
        }
        weights = {term: chance.randint(1, 63) for term in holders} | {0: 63}
        sums = {n: sum(weights[t] for t in holders if holders[t] >> n & 1) for n in range(80)}
        limit = chance.randint(1, 90)
        expected = sorted(filter(sums.get, sums), key=lambda n: (-sums[n], -n))[:limit]
        assert sorted(ranker.select_best(holders, weights, limit)) == sorted(expected)
