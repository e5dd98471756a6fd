"""Writes the two ONNX graphs, and checks that they compute what torch does."""

import hashlib
import io
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from coprguard_cli import storage
from coprguard_cli.choices import DEFAULT_RATE
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.images.picture import Pixels
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.networks import WEIGHTS, Networks
from coprguard_cli.mark.v1 import FRAME, V1, WATERMARK_SIDE
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import agreement
from coprguard_cli.training.watermark.hinet import PictureLayer
from coprguard_cli.training.watermark.signature import CrossSpectra, SignatureEmbedder

IR_VERSION, OPSET = 9, 18
TOLERANCE = 2e-3
SHIPPED_EXTRACTOR = WEIGHTS / f"v{V1.number}" / "extractor.onnx"


class Embedder(nn.Module):
    def __init__(self, layer: PictureLayer) -> None:
        super().__init__()
        self.signature, self.picture = SignatureEmbedder(), layer.embedder

    def forward(
        self, tiles: Tensor, signs: Tensor, frames: Tensor, watermarks: Tensor, masks: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.signature(tiles, signs), self.picture(frames, watermarks, masks)


class Extractor(nn.Module):
    def __init__(self, layer: PictureLayer, head: nn.Linear) -> None:
        super().__init__()
        self.signature, self.layer = nn.Sequential(CrossSpectra(), head), layer

    def forward(self, tiles: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        return self.signature(tiles), self.layer.hinet.reveal(self.layer.iem(frames))


def with_shipped_extractor(layer: PictureLayer) -> nn.Linear:
    """Freeze the layer's extractor at the shipped weights, and return the signature's last step."""
    weights = {
        tensor.name.removeprefix("layer."): torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in onnx.load(SHIPPED_EXTRACTOR).graph.initializer
    }
    layer.freeze_extractor(weights)
    head = nn.Linear(*weights["signature.1.weight"].shape[::-1])
    head.load_state_dict({name: weights[f"signature.1.{name}"] for name in ("weight", "bias")})
    return head


def export(
    layer: PictureLayer, head: nn.Linear, folder: Path, views: list[Pixels], about: dict[str, Any]
) -> float:
    """Returns the largest difference between onnxruntime and torch on the views, over the rms.

    If `about` has `extractor_of`, the shipped extractor is named, not written again.
    """
    signs = CURRENT.signs(Seed.public("export"))
    inputs = {
        "tiles": np.concatenate([CURRENT.canvas.tiles(view) for view in views]),
        "signs": signs.signature,
        "frames": np.concatenate([CURRENT.canvas.frame(view) for view in views]),
        "watermarks": np.tile(signs.picture.reshape(-1, WATERMARK_SIDE), (len(views), 1, 1, 1)),
        "masks": np.random.default_rng(0).random((len(views), 1, FRAME, FRAME), np.float32),
    }
    seen = {name: inputs[name] for name in ("tiles", "frames")}
    checksums, expected = {}, []
    for name, module, given in [
        ("embedder.onnx", Embedder(layer), inputs),
        ("extractor.onnx", Extractor(layer, head), seen),
    ]:
        tensors = {label: torch.from_numpy(values) for label, values in given.items()}
        if name == SHIPPED_EXTRACTOR.name and "extractor_of" in about:
            graph = SHIPPED_EXTRACTOR.read_bytes()
        else:
            graph = _graph(module.eval(), tensors)
            storage.write_atomically(folder / name, graph)
        checksums[name] = hashlib.sha256(graph).hexdigest()
        with torch.no_grad():
            expected += [output.numpy() for output in module(**tensors)]

    threshold = agreement.safe_threshold(CURRENT, DEFAULT_RATE)
    card = {"mark_version": CURRENT.number, "threshold": threshold, "sha256": checksums, **about}
    storage.write_atomically(folder / "model.json", json.dumps(card, indent=2).encode() + b"\n")

    networks = Networks("cpu", folder)
    actual = [*networks.embed(**inputs), *networks.extract(**seen)]
    error = max(np.abs(a - b).max() / b.std() for a, b in zip(actual, expected, strict=True))
    if not error <= TOLERANCE:
        raise CoprGuardError(f"The exported graphs differ from torch by {error:.2g}.")
    return float(error)


def _graph(module: nn.Module, inputs: dict[str, Tensor]) -> bytes:
    batches = {"tiles": "tiles", "frames": "frames", "watermarks": "frames", "masks": "frames"}
    axes = {name: {0: batch} for name, batch in batches.items() if name in inputs}
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["by_tile", "by_frame"],
            dynamic_axes=axes | {"by_tile": {0: "tiles"}, "by_frame": {0: "frames"}},
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    model.ir_version = IR_VERSION
    for output, result in zip(model.graph.output, module(**inputs), strict=True):
        for declared, size in zip(
            output.type.tensor_type.shape.dim[1:], result.shape[1:], strict=True
        ):
            declared.dim_value = size  # the exporter leaves some fixed sizes symbolic
    serialised: bytes = model.SerializeToString()
    return serialised
