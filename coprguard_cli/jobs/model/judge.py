"""Tests what was read from a model against a key. This is the first step that sees one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from coprguard_cli.generators.originals import Probed
from coprguard_cli.jobs.model.result import ModelVerdict, Test
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark import private
from coprguard_cli.mark.version import Reading, Signs
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import agreement, tails, training
from coprguard_cli.statistics.agreement import DETECTED, SUSPICIOUS

TESTS = 2
"""The probe and the samples. Both are paid for even if one is left out, as that is a choice."""


@dataclass(frozen=True)
class Judgement:
    verdict: ModelVerdict
    p_value: float | None
    probe: Test | None
    samples: Test | None
    base_probe: Test | None
    base_samples: Test | None
    proven: set[str]
    """The hashes of the pictures that are each detected alone."""


def judge(
    probed: Sequence[Probed],
    readings: Sequence[Reading],
    base_readings: Sequence[Reading],
    seed: Seed,
    price: float,
) -> Judgement:
    """`price` pays for the looks and the keys.

    A test in which the base alone leans on the key does not count, since the model may merely have
    inherited the mark. Leaning against the key is as bad: subtracting that would plant it.
    """
    probe = samples = base_probe = base_samples = None
    if probed:
        base_probe = replace(probe_test(probed, seed, base=True), counted=False)
        leans = tails.bound(abs(base_probe.z)) <= SUSPICIOUS
        probe = replace(probe_test(probed, seed), counted=not leans)
    signs = CURRENT.signs(seed)
    if readings:
        samples = samples_test(readings, signs)
    if samples and base_readings:
        base_samples = replace(samples_test(base_readings, signs), counted=False)
        samples = replace(samples, counted=base_samples.p_value > SUSPICIOUS)

    def paid(tests: list[Test]) -> float:
        return min([1.0, *(TESTS * price * test.p_value for test in tests)])

    tests = [test for test in (probe, samples) if test]
    p_value = paid([test for test in tests if test.counted])
    found = probe, samples, base_probe, base_samples
    if p_value > SUSPICIOUS >= paid(tests):
        return Judgement("withheld", None, *found, set())
    counts = probe is not None and probe.counted and paid([probe]) <= DETECTED
    alone = ((picture, probe_test([picture], seed).p_value) for picture in probed if counts)
    proven = {
        p.original.sha256
        for p, p_alone in alone
        if p_alone * len(probed) * TESTS * price <= DETECTED
    }
    return Judgement(agreement.verdict_for(p_value), p_value, *found, proven)


def probe_test(probed: Sequence[Probed], seed: Seed, *, base: bool = False) -> Test:
    """The pictures must be distinct files, so that their signs are independent."""
    total = energy = 0.0
    for picture in probed:
        features = picture.base_features if base else picture.features
        if features is not None:
            signs = private.signs(seed, picture.original.sha256, picture.original.shape)
            total, energy = total + float(signs @ features), energy + float(features @ features)
    z = total / math.sqrt(energy) if energy else 0.0
    return Test(z, min(1.0, tails.bound(z)))


def samples_test(readings: Sequence[Reading], signs: Signs) -> Test:
    found = training.judge_set(CURRENT, readings, signs)
    return Test(found.z, found.p_value)
