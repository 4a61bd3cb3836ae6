import numpy as np
import pytest

from feint.runtime.priority import Shortlist, ration


def test_without_units_it_is_priority_sampling():
    rng = np.random.default_rng(0)
    q, u = rng.random(500), rng.random(500)
    priorities = q / u
    threshold = np.sort(priorities)[-21]
    drawn = u < q
    kept, chance, cut = ration((u / q)[drawn], rng.random(drawn.sum()), 20)
    np.testing.assert_array_equal(
        np.flatnonzero(drawn)[kept], np.flatnonzero(priorities > threshold)
    )
    assert cut == pytest.approx(1 / threshold)
    assert (chance == cut).all()


@pytest.mark.parametrize("count", [0, 4, 5])
def test_rows_that_fit_are_all_kept_for_certain(count):
    kept, chance, cut = ration(np.linspace(0.1, 0.9, count), np.zeros(count), 5)
    assert kept.all()
    assert (chance == 1).all()
    assert cut == 1


def test_a_chance_is_the_share_of_the_units_own_draws_that_keep_the_row():
    rng = np.random.default_rng(1)
    others = np.repeat([0.15, 0.4, 0.55, 0.8], [1, 3, 2, 2])
    for size in 1, 3, 8:  # the last is larger than the capacity
        rows, chances = [], set()
        for rank in (np.arange(200) + 0.5) / 200:
            kept, chance, _ = ration(np.append([rank] * size, others), rng.random(size + 8), 5)
            rows.append(kept[:size].mean())
            chances |= set(chance[:size][kept[:size]].round(12))
            assert kept.sum() == 5
        assert list(chances) == [pytest.approx(np.mean(rows))]


def test_every_row_of_a_unit_that_fits_in_part_has_the_same_chance():
    rng = np.random.default_rng(2)
    kept = [ration(np.full(4, 0.3), rng.random(4), 1) for _ in range(800)]
    np.testing.assert_allclose(np.mean([one.kept for one in kept], axis=0), 0.25, atol=0.05)
    assert {one.chance[one.kept].item() for one in kept} == {0.25}


@pytest.mark.parametrize("largest_unit", [1, 4, 40])
def test_a_shortlist_gives_the_lot_that_all_rows_would(largest_unit):
    rng = np.random.default_rng(3)
    ranks = rng.permutation(np.repeat(rng.random(200), rng.integers(1, largest_unit + 1, 200)))
    ties, shortlist = rng.random(len(ranks)), Shortlist(12)
    for rows in np.array_split(np.arange(len(ranks)), 7):
        shortlist.add(rows, ranks[rows], ties[rows], None)
    for capacity in 5, 12:
        (places, short), whole = shortlist.ration(capacity), ration(ranks, ties, capacity)
        np.testing.assert_array_equal(places[short.kept], np.flatnonzero(whole.kept))
        np.testing.assert_array_equal(short.chance[short.kept], whole.chance[whole.kept])
        assert short.cut == whole.cut
    assert len(places) <= 13 * largest_unit
