"""The two ONNX graphs. The only module that imports onnxruntime."""

import contextlib
import ctypes
import hashlib
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor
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
EMBEDDER, EXTRACTOR = 0, 1
TEST_RANGES = {
    "tiles": (100, 150),
    "frames": (100, 150),
    "masks": (1, 2),
    "signs": (-1, 1),
    "watermarks": (-1, 1),
}
"""Of the noise that a GPU is tried on: the first three are in levels."""
TOLERANCE = 5e-3
"""How far a GPU's result may be from the CPU's, over its spread. torch's is within 0.002."""

WEIGHTS = Path(str(resources.files("coprguard_weights")))

onnxruntime.disable_telemetry_events()  # Windows ignores the variable
onnxruntime.set_default_logger_severity(4)


class Networks:
    """Safe to share between threads.

    With 'auto', a GPU is used once it has given the CPU's results for a test tile, and until it
    first fails. `cuda_problem` then says why it is not.
    """

    def __init__(self, device: Device, folder: Path) -> None:
        self.card, graphs = _read_weights(folder)
        self._needs_cuda, self.cuda_problem = device == "cuda", ""
        with ThreadPoolExecutor() as pool:  # onnxruntime frees the interpreter while it loads
            self._on_cpu = list(pool.map(lambda graph: _session(graph, [CPU]), graphs))
        self._on_cuda: list[Any] | None = None
        if device != "cpu" and (problem := cuda_problem() or self._try_cuda(graphs)):
            self._leave_cuda(problem)
        self._batched = Batcher(self._extract)

    @property
    def device(self) -> str:
        """Where the next call will run."""
        return "cuda" if self._on_cuda else "cpu"

    def embed(
        self, tiles: Vector, signs: Vector, frames: Vector, watermarks: Vector, masks: Vector
    ) -> tuple[Vector, Vector]:
        """The patterns for the tiles and for the frames, before they are masked and scaled.

        `masks` holds the levels by which each frame's pattern will be multiplied.
        """
        others = {"signs": signs, "frames": frames, "watermarks": watermarks, "masks": masks}
        return self._run(EMBEDDER, tiles, others)

    def extract(self, tiles: Vector, frames: Vector) -> tuple[Vector, Vector]:
        """Each tile's signature features, and each frame's watermark."""
        return (self._batched if self._on_cuda else self._extract)(tiles, frames)

    def _extract(self, tiles: Vector, frames: Vector) -> tuple[Vector, Vector]:
        return self._run(EXTRACTOR, tiles, {"frames": frames})

    def _run(self, graph: int, tiles: Vector, others: dict[str, Vector]) -> tuple[Vector, Vector]:
        if sessions := self._on_cuda:
            try:
                return _run_in_parts(sessions[graph], tiles, others, MOST_TILES[CUDA])
            except Exception as error:  # onnxruntime's errors share no narrower class
                self._leave_cuda(f"the GPU failed while working ({_first_line(error)})")
        return _run_in_parts(self._on_cpu[graph], tiles, others, MOST_TILES[CPU])

    def _try_cuda(self, graphs: list[bytes]) -> str:
        """Why the GPU cannot be used. If it can, it now is.

        Asking for CUDA falls back silently, and a missing cuDNN or an unsupported GPU fails only at
        the first convolution. So each graph is run, and compared with the CPU.
        """
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # onnxruntime prints its failures
                onnxruntime.preload_dlls()
                sessions = [_session(graph, [(CUDA, CUDA_OPTIONS), CPU]) for graph in graphs]
                for session in sessions:
                    if session.get_providers()[0] != CUDA:
                        raise RuntimeError("onnxruntime could not load them")
                    session.disable_fallback()
                if not all(map(_agree, sessions, self._on_cpu, strict=True)):
                    return "the GPU's results differ from the CPU's; update its driver"
        except Exception as error:
            cause = _first_line(error)
            return f"CUDA or cuDNN did not start ({cause}); install coprguard's 'cuda' extra"
        self._on_cuda = sessions
        return ""

    def _leave_cuda(self, problem: str) -> None:
        """Go on with the CPU, unless CUDA was asked for by name."""
        if self._needs_cuda:
            raise CoprGuardError(f"CUDA cannot be used: {problem}. Try --device cpu.")
        self._on_cuda, self.cuda_problem = None, problem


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


def _agree(session: Any, trusted: Any) -> bool:
    """Whether two sessions of a graph give the same results for one tile and one frame."""
    chance, inputs = np.random.default_rng(0), {}
    for given in trusted.get_inputs():
        shape = [size if isinstance(size, int) else 1 for size in given.shape]
        inputs[given.name] = chance.uniform(*TEST_RANGES[given.name], shape).astype(np.float32)
    pairs = zip(session.run(None, inputs), trusted.run(None, inputs), strict=True)
    return all(np.abs(ours - right).max() <= TOLERANCE * right.std() for ours, right in pairs)


def _run_in_parts(
    session: Any, tiles: Vector, others: dict[str, Vector], most_tiles: int
) -> tuple[Vector, Vector]:
    """A long strip goes through in parts, which bounds the memory."""
    results = [
        session.run(None, {"tiles": tiles[start : start + most_tiles], **others})
        for start in range(0, len(tiles), most_tiles)
    ]
    return np.concatenate([by_tile for by_tile, _ in results]), results[0][1]


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
