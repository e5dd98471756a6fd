"""Mean spectra of a folder, kept as running sums, and their cosine similarity."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images import batch, find
from coprguard_cli.images.batch import Unread
from coprguard_cli.progress import Progress, silent
from coprguard_cli.spectra import transforms
from coprguard_cli.spectra.transforms import Plane


@dataclass(frozen=True)
class Spectra:
    images: int
    of_mean_image: dict[str, Plane]
    """The paper's measure: coefficients are averaged with their signs, then made magnitudes."""
    mean_magnitude: dict[str, Plane]
    """Magnitudes are averaged, so detail counts wherever it lies in the frame."""
    radial_power: Plane
    prnu: Plane
    unread: list[Unread]


def measure(folder: find.PathLike, progress: Progress = silent) -> Spectra:
    sums: dict[tuple[str, str], Any] = defaultdict(float)
    count, unread = 0, []
    for result in batch.each_image(folder, _terms, progress, "Measuring"):
        if isinstance(result, Unread):
            unread.append(result)
            continue
        count += 1
        for name, term in result.items():
            sums[name] = sums[name] + term.astype(np.promote_types(term.dtype, np.float64))
    if not count:
        raise CoprGuardError(batch.nothing_readable(unread))

    def means(kind: str) -> dict[str, Plane]:
        chosen = {name: total for (group, name), total in sums.items() if group == kind}
        return {name: np.abs(total / count).astype(np.float32) for name, total in chosen.items()}

    radial = transforms.radial_power(means("power")["dft"])
    prnu = transforms.fingerprint(sums["noise", "prnu"] / count)
    return Spectra(count, means("signed"), means("magnitude"), radial, prnu, unread)


def similarity(first: Spectra, second: Spectra) -> dict[str, float]:
    """The paper's Table 7 and Fig. 14."""
    table = _cosines(first.of_mean_image, second.of_mean_image)
    return table | {"prnu": _cosine(first.prnu, second.prnu)}


def magnitude_similarity(first: Spectra, second: Spectra) -> dict[str, float]:
    return _cosines(first.mean_magnitude, second.mean_magnitude)


def _terms(seen: batch.LoadedImage) -> dict[tuple[str, str], Any]:
    image = transforms.prepare(seen.view)
    terms: dict[tuple[str, str], Any] = {("noise", "prnu"): transforms.noise_residual(image)}
    for name, values in transforms.coefficients(image).items():
        terms["signed", name], terms["magnitude", name] = values, np.abs(values)
    terms["power", "dft"] = terms["magnitude", "dft"] ** 2
    return terms


def _cosines(first: dict[str, Plane], second: dict[str, Plane]) -> dict[str, float]:
    return {name: _cosine(plane, second[name]) for name, plane in first.items()}


def _cosine(first: Plane, second: Plane) -> float:
    scale = np.linalg.norm(first) * np.linalg.norm(second)
    return min(1.0, float(np.vdot(first, second) / scale)) if scale else 0.0
