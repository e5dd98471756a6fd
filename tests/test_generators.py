"""Each family and format is checked against the library that wrote or defines it."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from diffusers import DDIMScheduler, DDPMScheduler, FlowMatchEulerDiscreteScheduler
from diffusers.loaders.single_file_utils import convert_flux_transformer_checkpoint_to_diffusers
from lycoris.modules import FullModule, LoConModule, LohaModule, LokrModule, NormModule
from peft import LoHaConfig, LoKrConfig, LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save_file
from torch import nn

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators import bases, layer_names, sampling, suspect
from coprguard_cli.generators.devices import CPU, WORK_BYTES, Memory, weight_bytes
from coprguard_cli.generators.schedule import Schedule
from tests import pipelines

torch.set_num_threads(1)
FILE = Path("style.safetensors")
TO_Q = "lora_unet_mid_block_attentions_0_transformer_blocks_0_attn1_to_q"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("bases")
    for family, build in pipelines.FAMILIES.items():
        build().save_pretrained(root / family)
    return {family: str(root / family) for family in pipelines.FAMILIES}


def load(name):
    return bases.load(str(name), Memory(CPU))


@torch.no_grad()
def output(generator):
    noisy = torch.randn(1, generator.channels, 8, 12, generator=torch.Generator().manual_seed(1))
    return generator.predict(noisy, torch.tensor([100]), generator.condition("a fox"))


def assert_loads_as(reference, path, base, before):
    loaded, wanted = suspect.load(Path(path), base, CPU), output(reference)
    assert (wanted - before).abs().max() > 0.01
    torch.testing.assert_close(output(loaded.model), wanted, atol=1e-4, rtol=1e-4)
    assert torch.equal(output(loaded.base), before)


@torch.no_grad()
def disturb(parameters):
    for weight in parameters:
        weight += 0.1 * torch.randn_like(weight)


def save(tensors, path=FILE, metadata=None):
    save_file(
        {name: t.detach().contiguous().clone() for name, t in tensors.items()}, path, metadata
    )


@pytest.mark.parametrize("family", pipelines.FAMILIES)
def test_sampling_equals_the_familys_own_pipeline(family, folders, monkeypatch):
    monkeypatch.setattr(sampling, "has_bfloat16", lambda device: False)
    model = load(folders[family])
    how = sampling.Sampling(64, steps=3, guidance=3.0)
    *_, (_, ours) = sampling.denoise(model, how, model.condition("a fox"), model.condition(), 5)

    pipeline, options = model.pipeline, {"max_sequence_length": pipelines.TOKENS}
    pipeline.set_progress_bar_config(disable=True)
    noise = torch.randn(1, model.channels, 8, 8, generator=torch.Generator().manual_seed(5))
    if family == "flux":
        noise, ours = (pipeline._pack_latents(x, 1, 2, 8, 8) for x in (noise, ours[None]))
    else:
        pipeline.scheduler = DDIMScheduler.from_config(pipeline.scheduler.config)
        options = {"negative_prompt": ""}
    options |= {"height": 64, "width": 64, "num_inference_steps": 3, "guidance_scale": 3.0}
    theirs = pipeline("a fox", latents=noise, output_type="latent", **options).images
    torch.testing.assert_close(ours.reshape(theirs.shape), theirs, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction", "sample", "flow"])
def test_a_perfect_output_stands_for_the_clean_picture(prediction):
    flows = prediction == "flow"
    scheduler = (
        FlowMatchEulerDiscreteScheduler() if flows else DDPMScheduler(prediction_type=prediction)
    )
    schedule, (clean, noise) = Schedule(scheduler), torch.randn(2, 1, 4, 2, 2)
    times = torch.tensor([schedule.time_at(0.5)])
    noisy, target = schedule.noised(clean, noise, times), schedule.target(clean, noise, times)
    torch.testing.assert_close(schedule.clean_guess(noisy, target, times), clean)
    ratio = schedule.noised(0, 1, times) / schedule.noised(1, 0, times)
    assert float(ratio) == pytest.approx(0.5, abs=0.01)
    if not flows:
        theirs = scheduler.step(target, times[0], noisy).pred_original_sample
        torch.testing.assert_close(theirs, clean.clamp(-1, 1))


def lycoris(named_layers, kind, **options):
    """Applies LyCORIS's own modules, as its trainer would, and gives the tensors that it saves."""
    tensors = {}
    for name, layer in named_layers:
        module = kind(name, layer, lora_dim=2, alpha=1, **options)
        module.apply_to()
        disturb(module.parameters())
        tensors |= {f"{name}.{part}": tensor for part, tensor in module.state_dict().items()}
    return tensors


def kohya_layers(model, kinds):
    prefixes = {"unet": "lora_unet_", "text_encoder": "lora_te1_text_model_"}
    for part, network in model.networks.items():
        for name, layer in network.named_modules():
            if isinstance(layer, kinds):
                if part == "unet" and model.is_sdxl:
                    name = layer_names.stability_name(network, name)
                yield prefixes.get(part, "lora_te2_") + name.replace(".", "_"), layer


@pytest.mark.parametrize(
    ("family", "kind", "options"),
    [
        ("sdxl", LoConModule, {}),
        ("sd1", LoConModule, {"use_tucker": True}),
        ("sd1", LoConModule, {"weight_decompose": True}),
        ("sd1", LoConModule, {"weight_decompose": True, "wd_on_out": False}),
        ("sdxl", LohaModule, {}),
        ("sd1", LohaModule, {"use_tucker": True, "weight_decompose": True}),
        ("sdxl", LokrModule, {"factor": 2}),
        ("sd1", LokrModule, {"factor": 2, "use_tucker": True}),
        ("sd1", LokrModule, {"full_matrix": True}),
        ("sd1", FullModule, {}),
    ],
)
def test_kohya_and_lycoris_files(family, kind, options, folders):
    model = load(folders[family])
    before, layers = output(model), list(kohya_layers(model, (nn.Linear, nn.Conv2d)))
    if kind is FullModule:  # which takes its layer's weight away, and the U-Net reads some
        layers = [(name, layer) for name, layer in layers if "to_v" in name or "conv2" in name]
    tensors = lycoris(layers, kind, **options)
    save(tensors | lycoris(kohya_layers(model, (nn.LayerNorm, nn.GroupNorm)), NormModule))
    assert_loads_as(model, FILE, folders[family], before)


def test_kohyas_sdxl_names_as_diffusers_reads_them(folders):
    model, scratch = load(folders["sdxl"]), load(folders["sdxl"])
    layers = [
        p for p in kohya_layers(scratch, nn.Linear) if re.search("unet.*(attn|ff|proj)", p[0])
    ]
    save(lycoris(layers, LoConModule))
    before = output(model)
    model.pipeline.load_lora_weights(".", weight_name=FILE.name)
    assert_loads_as(model, FILE, folders["sdxl"], before)


@pytest.mark.parametrize("options", [{}, {"weight_decompose": True}])
def test_kohyas_flux_files_stack_several_layers(options, folders):
    """diffusers' own converter says where each row of each of Flux's matrices belongs."""
    model = load(folders["flux"])
    before, table = output(model), layer_names.table({"transformer": model.denoiser})
    names = [f"double_blocks.0.{name}" for name in layer_names.FLUX_DOUBLE]
    names += [f"single_blocks.0.{name}" for name in layer_names.FLUX_SINGLE]
    tensors, merged = {}, {}
    for name in [*names, *layer_names.FLUX_ENDS, "final_layer.adaLN_modulation.1"]:
        weight = torch.cat(
            [layer.weight for layer in table[layer_names.flat(name)].layers]
        ).detach()
        stacked = nn.Linear(*weight.shape[::-1], bias=False)
        stacked.weight.data = weight.roll(len(weight) // 2, 0) if "adaLN" in name else weight
        tensors |= lycoris(
            [(f"lora_unet_{layer_names.flat(name)}", stacked)], LoConModule, **options
        )
        merged[f"{name}.weight"] = stacked(torch.eye(weight.shape[1])).T.detach()
    save(tensors)

    class Checkpoint(dict):
        def pop(self, name):
            return super().pop(name, torch.zeros(6 * 7))

    with pytest.MonkeyPatch.context() as patch:  # the converter takes the real width for granted
        patch.setattr(torch, "split", lambda x, sizes, dim: x.tensor_split([16, 32, 48], dim))
        converted = convert_flux_transformer_checkpoint_to_diffusers(Checkpoint(merged))
    matrices = {name: weight for name, weight in converted.items() if weight.dim() == 2}
    assert len(matrices) == sum(isinstance(m, nn.Linear) for m in model.denoiser.modules())
    model.denoiser.load_state_dict(matrices, strict=False)
    assert_loads_as(model, FILE, folders["flux"], before)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("sd1", {"use_dora": True}),
        ("sdxl", {"alpha_pattern": {"to_v": 1}}),
        ("flux", {"use_rslora": True}),
    ],
)
def test_files_that_diffusers_writes(family, options, folders):
    model, arguments = load(folders[family]), {}
    before = output(model)
    for part, network in list(model.networks.items())[:2]:
        targets = ["to_q", "to_v", "to_out.0", "conv1", "q_proj", "fc1"]
        config = LoraConfig(r=2, lora_alpha=6, target_modules=targets, **options)
        network.add_adapter(config)
        disturb(weight for name, weight in network.named_parameters() if "lora" in name)
        arguments[f"{part}_lora_layers"] = get_peft_model_state_dict(network)
        arguments[f"{part}_lora_adapter_metadata"] = config.to_dict()
    model.pipeline.save_lora_weights(".", weight_name=FILE.name, **arguments)
    assert_loads_as(model, FILE, folders[family], before)


@pytest.mark.parametrize(
    "config",
    [
        LoraConfig(r=2, lora_alpha=6, target_modules=["to_v", "conv1"]),
        LoHaConfig(r=2, alpha=6, target_modules=["to_v", "conv1"]),
        LoKrConfig(r=1, alpha=6, target_modules=["to_v", "conv1"]),
    ],
)
def test_folders_that_peft_writes(config, folders):
    model = load(folders["sd1"])
    before, wrapped = output(model), get_peft_model(model.denoiser, config)
    disturb(weight for weight in wrapped.parameters() if weight.requires_grad)
    wrapped.save_pretrained("adapter")
    assert_loads_as(model, "adapter", folders["sd1"], before)


@pytest.mark.parametrize("prefix", ["lycoris_", "lycoris__"])
def test_files_that_lycoris_names_by_itself(prefix, folders):
    model = load(folders["flux"])
    layers = [(n, m) for n, m in model.denoiser.named_modules() if isinstance(m, nn.Linear)]
    before, named = output(model), [(prefix + layer_names.flat(n), m) for n, m in layers]
    save(lycoris(named, LokrModule, full_matrix=True))
    assert_loads_as(model, FILE, folders["flux"], before)


def plain_lora(name=TO_Q, inputs=16, value=1.0):
    down, up = torch.ones(2, inputs), torch.full((16, 2), value).cumsum(0)
    return {f"{name}.lora_down.weight": down.cumsum(1), f"{name}.lora_up.weight": up}


@pytest.mark.parametrize(
    ("tensors", "words"),
    [
        (plain_lora() | plain_lora("lora_unet_elsewhere"), "2 of the 4 tensors .* fit no layer"),
        (plain_lora() | {f"{TO_Q}.oft_blocks": torch.ones(2)}, "1 of the 3 tensors"),
        (plain_lora() | {f"{TO_Q}.lokr_w1": torch.ones(2, 2)}, "several kinds"),
        (plain_lora() | {f"{TO_Q[:-1]}k.alpha": torch.ones(())}, "to_k .* cannot be applied"),
        (plain_lora(inputs=8), r"its shape is \(16, 8\)"),
        (dict(list(plain_lora().items())[:1]), "cannot be applied"),
        (plain_lora(value=float("nan")), "not numbers"),
        (plain_lora(value=0.0), "changes nothing"),
        ({"emb_params": torch.ones(1, 16)}, "is not a LoRA"),
    ],
)
def test_a_file_that_is_not_wholly_applied_is_refused(tensors, words, folders):
    save(tensors)
    with pytest.raises(CoprGuardError, match=words):
        suspect.load(FILE, folders["sd1"], CPU)


def test_clip_skip_reads_the_text_encoders_last_layer_but_one(folders):
    save(plain_lora(), metadata={"ss_clip_skip": "2"})
    pipeline = load(folders["sd1"]).pipeline
    tokens = pipeline.tokenizer("a fox", padding="max_length", return_tensors="pt").input_ids
    states = pipeline.text_encoder(tokens, output_hidden_states=True).hidden_states
    ours = suspect.load(FILE, folders["sd1"], CPU).model.condition("a fox")["encoder_hidden_states"]
    torch.testing.assert_close(ours, pipeline.text_encoder.final_layer_norm(states[-2]))


def stability_vae_name(name):
    name = re.sub(r"up_blocks\.(\d)", lambda match: f"up_blocks.{3 - int(match[1])}", name)
    name = re.sub(r"mid_block\.resnets\.(\d)", lambda m: f"mid.block_{int(m[1]) + 1}", name)
    for ours, theirs in {
        r"(down|up)_blocks\.(\d)\.resnets": r"\1.\2.block",
        r"(down|up)_blocks\.(\d)\.\w+samplers\.0": r"\1.\2.\1sample",
        "mid_block.attentions.0": "mid.attn_1",
        "to_out.0": "proj_out",
        "group_norm": "norm",
        "to_([qkv])": r"\1",
        "conv_norm_out": "norm_out",
    }.items():
        name = re.sub(ours, theirs, name)
    return name


def stability_checkpoint(model):
    """The tensors of a single file, as the first trainers wrote them."""
    tensors = {}
    for name, weight in model.denoiser.state_dict().items():
        layer, _, end = name.rpartition(".")
        theirs = layer_names.stability_name(model.denoiser, layer)
        tensors[f"model.diffusion_model.{theirs}.{end}"] = weight
    for name, weight in model.pipeline.vae.state_dict().items():
        tensors[f"first_stage_model.{stability_vae_name(name)}"] = weight
    prefix = "conditioner.embedders.0" if model.is_sdxl else "cond_stage_model"
    for name, weight in model.pipeline.text_encoder.state_dict().items():
        tensors[f"{prefix}.transformer.text_model.{name}"] = weight
    return tensors | (open_clip(model.pipeline.text_encoder_2) if model.is_sdxl else {})


def open_clip(encoder):
    weights, tensors = encoder.state_dict(), {}
    for name, weight in weights.items():
        if ".q_proj." in name:
            weight = torch.cat([weights[name.replace("q_proj", f"{x}_proj")] for x in "qkv"])
        elif re.search("[kv]_proj", name):
            continue
        for ours, theirs in {
            "text_model.": "",
            "embeddings.position_embedding.weight": "positional_embedding",
            "embeddings.": "",
            "text_projection.weight": "text_projection",
            "final_layer_norm": "ln_final",
            "encoder.layers": "transformer.resblocks",
            "layer_norm": "ln_",
            "fc1": "c_fc",
            "fc2": "c_proj",
            "self_attn": "attn",
            "q_proj.": "in_proj_",
        }.items():
            name = name.replace(ours, theirs)
        tensors[f"conditioner.embedders.1.model.{name}"] = (
            weight.T if name == "text_projection" else weight
        )
    return tensors


@pytest.mark.parametrize("family", pipelines.FAMILIES)
def test_whole_checkpoints_as_one_file(family, folders):
    model = load(folders[family])
    before = output(model)
    disturb(model.denoiser.parameters())
    if family == "flux":
        save(model.denoiser.state_dict())
    else:
        disturb(model.pipeline.text_encoder.parameters())
        save(stability_checkpoint(model))
    assert_loads_as(model, FILE, folders[family], before)


def test_a_single_file_as_the_base_and_its_v_prediction_marker(folders):
    model = load(folders["sdxl"])
    shutil.copytree(folders["sdxl"], "configs", ignore=shutil.ignore_patterns("*.safetensors"))
    tensors = stability_checkpoint(model) | {"v_pred": torch.ones(0), "ztsnr": torch.ones(0)}
    save(tensors, "configs/noob.safetensors")
    single = load("configs/noob.safetensors")
    assert (model.schedule.prediction, single.schedule.prediction) == ("epsilon", "v_prediction")
    assert single.schedule.scheduler.alphas_cumprod[-1] == 0
    torch.testing.assert_close(output(single), output(model))
    how = sampling.Sampling(32, 2, 2.0)
    states = list(sampling.denoise(single, how, single.condition("a"), single.condition(), 0))
    assert states[0][0] == 999
    assert states[-1][1].isfinite().all()

    del tensors["model.diffusion_model.middle_block.1.proj_in.weight"]
    save(tensors, "configs/noob.safetensors")
    with pytest.raises(CoprGuardError, match="is not whole"):
        load("configs/noob.safetensors")


def test_what_cannot_be_a_base(folders):
    with pytest.raises(CoprGuardError, match="changes nothing"):
        suspect.load(Path(folders["sd1"]), folders["sd1"], CPU)
    with pytest.raises(CoprGuardError, match="same family"):
        suspect.load(Path(folders["sd1"]), folders["flux"], CPU)
    save(plain_lora())
    with pytest.raises(CoprGuardError, match="cannot be a base"):
        load(FILE)

    shutil.copytree(folders["sd1"], "base")
    index = json.loads(Path("base/model_index.json").read_text())
    Path("base/model_index.json").write_text(json.dumps(index | {"unet": ["mine", "Net"]}))
    with pytest.raises(CoprGuardError, match="code of its own"):
        load("base")


@pytest.mark.parametrize("part", ["unet", "text_encoder"])
def test_a_pickle_in_a_folder_is_never_opened(part, folders, monkeypatch):
    shutil.copytree(folders["sd1"], "base")
    (weights,) = Path("base", part).glob("*.safetensors")
    name = "diffusion_pytorch_model.bin" if part == "unet" else "pytorch_model.bin"
    torch.save({}, weights.with_name(name))
    weights.unlink()
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("unpickled"))
    with pytest.raises(CoprGuardError, match="safetensors"):
        load("base")


def test_a_folder_that_holds_half_precision_weights_alone(folders):
    pipelines.sd1().to(torch.float16).save_pretrained("half", variant="fp16")
    torch.testing.assert_close(
        output(load("half")), output(load(folders["sd1"])), atol=0.01, rtol=0
    )


def test_networks_take_turns_on_a_small_card():
    moves = []

    class Network(nn.Linear):
        def to(self, device):
            moves.append((self.out_features, device.type))
            return self

    small, large, huge = (Network(1, size, bias=False) for size in (1, 10, 100))
    memory = Memory(torch.device("meta"), WORK_BYTES + weight_bytes(large))
    places = [memory.bring(network).type for network in (small, large, large, huge, small)]
    assert places == ["meta", "meta", "meta", "cpu", "meta"]
    assert moves == [(1, "meta"), (1, "cpu"), (10, "meta"), (10, "cpu"), (1, "meta")]


def test_a_denoiser_that_is_too_large_passes_through_in_blocks(folders):
    save(plain_lora("lora_transformer_transformer_blocks_0_attn_to_q"))
    whole, streamed = (suspect.load(FILE, folders["flux"], CPU).model for _ in range(2))
    streamed.memory = Memory(CPU, 0)
    assert torch.equal(output(streamed), output(whole))
    assert hasattr(streamed.denoiser.transformer_blocks[0], "_diffusers_hook")
