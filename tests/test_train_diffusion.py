import json
import os
import shlex
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler
from PIL import Image

from coprguard_cli.errors import UsageError
from coprguard_cli.generators import devices, files, metadata, suspect
from coprguard_cli.progress import silent
from coprguard_cli.statistics.agreement import DETECTED
from coprguard_cli.training.diffusion import data, fit, lora, models, sample
from coprguard_cli.training.diffusion.run import run
from coprguard_cli.training.diffusion.settings import PRESETS, Settings
from tests import pipelines
from tests.helpers import folder_of, p_value

torch.set_num_threads(1)
CPU = torch.device("cpu")
TINY = Settings(
    model="pixel", resolution=128, crop=32, steps=3, batch=2, samples=2, sampling_steps=2
)
TINY_OPTIONS = shlex.split(
    "--resolution 128 --crop 32 --steps 3 --batch 2 --samples 2 --sampling-steps 2"
)


class StopError(Exception):
    pass


def pixels(path):
    return np.array(Image.open(path))


@pytest.fixture
def pictures():
    return folder_of("pictures", range(4))


def test_the_chosen_share_is_marked_and_divided_among_the_artists():
    settings = Settings(resolution=256, marked=0.5, artists=2)
    items = data.prepare(folder_of("pictures", range(8), (400, 300)), settings, silent)
    owners = [
        [
            number
            for number in range(3)
            if p_value(item.marked or item.clean, data.numbered_key(number)) <= DETECTED
        ]
        for item in items
    ]
    assert sorted(owners) == [[]] * 4 + [[0], [0], [1], [1]]
    assert {item.clean.size for item in items} == {(256, 256)}


def test_the_command_writes_figures_a_sheet_and_a_model_to_fine_tune(cli, pictures):
    first = cli(
        "train", "diffusion", pictures, "-o", "run", "--model", "pixel", *TINY_OPTIONS, "--flip"
    )
    assert first.status == 0
    results = json.loads(Path("run/results.json").read_text())
    assert results["audits"]["control"]["verdict"] == "not_detected"
    assert (results["marked_pictures"], Image.open("run/samples.png").height) == (4, 3 * 212)

    tune = ["--model", "run/control/model", "--adapter", "convolutions", "--baseline", "--tiled"]
    tune += ["--probe", "--no-control"]
    assert (
        "with baseline"
        in cli("train", "diffusion", pictures, "-o", "lora", *tune, *TINY_OPTIONS).out
    )
    probed = json.loads(Path("lora/results.json").read_text())["probes"]["marked"]
    assert (probed["verdict"], probed["gap"] != 0) == ("not_detected", True)
    assert not np.array_equal(
        pixels("lora/base/samples/0000.png"), pixels("lora/marked/samples/0000.png")
    )
    assert (
        "different settings"
        in cli("train", "diffusion", pictures, "-o", "run", *tune, *TINY_OPTIONS).err
    )


def test_a_resumed_run_equals_a_whole_one(pictures, monkeypatch):
    monkeypatch.setattr(fit, "CHECKPOINT_STEPS", 2)
    settings, steps = replace(TINY, steps=5, control=False), []

    def stop_once(stage, done, total):
        steps.extend([done] if stage == "Training" else [])
        if steps == [1, 2, 3]:
            steps.append("stop")
            raise StopError

    run(pictures, Path("whole"), settings, silent)
    with pytest.raises(StopError):
        run(pictures, Path("parts"), settings, stop_once)
    run(pictures, Path("parts"), settings, stop_once)
    assert steps == [1, 2, 3, "stop", 3, 4, 5]
    assert np.array_equal(
        *(pixels(f"{name}/marked/samples/0001.png") for name in ("whole", "parts"))
    )


@pytest.mark.parametrize(
    ("adapter", "kinds"),
    [
        ("attention", {"to_q"}),
        ("feed-forward", {"to_q", ".ff."}),
        ("convolutions", {"to_q", "conv1"}),
    ],
)
def test_each_adapter_trains_its_own_layers_alone(adapter, kinds):
    model = models.load(Settings(model="latent"), 0, CPU)
    lora.add(model, adapter, 4)
    names = [name for name, weight in model.denoiser.named_parameters() if weight.requires_grad]
    assert all("lora" in name for name in names)
    assert {kind for kind in ("to_q", ".ff.", "conv1") if kind in " ".join(names)} == kinds


def test_stable_diffusion_with_captions_prompts_and_cached_latents(
    stable_diffusion, pictures, home
):
    (pictures / "0.txt").write_text("a red fox", "utf-8-sig")
    settings = replace(
        TINY, model=stable_diffusion, adapter="feed-forward", prompt="a cat", control=False
    )
    assert [item.caption for item in data.prepare(pictures, settings, silent)][:2] == [
        "a red fox",
        "a cat",
    ]
    assert run(pictures, Path("run"), settings, silent)["audits"]["marked"]["images"] == 2
    cached = {path: path.stat().st_mtime_ns for path in (home / "cache/latents").iterdir()}
    run(pictures, Path("again"), replace(settings, prompt="a dog"), silent)
    assert len(cached) == 4 + 2
    assert len(list((home / "cache/latents").iterdir())) == 4 + 2 + 2
    assert not np.array_equal(
        *(pixels(f"{name}/marked/samples/0000.png") for name in ("run", "again"))
    )


def test_a_new_models_sampler_keeps_its_noise_schedule():
    scheduler = models.new_scheduler(latent=True)
    assert torch.equal(DDIMScheduler.from_config(scheduler.config).betas, scheduler.betas)


def test_the_papers_preset(pictures):
    settings = Settings(**PRESETS["paper"])
    assert (settings.batch, settings.learning_rate, settings.decay) == (32, 1e-4, False)
    model = models.load(settings, 0, CPU)
    assert list(model.denoiser.config.block_out_channels) == [128, 128, 256, 384, 512]
    torch.testing.assert_close(model.schedule.scheduler.betas, torch.linspace(1e-4, 0.02, 1000))

    seen = []
    for attention in model.denoiser.down_blocks[3].attentions:
        attention.register_forward_pre_hook(
            lambda layer, x: seen.append((layer.heads, x[0].shape[-1]))
        )
    assert sample.draw(model, replace(settings, sampling_steps=1), 0).size == (128, 128)
    assert set(seen) == {(1, 16)}


@pytest.mark.parametrize(("sampler", "steps"), [("ddpm", 1000), ("ddim", 100), ("ddim", 1000)])
def test_the_papers_samplers_find_a_known_answer(sampler, steps):
    """A perfect denoiser for a data set of one grey picture must draw that picture."""
    model, times = models.load(TINY, 0, CPU), []
    scheduler = model.schedule.scheduler
    scheduler.register_to_config(steps_offset=1)  # as Stable Diffusion has it

    def perfect(noisy, time, given):
        times.append(int(time))
        kept = scheduler.alphas_cumprod[time]
        return (noisy - kept.sqrt() * 0.5) / (1 - kept).sqrt()

    model.predict = perfect
    settings = replace(TINY, resolution=32, sampler=sampler, sampling_steps=steps)
    image = sample.draw(model, settings, 0)
    assert (len(set(times)), np.unique(image).tolist()) == (steps, [191])


def test_guidance_extrapolates_from_the_classless_prediction():
    settings = replace(TINY, classes=True, resolution=32)
    model, labels = models.load(settings, 2, CPU), []
    model.denoiser.class_embedding.register_forward_pre_hook(
        lambda _, x: labels.append(x[0].tolist())
    )
    plain, guided = (sample.draw(model, replace(settings, guidance=g), 1) for g in (1.0, 1.8))
    assert labels == [[2, 0]] * 4
    assert not np.array_equal(plain, guided)


def test_subfolders_become_the_classes_of_the_saved_model():
    Path("pictures").mkdir()
    for name, numbers in [("cats", range(2)), ("dogs", range(2, 4))]:
        folder_of(f"pictures/{name}", numbers)
    settings = replace(TINY, classes=True, samples=1, control=False)
    run(Path("pictures"), Path("run"), settings, silent)
    assert models.load(replace(TINY, model="run/marked/model"), 0, CPU).classes == 2


def test_two_processes_under_accelerate(pictures):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    command = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes",
        "2",
    ]
    command += [
        "--main_process_ip",
        "127.0.0.1",
        "--main_process_port",
        port,
        "-m",
        "coprguard_cli",
    ]
    command += ["train", "diffusion", pictures, "-o", "two", "--model", "pixel", *TINY_OPTIONS]
    on_cpu = os.environ | {
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1],
    }
    result = subprocess.run(command, capture_output=True, text=True, env=on_cpu)
    assert result.returncode == 0, result.stderr
    assert json.loads(Path("two/settings.json").read_text())["processes"] == 2
    assert result.stdout.count("Figures and samples") == 1
    assert len(list(Path("two").glob("*/samples/*.png"))) == 4


def test_impossible_settings_are_refused_before_the_folder_is_claimed(pictures):
    with pytest.raises(UsageError, match="crop"):
        Settings(resolution=128, crop=256)
    with pytest.raises(UsageError, match="multiples of 16"):
        run(pictures, Path("run"), replace(TINY, model="paper", resolution=256, crop=136), silent)
    assert not Path("run").exists()


@pytest.mark.parametrize("family", ["sdxl", "flux"])
def test_a_half_precision_pipeline_trains_and_its_adapter_loads_again(family, cli, monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: False)
    monkeypatch.setattr("accelerate.state.AcceleratorState._shared_state", {})
    trained, save = [], lora.save
    monkeypatch.setattr(
        lora, "save", lambda model, *rest: (trained.append(model), save(model, *rest))
    )
    pipelines.FAMILIES[family]().to(torch.float16).save_pretrained("base")
    options = ["--model", "base", "--adapter", "kohya", "--marked", "0", "--flip", *TINY_OPTIONS]
    assert cli("train", "diffusion", folder_of("art", [0]), "-o", "run", *options).status == 0
    assert json.loads(Path("run/settings.json").read_text())["learning_rate"] == 1e-4

    path = Path("run/control/adapter.safetensors")
    training = metadata.parse(files.header(path).metadata)
    assert (training.buckets, training.flips, training.pictures) == (((128, 128),), True, 1)
    assert files.header(path).has("lora_unet_middle_block_1_proj_in") == (family == "sdxl")
    loaded, noisy = suspect.load(path, "base", CPU), torch.randn(1, trained[0].channels, 8, 8)
    wanted, on, off = (
        model.predict(noisy, torch.tensor([100]), model.condition("a"))
        for model in (trained[0], loaded.model, loaded.base)
    )
    assert (on - wanted).norm() < 0.05 * (off - wanted).norm()
