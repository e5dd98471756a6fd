"""Loads a whole model from a single file, a folder or the hub. Pickles are never opened."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from diffusers import (
    DDPMPipeline,
    DDPMScheduler,
    DiffusionPipeline,
    FluxPipeline,
    FluxTransformer2DModel,
    StableDiffusionPipeline,
    StableDiffusionXLPipeline,
    UNet2DConditionModel,
)
from diffusers.loaders.single_file_utils import SingleFileComponentError
from diffusers.utils import logging as diffusers_logging
from safetensors import SafetensorError
from transformers.utils import logging as transformers_logging

from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators import files, metadata
from coprguard_cli.generators.autoencoder import Autoencoder
from coprguard_cli.generators.devices import Memory
from coprguard_cli.generators.generator import Generator
from coprguard_cli.generators.schedule import Schedule

TEXT_TO_IMAGE = {
    pipeline.__name__: pipeline
    for pipeline in (StableDiffusionPipeline, StableDiffusionXLPipeline, FluxPipeline)
}
LIBRARIES = {None, "diffusers", "transformers", "stable_diffusion"}
"""A pipeline's index names the module of each part, and any other would be a stranger's code."""
LATENT_CHANNELS = 4
TEXT_ENCODER_TENSORS = r"^(cond_stage_model|conditioner)\."
LOAD_ERRORS = (
    OSError,
    ValueError,
    KeyError,
    RuntimeError,
    SafetensorError,
    SingleFileComponentError,
)


def load(
    name: str,
    memory: Memory,
    *,
    full_precision: bool = False,
    like: str | None = None,
    v_prediction: bool = False,
) -> Generator:
    """Load a base or a checkpoint, with its networks left on the CPU until they are used.

    A single file holds no configs. They come from `like`, a pipeline's folder or hub name, as do
    any parts that the file lacks; or else as `layout` says. Such a file may not say that it is
    `v_prediction` either.
    """
    diffusers_logging.disable_progress_bar()
    transformers_logging.disable_progress_bar()
    with _explained(name):
        source = (like or layout(name)) if _is_file(name) else name
        kind = _pipeline_class(source)
        dtype = torch.float32
        if memory.device.type != "cpu" and kind is not DDPMPipeline and not full_precision:
            dtype = torch.bfloat16 if kind is FluxPipeline else torch.float16
        options: dict[str, Any] = {"dtype": dtype, "use_safetensors": True}
        if any(Path(source).glob("*/*.fp16.safetensors")) and not _is_file(name):
            options["variant"] = "fp16"
        if kind is StableDiffusionPipeline:
            options |= {"safety_checker": None, "requires_safety_checker": False}
        elif kind is StableDiffusionXLPipeline:
            options["add_watermarker"] = False
        if _is_file(name):
            pipeline, changes = _from_file(Path(name), kind, source, options, v_prediction)
        else:
            pipeline, changes = kind.from_pretrained(name, **options), {}
    return _generator(name, pipeline, changes, memory)


def layout(name: str) -> str:
    """The pipeline whose configs describe a model. For a single file it is the file's folder, if
    that holds a pipeline's index, and otherwise the first release of its family on the hub."""
    if not _is_file(name):
        return name
    header = files.header(Path(name))
    if header.kind != "checkpoint":
        raise CoprGuardError(f"{name} is not a whole model (a checkpoint), so it cannot be a base.")
    if (Path(name).parent / files.PIPELINE_INDEX).exists():
        return str(Path(name).parent)
    if header.family is None:
        raise CoprGuardError(f"{name} is not a Stable Diffusion 1 or 2, SDXL or Flux.1 model.")
    if header.family == "flux" and not header.has("guidance"):
        return "black-forest-labs/FLUX.1-schnell"
    return files.HUB_NAMES[header.family]


def is_text_to_image(name: str) -> bool:
    with _explained(name):
        return _pipeline_class(layout(name)) is not DDPMPipeline


def _is_file(name: str) -> bool:
    return Path(name).is_file() or (files.is_model(Path(name)) and not Path(name).is_dir())


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except LOAD_ERRORS as error:
        cause = " ".join(str(error).split())[:400]
        if "meta tensor" in cause:  # a weight that was never filled in
            raise CoprGuardError(f"{name} is not whole: it lacks some of its tensors.") from error
        raise CoprGuardError(
            f"Could not load the model {name}. It must be a .safetensors file, or the folder or "
            f"hub name of a diffusers pipeline with .safetensors weights. The cause: {cause}"
        ) from error


def _pipeline_class(name: str) -> Any:
    index = DiffusionPipeline.load_config(name)
    parts = [part for part in index.values() if isinstance(part, list) and len(part) == 2]
    if foreign := {str(library) for library, _ in parts if library not in LIBRARIES}:
        raise CoprGuardError(f"{name} needs code of its own ({min(foreign)}), which is never run.")
    if "text_encoder" not in index:
        return DDPMPipeline
    stated = str(index.get("_class_name")).replace("Img2Img", "")
    if stated not in TEXT_TO_IMAGE:
        raise CoprGuardError(
            f"{name} is a {stated}. Only Stable Diffusion 1 and 2, SDXL and Flux.1 are supported."
        )
    return TEXT_TO_IMAGE[stated]


def _from_file(
    path: Path, kind: Any, source: str, options: dict[str, Any], v_prediction: bool
) -> tuple[Any, dict[str, Any]]:
    """The pipeline, and what the file says of its schedule, which diffusers ignores."""
    header = files.header(path)
    if header.has(r"scale_weight|weight_scale|quant_state"):
        raise CoprGuardError(f"{path.name} is quantised: download its fp16 or bf16 version.")
    if kind is not FluxPipeline and header.has(TEXT_ENCODER_TENSORS):
        pipeline = kind.from_single_file(str(path), config=source, **options)
    else:
        part = "transformer" if kind is FluxPipeline else "unet"
        network = FluxTransformer2DModel if kind is FluxPipeline else UNet2DConditionModel
        denoiser = network.from_single_file(
            str(path), config=source, subfolder=part, dtype=options["dtype"]
        )
        pipeline = kind.from_pretrained(source, **{part: denoiser}, **options)

    changes: dict[str, Any] = {}
    if v_prediction or "v_pred" in header.shapes or metadata.parse(header.metadata).v_prediction:
        changes["prediction_type"] = "v_prediction"
    if "ztsnr" in header.shapes:
        changes |= {"rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}
    return pipeline, changes


def _generator(name: str, pipeline: Any, changes: dict[str, Any], memory: Memory) -> Generator:
    if isinstance(pipeline, DDPMPipeline):
        unet = pipeline.unet.to(memory_format=torch.channels_last)
        is_latent = unet.config.in_channels == LATENT_CHANNELS
        autoencoder = Autoencoder(memory.device, memory=memory) if is_latent else None
        generator = Generator(unet, Schedule(pipeline.scheduler), autoencoder, memory)
    else:
        if isinstance(pipeline, FluxPipeline):
            denoiser, scheduler = pipeline.transformer, pipeline.scheduler
        elif "beta_schedule" in pipeline.scheduler.config:
            config = pipeline.scheduler.config
            scheduler = DDPMScheduler.from_config(config, clip_sample=False, **changes)
            denoiser, pipeline.scheduler = pipeline.unet, scheduler
        else:
            raise CoprGuardError(f"{name} has a noise schedule that is not supported.")
        autoencoder = Autoencoder(memory.device, pipeline.vae, memory)
        generator = Generator(denoiser, Schedule(scheduler), autoencoder, memory, pipeline)
        if generator.channels != pipeline.vae.config.latent_channels:
            raise CoprGuardError(f"{name} edits pictures. Only a text-to-image model is supported.")
    for part, network in (generator.networks | {"vae": getattr(pipeline, "vae", None)}).items():
        if network and (empty := [n for n, weight in network.named_parameters() if weight.is_meta]):
            raise CoprGuardError(f"{name} is not whole: it lacks {part}.{empty[0]}.")
    return generator
