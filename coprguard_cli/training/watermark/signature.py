"""The signature layer: key signs pick filters from the picture's luma and edges into its colours.

The mark is then a relation between neighbouring pixels, the same all over the frame, which is what
a diffusion model learns first. Only the last step of its extractor is trained. Transforms are
matrix products, as CUDA has no kernel for ONNX's DFT.
"""

import math

import torch
from torch import Tensor, nn

from coprguard_cli.mark.v1 import FILTERS, MIRROR, TILE

BANDS = ((9, 1.8), (16, 1.8), (29, 1.8), (28, 1.45), (40.5, 1.45), (59, 1.45))
"""Centre in cycles per short side, and the ratio to its edges. At 512 px the autoencoder drops
colour finer than the third, so the narrow ones are for luma."""
FLAT, SLOPING, ARCHED, NONE = (0.55, 0.68, 0.48), (0.72, 0, -0.69), (0.42, -0.73, 0.54), (0, 0, 0)
PROFILES = (
    *((*shape, *NONE) for shape in (FLAT, SLOPING, ARCHED)),
    *((*NONE, *shape) for shape in (FLAT, SLOPING, ARCHED)),
    (0, 1, 0, *NONE),
)
"""Mixes of the bands. Training blurs a band into its neighbours, but keeps these apart."""
TYPICAL = ((0.188, 0.210, 0.193, 0.155, 0.139, 0.106), (0.110, 0.148, 0.108, 0.087, 0.063, 0.047))
"""The rms of each source in each band on paintings, so that every sign gets a like share."""
HIGHEST = 72
HARMONICS = 10
FOR_FLIPS = 0.15
"""The signs that survive training with flips get this much more amplitude, and the others less."""
COUPLINGS = [(source, channel) for source in ("luma", "edges") for channel in range(3)]
GRID = 2, len(COUPLINGS), len(BANDS), HARMONICS
"""The slots: parity of the harmonic x coupling x band x harmonic and phase."""
OPPONENT = nn.functional.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))


class Blur(nn.Module):
    """A Gaussian blur that does not darken the borders."""

    matrix: Tensor

    def __init__(self, sigma: float) -> None:
        super().__init__()
        distance = torch.arange(TILE)[:, None] - torch.arange(TILE)
        bell = torch.exp(-0.5 * (distance / sigma) ** 2) * (distance.abs() <= 4 * sigma)
        self.register_buffer("matrix", bell / bell.sum(1, keepdim=True), persistent=False)

    def forward(self, planes: Tensor) -> Tensor:
        return self.matrix @ planes @ self.matrix.T


class Spectrum(nn.Module):
    """Half of the DFT plane up to `HIGHEST`, flattened, and the filters' shapes on it."""

    down_cos: Tensor
    down_sin: Tensor
    across_cos: Tensor
    across_sin: Tensor
    bands: Tensor
    """(bands, frequencies)"""
    even: Tensor
    """(HARMONICS, frequencies): cosine and sine of the harmonics 2, 4, ..., for real parts."""
    odd: Tensor
    """The same for 1, 3, ...; these act on imaginary parts."""

    def __init__(self) -> None:
        super().__init__()
        down, across = torch.arange(-HIGHEST, HIGHEST + 1.0), torch.arange(HIGHEST + 1.0)
        self.shape = len(down), len(across)
        buffers = {}
        for name, cycles in [("down", down), ("across", across)]:
            phase = 2 * math.pi * (cycles[:, None] * torch.arange(TILE) % TILE) / TILE
            buffers[f"{name}_cos"] = phase.cos() / math.sqrt(TILE)
            buffers[f"{name}_sin"] = phase.sin() / math.sqrt(TILE)
        y, x = (grid.flatten() for grid in torch.meshgrid(down, across, indexing="ij"))
        radius, angle = torch.hypot(x, y).clamp(min=0.1), torch.atan2(y, x)
        offset = torch.stack([(radius / centre).log() / math.log(ratio) for centre, ratio in BANDS])
        bands = torch.cos(math.pi / 2 * offset) * (offset.abs() < 1)
        bands *= ((HIGHEST - radius) / 8).clamp(0, 1) * torch.where(x == 0, 0.5, 1.0)
        buffers["bands"] = bands
        for name, first in [("odd", 1), ("even", 2)]:
            turns = range(first, HARMONICS + 1, 2)
            buffers[name] = torch.stack(
                [f(m * angle) for m in turns for f in (torch.cos, torch.sin)]
            )
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        real, imaginary = planes @ self.across_cos.T, -(planes @ self.across_sin.T)
        return (
            (self.down_cos @ real + self.down_sin @ imaginary).flatten(2),
            (self.down_cos @ imaginary - self.down_sin @ real).flatten(2),
        )

    def inverse(self, real: Tensor, imaginary: Tensor) -> Tensor:
        real, imaginary = real.unflatten(2, self.shape), imaginary.unflatten(2, self.shape)
        first = self.down_cos.T @ real - self.down_sin.T @ imaginary
        second = self.down_cos.T @ imaginary + self.down_sin.T @ real
        return 2 * (first @ self.across_cos - second @ self.across_sin)


def placement() -> Tensor:
    """(signs, slots): where each sign sits in the grid."""
    grid = torch.zeros(len(FILTERS), *GRID)
    for index, item in enumerate(FILTERS):
        coupling = COUPLINGS.index((item.source, item.channel))
        slot = (item.harmonic - 1) // 2 * 2 + item.sine
        grid[index, item.harmonic % 2, coupling, :, slot] = torch.tensor(PROFILES[item.profile])
    return grid.flatten(1)


class Edges(nn.Module):
    """How much fine detail there is at each point, relative to its surroundings."""

    def __init__(self) -> None:
        super().__init__()
        self.tight, self.fine, self.wide = Blur(0.6), Blur(1.25), Blur(3.5)

    def forward(self, luma: Tensor) -> Tensor:
        energy = (self.tight((luma - self.fine(luma)).square()) + 0.65).sqrt()
        around = self.wide(energy)
        relative: Tensor = (energy - around) / (around + 5)
        return relative


class SignatureEmbedder(nn.Module):
    opponent: Tensor
    slots: Tensor
    evenness: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.spectrum, self.edges, self.near, self.wide = Spectrum(), Edges(), Blur(2), Blur(4)
        typical = torch.tensor(TYPICAL)
        evenness = (1 / typical).repeat_interleave(3, 0)[..., None]
        self.register_buffer("evenness", evenness, persistent=False)
        self.register_buffer("opponent", OPPONENT[:1, :, None, None], persistent=False)
        amplitudes = torch.tensor([f.amplitude for f in FILTERS])
        amplitudes *= 1 + FOR_FLIPS * torch.from_numpy(MIRROR)
        self.register_buffer("slots", placement() * amplitudes[:, None], persistent=False)

    def forward(self, tiles: Tensor, signs: Tensor) -> Tensor:
        """RGB tiles in levels, and (signs,), to a change in the three opponent channels."""
        luma = (tiles * self.opponent).sum(1, keepdim=True)
        detail = luma - self.wide(luma)
        # Compressed, or one strong edge takes the whole budget; faint detail gets a faint mark.
        compressed = detail / (self.near(detail.square()).sqrt() + 10)
        real, imaginary = self.spectrum(torch.cat([compressed, self.edges(luma)], 1))

        grid = (signs[None] @ self.slots).reshape(GRID) * self.evenness
        even = (grid[0] @ self.spectrum.even * self.spectrum.bands).sum(1).unflatten(0, (2, 3))
        odd = (grid[1] @ self.spectrum.odd * self.spectrum.bands).sum(1).unflatten(0, (2, 3))
        real, imaginary = real[:, :, None], imaginary[:, :, None]
        return self.spectrum.inverse(
            (real * even - imaginary * odd).sum(1), (imaginary * even + real * odd).sum(1)
        )


class CrossSpectra(nn.Module):
    """The extractor, up to its trained last step."""

    opponent: Tensor
    cosines: Tensor
    whitening: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.spectrum, self.edges, self.near, self.wide = Spectrum(), Edges(), Blur(1.7), Blur(3.3)
        index = torch.arange(TILE)
        cosines = torch.cos(math.pi * index[:, None] * (index + 0.5) / TILE)
        radius = torch.hypot(index[:, None] / 2, index / 2)
        whitening = radius / 20 / (1 + (radius / 45) ** 6) * (1 - torch.exp(-((radius / 5) ** 2)))
        self.register_buffer("cosines", nn.functional.normalize(cosines), persistent=False)
        self.register_buffer("whitening", whitening, persistent=False)
        self.register_buffer("opponent", OPPONENT[..., None, None], persistent=False)

    def forward(self, tiles: Tensor) -> Tensor:
        """RGB tiles in levels to (tiles, slots)."""
        planes = nn.functional.conv2d(tiles, self.opponent)
        planes = torch.cat([planes, 13 * self.edges(planes[:, :1])], 1)
        # Through the DCT, which unlike the DFT sees no edge at the tile's border.
        white = self.cosines.T @ (self.cosines @ planes @ self.cosines.T * self.whitening)
        luma, chroma, edges = (white @ self.cosines).split([1, 2, 1], 1)
        # Natural colour mostly follows luma, in a proportion that is constant locally.
        chroma = chroma - luma * self.wide(chroma * luma) / (self.wide(luma.square()) + 4)
        energy = torch.cat([luma.square(), chroma.square().mean(1, True), edges.square()], 1)
        of_luma, of_chroma, of_edges = (self.near(energy) + 0.25).sqrt().split(1, 1)
        even_planes = torch.cat([luma / of_luma, chroma / of_chroma, edges / of_edges], 1)
        real, imaginary = self.spectrum(even_planes)

        to_real, to_imaginary = real[:, None, :3], imaginary[:, None, :3]
        from_real, from_imaginary = real[:, ::3, None], imaginary[:, ::3, None]
        even = (to_real * from_real + to_imaginary * from_imaginary).flatten(1, 2)
        odd = (to_imaginary * from_real - to_real * from_imaginary).flatten(1, 2)
        size = (even.square() + odd.square() + 1e-8).sqrt()
        softening = (size + 1e-3).rsqrt()  # a few strong frequencies must not rule
        bands = self.spectrum.bands
        spread = (size @ bands.square().T + 10).rsqrt()[..., None]
        sums = [
            ((part * softening)[:, :, None] * bands) @ shapes.T * spread
            for part, shapes in [(even, self.spectrum.even), (odd, self.spectrum.odd)]
        ]
        return torch.stack(sums, 1).flatten(1)
