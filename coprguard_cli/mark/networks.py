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

WEIGHTS = Path(str(resources.files("coprguard_weights")))

onnxruntime.disable_telemetry_events()  # Windows ignores the variable
onnxruntime.set_default_logger_severity(4)


class Networks:
    """Safe to share between threads."""

    def __init__(self, device: Device, folder: Path) -> None:
        self.cuda_problem = "" if device == "cpu" else cuda_problem()
        self.card, graphs = _read_weights(folder)
        wanted = device != "cpu" and not self.cuda_problem
        on_cuda = _cuda_sessions(graphs) if wanted else None
        self.device = "cuda" if on_cuda else "cpu"
        if wanted and not on_cuda:
            self.cuda_problem = "CUDA or cuDNN did not start; install coprguard's 'cuda' extra"
        if device == "cuda" and self.cuda_problem:
            raise CoprGuardError(f"CUDA cannot be used: {self.cuda_problem}. Try --device cpu.")
        self._embedder, self._extractor = on_cuda or [_session(graph, [CPU]) for graph in graphs]
        self.extract = Batcher(self._extract) if self.device == "cuda" else self._extract

    def embed(
        self, tiles: Vector, signs: Vector, frames: Vector, watermarks: Vector, masks: Vector
    ) -> tuple[Vector, Vector]:
        """The patterns for the tiles and for the frames, before they are masked and scaled.

        `masks` holds the levels by which each frame's pattern will be multiplied.
        """
        others = {"signs": signs, "frames": frames, "watermarks": watermarks, "masks": masks}
        return _run(self._embedder, tiles, **others)

    def _extract(self, tiles: Vector, frames: Vector) -> tuple[Vector, Vector]:
        """Each tile's signature features, and each frame's watermark."""
        return _run(self._extractor, tiles, frames=frames)


@cache
def shipped(device: Device) -> Networks:
    return Networks(device, WEIGHTS / "v2")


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
    """A card may name an earlier version, in `extractor_of`, whose shipped extractor it shares."""
    path = folder / "model.json"
    try:
        card, graphs = json.loads(path.read_bytes()), []
        checksums = card["sha256"]
        shared = WEIGHTS / f"v{card['extractor_of']}" if "extractor_of" in card else folder
        for path in (folder / "embedder.onnx", shared / "extractor.onnx"):
            graphs.append(path.read_bytes())
            if hashlib.sha256(graphs[-1]).hexdigest() != checksums[path.name]:
                raise ValueError("wrong checksum")
    except (OSError, ValueError, KeyError, TypeError) as error:
        problem = f"The weights file {path} is missing or damaged: reinstall coprguard."
        raise CoprGuardError(problem) from error
    return card, graphs


def _session(graph: bytes, providers: list[Any]) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each file has a thread of its own
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers)


def _cuda_sessions(graphs: list[bytes]) -> list[Any] | None:
    """None unless each graph really runs there.

    Asking for CUDA falls back silently, and a missing cuDNN or an unsupported GPU fails only at
    the first convolution.
    """
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # onnxruntime prints its failures
            onnxruntime.preload_dlls()
            sessions = [_session(graph, [(CUDA, CUDA_OPTIONS), CPU]) for graph in graphs]
            for session in sessions:
                if session.get_providers()[0] != CUDA:
                    return None
                session.disable_fallback()
                session.run(None, {given.name: _ones(given) for given in session.get_inputs()})
    except Exception:  # onnxruntime's errors share no narrower class
        return None
    return sessions


def _ones(given: Any) -> Vector:
    """The smallest input of a declared shape."""
    return np.ones([size if isinstance(size, int) else 1 for size in given.shape], np.float32)


def _run(session: Any, tiles: Vector, **others: Vector) -> tuple[Vector, Vector]:
    """A long strip goes through in parts, which bounds the memory."""
    most = MOST_TILES[session.get_providers()[0]]
    results = [
        session.run(None, {"tiles": tiles[start : start + most], **others})
        for start in range(0, len(tiles), most)
    ]
    return np.concatenate([by_tile for by_tile, _ in results]), results[0][1]
