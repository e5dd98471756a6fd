import re
import shutil
import time
from functools import cache
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import onnx
import pytest

from coprguard_cli import workers
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.jobs import doctor
from coprguard_cli.jobs.protect import ProtectOptions, protect
from coprguard_cli.mark import networks, version
from coprguard_cli.mark.batching import Batcher
from coprguard_cli.mark.versions import CURRENT
from tests.helpers import ROOT, fixed_key, paint

GRAPHS = ["v2/embedder.onnx", "v1/extractor.onnx"]
CUDA_KERNELS = set((ROOT / "tests" / "cuda_kernels.txt").read_text().splitlines()[-1].split())


def inputs(count):
    views = [np.array(paint(number, (256, 256))) for number in range(count)]
    return tuple(
        np.concatenate([cut(v) for v in views])
        for cut in (CURRENT.canvas.tiles, CURRENT.canvas.frame)
    )


@pytest.fixture
def cuda():
    found = networks.Networks("auto", ROOT / "weights/v2")
    if found.device != "cuda":
        pytest.skip(f"no CUDA: {found.cuda_problem}")
    return found


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs_suit_the_cuda_provider(name):
    model = onnx.load(ROOT / "weights" / name)
    assert (model.ir_version, [o.version for o in model.opset_import]) == (9, [18])
    assert {node.op_type for node in model.graph.node} - {"Constant"} <= CUDA_KERNELS
    for value in [*model.graph.input, *model.graph.output]:
        assert all(size.dim_value for size in value.type.tensor_type.shape.dim[1:])


def test_the_extractor_takes_no_key():
    graph = onnx.load(ROOT / "weights/v1" / "extractor.onnx").graph
    assert [value.name for value in graph.input] == ["tiles", "frames"]


def test_the_weights_fit_in_ten_megabytes():
    assert sum((ROOT / "weights" / name).stat().st_size for name in GRAPHS) <= 10**7


def test_results_do_not_depend_on_the_batch_size():
    tiles, frames = inputs(networks.MOST_TILES[networks.CUDA] + 2)
    together = CURRENT.networks().extract(tiles, frames)
    alone = CURRENT.networks().extract(tiles[-1:], frames[-1:])
    for many, one in zip(together, alone, strict=True):
        assert many[-1] == pytest.approx(one[0], abs=1e-3)


def test_requests_that_arrive_during_a_call_share_the_next_one():
    sizes = []

    def run(tiles, frames):
        sizes.append(len(frames))
        while len(sizes) == 1 and len(batcher._waiting) + sizes[0] < 6:
            time.sleep(0.001)
        return tiles + 100, frames + 200

    batcher = Batcher(run)
    answers = workers.in_order(lambda n: batcher(np.full(n, n), np.full(1, n)), range(1, 7), 6)
    for n, (by_tile, by_frame) in enumerate(answers, 1):
        assert (by_tile.tolist(), by_frame.tolist()) == ([100 + n] * n, [200 + n])
    assert len(sizes) <= 2


@pytest.mark.parametrize("name", [*GRAPHS, "v2/model.json"])
def test_damaged_weights_are_named(name, tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "weights", tmp_path / "weights")
    monkeypatch.setattr(networks, "WEIGHTS", folder)
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(CoprGuardError, match=f"{name[3:]} is missing or damaged"):
        networks.Networks("cpu", folder / "v2")


def test_cuda_that_does_not_start_falls_back_in_silence(monkeypatch, capfd):
    if CURRENT.networks().device == "cuda":
        pytest.skip("CUDA does start here")
    monkeypatch.setattr(networks, "cuda_problem", lambda: "")
    assert networks.Networks("auto", ROOT / "weights/v2").device == "cpu"
    assert capfd.readouterr() == ("", "")
    with pytest.raises(CoprGuardError, match="CUDA cannot be used"):
        networks.Networks("cuda", ROOT / "weights/v2")


class StandIn:
    """A session that claims to be on a GPU. It computes on the CPU, and then applies `fault`."""

    def __init__(self, real, gpu):
        self.real, self.gpu = real, gpu

    def get_providers(self):
        return [networks.CUDA]

    def disable_fallback(self):
        pass

    def run(self, names, given):
        self.gpu.calls += 1
        return [self.gpu.fault(output, given) for output in self.real.run(names, given)]


@pytest.fixture
def gpu(monkeypatch):
    real, gpu = networks._session, SimpleNamespace(calls=0, fault=lambda output, given: output)

    def session(graph, providers):
        opened = real(graph, [networks.CPU])
        return opened if providers == [networks.CPU] else StandIn(opened, gpu)

    monkeypatch.setattr(networks, "cuda_problem", lambda: "")
    monkeypatch.setattr(networks, "_session", session)
    monkeypatch.setattr(networks.onnxruntime, "preload_dlls", lambda: None, raising=False)
    monkeypatch.setattr(version, "shipped", cache(networks.shipped.__wrapped__))
    return gpu


def failing(words):
    return Mock(side_effect=RuntimeError(f"{words}\nand a long trace"))


def test_a_gpu_that_differs_only_by_rounding_is_used(gpu):
    gpu.fault = lambda output, given: output * np.float32(1.0001)
    found, tried = CURRENT.networks("auto"), gpu.calls
    found.extract(*inputs(1))
    assert (found.device, found.cuda_problem, tried, gpu.calls) == ("cuda", "", 2, 3)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (failing("no libcudnn.so.9"), r"did not start \(no libcudnn.so.9\)"),
        (lambda output, given: output * 1.02, "differ from the CPU's"),
        (lambda output, given: output * np.nan, "differ from the CPU's"),
        (lambda output, given: output * ("signs" in given), "differ from the CPU's"),
        (lambda output, given: output * ("signs" not in given), "differ from the CPU's"),
    ],
)
def test_a_gpu_that_fails_its_trial_is_left_out_and_doctor_says_why(gpu, cli, fault, reason):
    gpu.fault = fault
    result = cli("doctor", "--json").json
    assert (result["device"], result["self_test"]) == ("cpu", True)
    assert re.search(reason, result["cuda_problem"])
    with pytest.raises(CoprGuardError, match=f"CUDA cannot be used: .*{reason}"):
        CURRENT.networks("cuda")


def test_a_gpu_that_fails_during_a_run_costs_no_picture(gpu, key):
    for number in range(3):
        paint(number, (256, 256)).save(f"{number}.png")
    found, demanded = CURRENT.networks("auto"), CURRENT.networks("cuda")
    gpu.fault = failing("out of memory")
    result = protect([f"{number}.png" for number in range(3)], ProtectOptions(jobs=3))
    assert [file.status for file in result.files] == ["protected"] * 3
    assert found.device == "cpu"
    assert doctor.diagnose().cuda_problem == "the GPU failed while working (out of memory)"
    with pytest.raises(CoprGuardError, match=r"out of memory.*Try --device cpu"):
        demanded.extract(*inputs(1))


@pytest.mark.cuda
def test_cuda_reads_as_the_cpu_does(cuda):
    view = np.array(paint())
    for ours, theirs in zip(
        CURRENT.read(cuda, view), CURRENT.read(CURRENT.networks("cpu"), view), strict=True
    ):
        assert ours == pytest.approx(theirs, abs=2e-3)


@pytest.mark.cuda
def test_cuda_marks_as_the_cpu_does(cuda):
    (tiles, frames), signs = inputs(1), CURRENT.signs(fixed_key().seed)
    given = tiles, signs.signature, frames, signs.picture.reshape(1, 1, 48, 48), frames / 100
    for ours, theirs in zip(cuda.embed(*given), CURRENT.networks("cpu").embed(*given), strict=True):
        assert ours == pytest.approx(theirs, abs=5e-3)
