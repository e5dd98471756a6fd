import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from coprguard_cli.spectra import summary, transforms
from tests.helpers import folder_of, paint


def with_pattern(name, numbers, seed):
    Path(name).mkdir()
    pattern = np.random.default_rng(seed).normal(0, 4, (128, 128, 1))
    for number in numbers:
        pixels = np.clip(np.array(paint(number, (128, 128))) + pattern, 0, 255)
        Image.fromarray(pixels.astype(np.uint8)).save(f"{name}/{number}.png")
    return name


def test_the_transforms_are_orthonormal():
    image = np.random.default_rng(0).normal(size=(128, 128)).astype(np.float32)
    energy = {name: np.sum(np.abs(c) ** 2) for name, c in transforms.coefficients(image).items()}
    haar = sum(energy[name] for name in ("cA", "cH", "cV", "cD"))
    assert [energy["dft"], energy["dct"], haar] == pytest.approx([np.sum(image**2)] * 3, rel=1e-4)


def test_opposite_waves_cancel_in_the_mean_image_but_not_in_the_mean_magnitude():
    Path("waves").mkdir()
    wave = np.tile(np.cos(np.arange(128) * 2 * np.pi * 20 / 128), (128, 1))
    for sign in (1, -1):
        Image.fromarray(np.rint(128 + 100 * sign * wave).astype(np.uint8)).save(f"waves/{sign}.png")
    spectra = summary.measure("waves")
    assert spectra.of_mean_image["dft"][64, 84] < 0.1
    assert spectra.mean_magnitude["dft"][64, 84] == pytest.approx(100 / 127.5 * 64, rel=0.01)
    assert spectra.radial_power.argmax() == 20


def test_prnu_finds_a_shared_pattern_only(cli):
    first = with_pattern("first", range(20), 1)
    same, other = (with_pattern(f"seed{seed}", range(20, 40), seed) for seed in (1, 2))
    assert cli("spectrum", first, same, "--json").json["similarity"]["prnu"] > 0.7
    assert abs(cli("spectrum", first, other, "--json").json["similarity"]["prnu"]) < 0.1


def test_the_table_and_the_plot(cli):
    folder = folder_of("$a_b^{$", range(3))
    similarity = cli("spectrum", folder, folder, "--json", "--plot", "plot.png").json["similarity"]
    assert [similarity[n] for n in ("dft", "dct", "cA", "cH", "cV", "cD", "prnu")] == pytest.approx(
        [1] * 7, abs=1e-4
    )
    assert "Mean power" in cli("spectrum", folder, "--plot", "plot.png").out
    assert Image.open("plot.png").width > 1000


def test_memory_does_not_grow_with_the_folder():
    peaks = []
    for count in (30, 300):
        Path(str(count)).mkdir()
        for number in range(count):
            paint(0, (128, 128)).save(f"{count}/{number}.bmp")
        tracemalloc.start()
        summary.measure(str(count))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 10e6  # keeping each image's spectra would take 150 MB


def test_a_plot_never_replaces_a_picture(cli):
    picture = folder_of("art", range(2)) / "0.png"
    before = picture.read_bytes()
    assert cli("spectrum", "art", "--plot", picture).status != 0
    assert picture.read_bytes() == before
