import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coprguard_cli.jobs.calibrate import fit
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.v1 import SIGNATURE_SIZE, WATERMARK_SIDE
from coprguard_cli.mark.version import Reading
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import agreement, looks, pools, tails, training
from coprguard_cli.statistics.training import ImageSet
from coprguard_cli.text import odds
from tests.helpers import fixed_key, marked, paint, reading

KEYS = 10_000
SIGNS = CURRENT.signs(fixed_key().seed)
NOTHING = np.zeros(WATERMARK_SIDE**2, np.float32)


@pytest.fixture(scope="module")
def strangers():
    return agreement.stacked(CURRENT, (Seed.public(f"stranger {n}") for n in range(KEYS)))


def simulated(count, mark, seed=0):
    """Readings with a shared bias, noise of their own, and `mark` times the key's signs."""
    chance = np.random.default_rng(seed)
    bias = np.random.default_rng(99).normal(0, 0.4, SIGNATURE_SIZE)
    rows = bias + chance.normal(size=(count, SIGNATURE_SIZE)) + mark * SIGNS.signature
    return [Reading(row.astype(np.float32), NOTHING, NOTHING) for row in rows]


def set_test(readings, baseline=None, **options):
    return training.set_test(CURRENT, ImageSet(readings), baseline, SIGNS, **options)


@given(st.lists(st.integers(-20, 20), min_size=1, max_size=10))
def test_exact_tail_matches_counting_every_key(steps):
    steps = np.array(steps, np.float32)
    totals = np.array(list(itertools.product([-1, 1], repeat=len(steps)))) @ steps
    counted = (totals[None] >= totals[:, None]).mean(axis=1)
    assert tails.exact(steps, totals) == pytest.approx(counted)


@given(st.lists(st.integers(1, 200), min_size=1, max_size=150), st.integers(0, 2**31))
def test_the_bound_is_never_below_the_exact_tail(steps, seed):
    steps = np.array(steps, np.float32)
    total = np.random.default_rng(seed).choice([-1, 1], len(steps), p=[0.25, 0.75]) @ steps
    assert tails.exact(steps, total) <= tails.bound(total / np.linalg.norm(steps))


def test_the_searches_and_the_tests_share_one_chance_of_a_false_alarm():
    assert sum(search.share for search in CURRENT.searches) == pytest.approx(1)
    assert training.PLAIN_SHARE + training.BASELINE_SHARE + training.MEMORY_SHARE == 1


@given(st.lists(st.integers(1, 3), min_size=1, max_size=4))
def test_the_prices_of_all_choices_of_batches_share_one_chance(sizes):
    """All but the part that is kept for later looks."""
    batches = [look for look, size in enumerate(sizes, 1) for _ in range(size)]
    total = 0
    for taken in itertools.product([0, 1], repeat=len(batches)):
        chosen = list(itertools.compress(batches, taken))
        choices = [looks.Choice(n, sizes[n - 1], sizes[n - 1] - chosen.count(n)) for n in {*chosen}]
        total += 1 / looks.price(choices) if choices else 0
    assert total == pytest.approx(1 - 1 / (len(sizes) + 1))


def test_a_price_too_high_for_a_float_is_capped():
    assert looks.price(looks.Choice(look) for look in range(1, 9000, 2)) == 1e300


@pytest.mark.parametrize("kind", ["one style", "duplicates", "another artist"])
def test_innocent_sets_are_accused_no_more_often_than_the_level_allows(kind, strangers):
    pictures = [paint(0 if kind == "duplicates" else number) for number in range(12)]
    if kind == "another artist":
        pictures = [marked(picture, fixed_key("other")) for picture in pictures]
    pooled = pools.mean(pools.normalised(reading(picture)) for picture in pictures)
    first_look = looks.price_of_fresh(1) / training.PLAIN_SHARE
    p = agreement.p_values(CURRENT, pooled, strangers).min(axis=0) * first_look
    for level in (0.1, 0.01, 0.001, 1e-6):
        assert (p <= level).sum() <= KEYS * level
    assert (p <= 0.1).mean() > 0.01  # and the test is not merely blind


def test_the_default_threshold_flags_at_most_one_in_a_thousand(strangers):
    threshold = agreement.safe_threshold(CURRENT, 0.001)
    assert agreement.score_p_value(CURRENT, threshold) == pytest.approx(0.001)
    z = [agreement.z_scores(CURRENT, reading(paint(n)), strangers) for n in range(8)]
    assert (np.array([agreement.score(CURRENT, row) for row in z]) >= threshold).mean() <= 0.001


def test_an_empty_reading_finds_nothing():
    assert set_test([Reading(np.zeros(SIGNATURE_SIZE, np.float32), NOTHING, NOTHING)]).p_value == 1


def test_a_mark_that_is_spread_over_the_set_keeps_its_p_value():
    evidence = set_test(simulated(40, 0.4))
    assert evidence.p_value == evidence.p_value_if_generated < 1e-9


@given(st.integers(1, 50), st.floats(0.5, 3), st.integers(0, 1000))
def test_up_to_half_of_a_set_cannot_carry_it(reposts, mark, seed):
    readings = simulated(reposts, mark, seed) + simulated(100 - reposts, 0, seed + 1)
    assert set_test(readings).p_value > agreement.SUSPICIOUS


@pytest.mark.parametrize("count", [1, 4])
def test_a_few_images_carry_no_verdict_unless_they_are_generated(count):
    assert set_test(simulated(count, 1)).p_value == 1
    assert set_test(simulated(count, 1), generated=True).p_value < 1e-9


def test_keys_looks_and_a_baseline_are_paid_for():
    suspects, base = simulated(30, 0.25), simulated(30, 0, seed=1)
    alone = set_test(suspects, generated=True)
    assert alone.p_value / alone.whole.p_value == pytest.approx(4)
    assert set_test(suspects, generated=True, keys=3).p_value / alone.p_value == pytest.approx(3)
    both = set_test(suspects, ImageSet(base, price=12), generated=True)
    assert both.less_baseline.z > both.whole.z
    assert both.p_value / both.less_baseline.p_value == pytest.approx(2 * 12 * 4)


def test_images_that_were_left_out_count_against_a_set_and_never_for_it():
    with_mark, without = simulated(20, 0.4), simulated(200, 0, seed=1)
    for chosen, rest in [(with_mark, without), (without[:8], with_mark * 5)]:
        suspects = ImageSet(chosen, counted=chosen + rest)
        assert training.set_test(CURRENT, suspects, None, SIGNS).p_value > agreement.SUSPICIOUS


@pytest.mark.parametrize(
    ("p", "verdict"),
    [(1e-6, "detected"), (1.1e-6, "suspicious"), (1e-3, "suspicious"), (1.1e-3, "not_detected")],
)
def test_verdict_levels(p, verdict):
    assert agreement.verdict_for(p) == verdict


def test_a_fitted_threshold_holds_its_rate_on_new_scores():
    chance = np.random.default_rng(0)
    thresholds = [fit(sorted(chance.random(99)), 0.05)[0] for _ in range(2000)]
    assert np.mean(1 - np.array(thresholds)) == pytest.approx(0.05, abs=0.002)


def test_odds_never_overstate():
    assert odds(1 / 1999) == "at most 1 in 1,900"
