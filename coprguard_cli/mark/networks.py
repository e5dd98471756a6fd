"""The two ONNX graphs. The only module that imports onnxruntime."""

import contextlib
import ctypes
import hashlib
import io
import json
import os
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from coprguard_cli.choices import Device
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.mark.batching import Batcher
from coprguard_cli.mark.canvas import Vector

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import

import onnxruntime

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
# TF32 would make scores depend on the device; the exhaustive search repeats for each batch size.
CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
MOST_TILES = {CUDA: 32, CPU: 4}

onnxruntime.set_default_logger_severity(4)


class Networks:
    """Safe to share between threads."""

    def __init__(self, device: Device, folder: Path) -> None:
        self.cuda_problem = "" if device == "cpu" else cuda_problem()
        self.card, graphs = _read_weights(folder)
        wanted = device != "cpu" and not self.cuda_problem
        self._embedder, self._extractor = (_session(graph, cuda=wanted) for graph in graphs)
        # Asking for CUDA falls back silently: only a session knows what it runs on.
        self.device = "cuda" if self._extractor.get_providers()[0] == CUDA else "cpu"
        if wanted and self.device == "cpu":
            self.cuda_problem = "CUDA or cuDNN did not start; install coprguard's 'cuda' extra"
        if device == "cuda" and self.cuda_problem:
            raise CoprGuardError(f"CUDA cannot be used: {self.cuda_problem}. Try --device cpu.")
        self.extract = Batcher(self._extract) if self.device == "cuda" else self._extract

    def embed(
        self, tiles: Vector, signs: Vector, frames: Vector, watermarks: Vector
    ) -> tuple[Vector, Vector]:
        """The changes to the tiles and to the frames, before they are masked and scaled."""
        return _run(self._embedder, tiles, signs=signs, frames=frames, watermarks=watermarks)

    def _extract(self, tiles: Vector, frames: Vector) -> tuple[Vector, Vector]:
        """Each tile's signature features, and each frame's watermark."""
        return _run(self._extractor, tiles, frames=frames)


@cache
def shipped(number: int, device: Device) -> Networks:
    """The networks of one version of the mark."""
    return Networks(device, Path(str(resources.files("coprguard_weights")), f"v{number}"))


def cuda_problem() -> str:
    """Why CUDA is not worth trying, if so. Trying costs seconds of loading libraries."""
    if CUDA not in onnxruntime.get_available_providers():
        return "this build of onnxruntime has no CUDA support"
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver was found"
    return ""


def _read_weights(folder: Path) -> tuple[dict[str, Any], list[bytes]]:
    name = "model.json"
    try:
        card, graphs = json.loads((folder / name).read_bytes()), []
        checksums = card["sha256"]
        for name in ("embedder.onnx", "extractor.onnx"):
            graphs.append((folder / name).read_bytes())
            if hashlib.sha256(graphs[-1]).hexdigest() != checksums[name]:
                raise ValueError("wrong checksum")
    except (OSError, ValueError, KeyError, TypeError) as error:
        problem = f"The weights file {folder / name} is missing or damaged: reinstall coprguard."
        raise CoprGuardError(problem) from error
    return card, graphs


def _session(graph: bytes, *, cuda: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each file has a thread of its own
    options.log_severity_level = 4
    if not cuda:
        return onnxruntime.InferenceSession(graph, options, [CPU])
    with contextlib.redirect_stdout(io.StringIO()):  # both of these print their failures
        onnxruntime.preload_dlls()
        return onnxruntime.InferenceSession(graph, options, [(CUDA, CUDA_OPTIONS), CPU])


def _run(session: Any, tiles: Vector, **others: Vector) -> tuple[Vector, Vector]:
    """A long strip goes through in parts, which bounds the memory."""
    most = MOST_TILES[session.get_providers()[0]]
    results = [
        session.run(None, {"tiles": tiles[start : start + most], **others})
        for start in range(0, len(tiles), most)
    ]
    return np.concatenate([by_tile for by_tile, _ in results]), results[0][1]
