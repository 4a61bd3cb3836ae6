import numpy as np
import pytest

from feint.runtime import priority
from feint.runtime.priority import OVERRIDDEN, Shortlist


def ration(luck, ties, capacity):
    return priority.ration(luck, np.zeros(len(luck)), ties, capacity)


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
    luck = rng.permutation(np.repeat(rng.random(200), rng.integers(1, largest_unit + 1, 200)))
    firmness, ties = rng.choice([0, 0, 0.1, 0.3], len(luck)), rng.random(len(luck))
    shortlist = Shortlist(12)
    for rows in np.array_split(np.arange(len(luck)), 7):
        shortlist.add(rows, luck[rows], firmness[rows], ties[rows])
    (places, short), whole = shortlist.ration(), priority.ration(luck, firmness, ties, 12)
    np.testing.assert_array_equal(places[short.kept], np.flatnonzero(whole.kept))
    np.testing.assert_array_equal(short.chance[short.kept], whole.chance[whole.kept])
    assert short.cut == whole.cut
    assert len(places) <= 13 * largest_unit


def test_with_firmness_too_a_chance_is_the_share_of_lucks_that_keep_the_row():
    others = np.repeat([0.15, 0.4, 0.55, 0.8], [1, 3, 2, 2])
    firmness = np.array([0.0, 0.35, 0.7, 1.0, OVERRIDDEN, 0.2, 0, 0.5, 0.9, 0, 0.6, 0, 1])
    lots = [
        priority.ration(np.append([luck] * 5, others), firmness, np.arange(13.0), 6)
        for luck in (np.arange(1000) + 0.5) / 1000
    ]
    kept, chances = (np.array([lot[part][:5] for lot in lots]) for part in (0, 1))
    assert len(set(kept.mean(axis=0))) >= 4
    for row in range(5):
        np.testing.assert_allclose(chances[kept[:, row], row], kept[:, row].mean(), atol=1e-3)


@pytest.mark.parametrize(("capacity", "others"), [(3, 0), (4, 0), (6, 2)])
def test_overrides_go_last(capacity, others):
    rng, firmness = np.random.default_rng(4), np.repeat([OVERRIDDEN, 1.0, 0.0], [4, 20, 20])
    kept, chance, _ = priority.ration(rng.random(44), firmness, rng.random(44), capacity)
    assert (kept[:4].sum(), kept[4:24].sum(), kept.sum()) == (capacity - others, others, capacity)
    assert (chance[:4] == 1).all() == (capacity >= 4)
    assert chance[4:].any() == bool(others)
