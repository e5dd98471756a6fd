import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coprguard_cli.jobs.calibrate import fit
from coprguard_cli.jobs.survey import stacked
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.v1 import SIGNATURE_SIZE, WATERMARK_SIDE
from coprguard_cli.mark.version import Reading
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import agreement
from coprguard_cli.text import odds
from tests.helpers import fixed_key, marked, paint, reading

KEYS = 10_000


@pytest.fixture(scope="module")
def strangers():
    return stacked(Seed.public(f"stranger {number}") for number in range(KEYS))


@given(st.lists(st.integers(-20, 20), min_size=1, max_size=10))
def test_exact_tail_matches_counting_every_key(steps):
    steps = np.array(steps, np.float32)
    totals = np.array(list(itertools.product([-1, 1], repeat=len(steps)))) @ steps
    counted = (totals[None] >= totals[:, None]).mean(axis=1)
    assert agreement.exact_tail(steps, totals) == pytest.approx(counted)


@given(st.lists(st.integers(1, 200), min_size=1, max_size=150), st.integers(0, 2**31))
def test_the_bound_is_never_below_the_exact_tail(steps, seed):
    steps = np.array(steps, np.float32)
    total = np.random.default_rng(seed).choice([-1, 1], len(steps), p=[0.25, 0.75]) @ steps
    exact = agreement.exact_tail(steps, total)
    assert exact <= agreement.tail_bound(total / np.linalg.norm(steps))


def test_the_searches_share_one_chance_of_a_false_alarm():
    assert sum(search.share for search in CURRENT.searches) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["one style", "duplicates", "another artist"])
def test_innocent_sets_are_accused_no_more_often_than_the_level_allows(kind, strangers):
    pool = agreement.Pool()
    for number in range(12):
        picture = paint(0 if kind == "duplicates" else number)
        pool.add(
            reading(marked(picture, fixed_key("other")) if kind == "another artist" else picture)
        )
    p = agreement.p_values(CURRENT, pool.mean(), strangers).min(axis=0)
    for level in (0.1, 0.01, 0.001, 1e-6):
        assert (p <= level).sum() <= KEYS * level
    assert (p <= 0.1).mean() > 0.01  # and the test is not merely blind


def test_the_default_threshold_flags_at_most_one_in_a_thousand(strangers):
    threshold = CURRENT.networks().card["threshold"]
    assert agreement.score_p_value(CURRENT, threshold) == pytest.approx(0.001)
    scores = [
        agreement.score(CURRENT, agreement.z_scores(CURRENT, reading(paint(n)), strangers))
        for n in range(8)
    ]
    assert (np.array(scores) >= threshold).mean() <= 0.001


def test_an_empty_reading_finds_nothing():
    nothing = np.zeros(WATERMARK_SIDE**2, np.float32)
    empty = Reading(np.zeros(SIGNATURE_SIZE, np.float32), nothing, nothing)
    assert agreement.judge(CURRENT, empty, CURRENT.signs(fixed_key().seed)).p_value == 1


def test_further_tries_are_paid_for():
    found, signs = reading(marked(paint())), CURRENT.signs(fixed_key().seed)
    once, thrice = (agreement.judge(CURRENT, found, signs, tries).p_value for tries in (1, 3))
    assert thrice / once == pytest.approx(3)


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
