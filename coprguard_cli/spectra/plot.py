"""Draws folders' spectra side by side, like the paper's Figs. 12 and 13."""

import io

import numpy as np
from matplotlib.figure import Figure

from coprguard_cli.spectra.summary import Spectra

TITLES = {"dft": "DFT", "dft_high_pass": "DFT, high-passed", "dct": "DCT"}
SOFTWARE = "coprguard spectrum"


def draw(folders: list[tuple[str, Spectra]]) -> bytes:
    """A PNG. The panels of one column and one measure share a logarithmic colour scale."""
    names = list(folders[0][1].of_mean_image)
    figure = Figure(figsize=(2 * len(names), 4.2 * len(folders) + 3.6), layout="constrained")
    ratios = [2.1 * len(folders), 2.1 * len(folders), 3]
    upper, middle, lower = figure.subfigures(3, 1, squeeze=False, height_ratios=ratios)[:, 0]
    for part, heading, rows in [
        (upper, "Spectrum of the mean image", [s.of_mean_image for _, s in folders]),
        (middle, "Mean magnitude spectrum", [s.mean_magnitude for _, s in folders]),
    ]:
        part.suptitle(heading, fontweight="bold")
        for name, column in zip(
            names, part.subplots(len(rows), len(names), squeeze=False).T, strict=True
        ):
            planes = np.log10(np.array([row[name] for row in rows]) + 1e-6)
            low, high = np.percentile(planes, [1, 99.8])
            column[0].set_title(TITLES.get(name, f"Haar {name}"), fontsize=10)
            for axes, plane, (label, _) in zip(column, planes, folders, strict=True):
                axes.imshow(plane, vmin=low, vmax=high)
                axes.set(xticks=[], yticks=[])
                if name == names[0]:
                    axes.set_ylabel(label, parse_math=False)

    curves, *prints = lower.subplots(1, 1 + len(folders), width_ratios=[2] + [1] * len(folders))
    for axes, (label, spectra) in zip(prints, folders, strict=True):
        curves.plot(np.log10(spectra.radial_power + 1e-12))
        axes.imshow(spectra.prnu, cmap="gray")
        axes.set_title(f"PRNU: {label}", parse_math=False, fontsize=10)
        axes.set_axis_off()
    for text in curves.legend([label for label, _ in folders]).get_texts():
        text.set_parse_math(False)
    curves.set(title="Radial power spectrum", xlabel="cycles per image", ylabel="log10 power")
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=90, metadata={"Software": SOFTWARE})
    return buffer.getvalue()
