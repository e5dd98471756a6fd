from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from coprguard_cli.mark.networks import Networks
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.training.watermark import data, export, head, hinet, losses, signature, train
from tests.helpers import ROOT, fixed_key, folder_of, paint

torch.set_num_threads(1)


class StopError(Exception):
    pass


def stop_at(step):
    def progress(stage, done, total):
        if (stage, done) == ("Training", step):
            raise StopError

    return progress


def test_a_coupling_block_is_invertible():
    torch.manual_seed(0)
    block, cover, secret = hinet.Coupling(), 50 * torch.rand(1, 4, 8, 8), torch.randn(1, 4, 8, 8)
    back = block.reverse(*block(cover, secret))
    torch.testing.assert_close(back, (cover, secret), atol=1e-3, rtol=0)


def test_the_matrix_dft_is_the_dft():
    planes = torch.randn(1, 1, 160, 160, generator=torch.Generator().manual_seed(0))
    expected = torch.fft.fft2(planes, norm="ortho").roll(72, 2)[:, :, :145, :73].flatten(2)
    torch.testing.assert_close(
        torch.complex(*signature.Spectrum()(planes)), expected, atol=1e-4, rtol=0
    )


def test_the_shipped_signature_is_the_one_in_the_source():
    view, signs = np.array(paint()), CURRENT.signs(fixed_key().seed)
    tiles, frame = CURRENT.canvas.tiles(view), CURRENT.canvas.frame(view)
    change, _ = CURRENT.networks().embed(
        tiles, signs.signature, frame, signs.picture.reshape(1, 1, 48, 48), frame
    )
    given = torch.from_numpy(tiles)
    assert np.allclose(
        change, signature.SignatureEmbedder()(given, torch.from_numpy(signs.signature)), atol=1e-2
    )
    graph = onnx.load(ROOT / "weights/v1/extractor.onnx").graph
    trained = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    slots = signature.CrossSpectra()(given).numpy()
    expected = slots @ trained["signature.1.weight"].T + trained["signature.1.bias"]
    assert np.allclose(CURRENT.networks().extract(tiles, frame)[0], expected, atol=1e-2)


def test_the_head_removes_a_bias_that_unused_slots_share_and_passes_the_mark():
    torch.manual_seed(0)
    placement = signature.placement()
    styles = torch.randn(600, 2) @ torch.randn(2, placement.shape[1])
    readout = head.fit(styles[:500] + 0.05 * torch.randn(500, placement.shape[1]))
    assert head.bias_left(readout, styles[500:]) < 0.4
    torch.testing.assert_close(
        readout.weight @ placement.T, placement @ placement.T, atol=1e-4, rtol=0
    )


def test_the_embedder_learns_through_an_extractor_that_stays_as_it_is():
    torch.manual_seed(0)
    layer = hinet.PictureLayer()
    export.with_shipped_extractor(layer)
    frames, masks = data.frames([np.array(paint(number, (384, 384))) for number in range(2)])
    losses.conceal_and_reveal(layer, frames, masks).loss.backward()
    learning = {name.split(".")[0] for name, w in layer.named_parameters() if w.grad is not None}
    assert learning == {"embedder"}
    shipped = CURRENT.networks().extract(np.zeros((1, 3, 160, 160), "f4"), frames.numpy())[1]
    assert np.allclose(layer.hinet.reveal(layer.iem(frames)), shipped, atol=1e-2)


def test_training_resumes_exactly_and_shares_the_shipped_extractor(cli):
    folder = folder_of("pictures", range(2))
    command = "train", "watermark", folder, "-o", "whole", "--round-trips", 0
    assert cli(*command, "--steps", 4).status == 0
    with pytest.raises(StopError):
        train.train(folder, Path("parts"), 4, 0, 0, stop_at(3))
    train.train(folder, Path("parts"), 4, 0, 0, stop_at(1))
    card = Networks("cpu", Path("whole")).card
    assert Networks("cpu", Path("parts")).card == card
    assert card["sha256"]["extractor.onnx"] == CURRENT.networks().card["sha256"]["extractor.onnx"]
    assert not Path("whole/extractor.onnx").exists()
    assert cli(*command, "--steps", 5).status == 2


def test_a_new_extractor_learns_and_round_trips_fit_its_iem_alone(monkeypatch):
    """A blur stands for the autoencoder, whose weights would have to be downloaded."""
    monkeypatch.setattr(train.Autoencoder, "round_trip", lambda self, image: image.reduce(4))
    monkeypatch.setattr(train, "VALIDATIONS", 8)
    monkeypatch.setattr(train.round_trips, "STEPS_PER_TRIP", 2)
    folder = folder_of("pictures", range(2))
    checksums = []
    for trips in (0, 1):
        about = train.train(folder, Path("run"), 32, trips, 0, stop_at(None), extractor=True)
        checksums.append(Networks("cpu", Path("run")).card["sha256"])
    assert about["validation_z"]["32"] > about["validation_z"]["4"] + 1
    assert checksums[0]["embedder.onnx"] == checksums[1]["embedder.onnx"]
    assert checksums[0]["extractor.onnx"] != checksums[1]["extractor.onnx"]
    assert {"with_iem", "without_iem"} <= about["validation_z_after_autoencoder"].keys()
