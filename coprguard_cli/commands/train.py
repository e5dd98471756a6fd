"""coprguard train"""

from contextlib import AbstractContextManager
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from coprguard_cli.choices import Strength
from coprguard_cli.commands import terminal
from coprguard_cli.training.diffusion.settings import (
    FULL_RATE,
    LORA_RATE,
    PRESETS,
    Adapter,
    Preset,
    Sampler,
    Settings,
)

app = typer.Typer(
    help="For researchers: train the networks, or test the mark.",
    no_args_is_help=True,
)


def training_extra() -> AbstractContextManager[None]:
    from coprguard_cli.jobs.model.examine import needs_extra

    return needs_extra("Training", "train")


@app.command()
def watermark(
    pictures: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="Leave out for the open corpus."),
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")] = Path(
        "runs/watermark"
    ),
    steps: Annotated[int, typer.Option(min=1, help="Steps of eight pictures.")] = 1200,
    round_trips: Annotated[
        int, typer.Option(min=0, help="Passes through the real autoencoder; a fifth validate.")
    ] = 30,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same run.")] = 0,
    extractor: Annotated[
        bool, typer.Option("--extractor", help="Train a new extractor too: use 6400 steps.")
    ] = False,
) -> None:
    """Train the mark's embedder and export it as ONNX. Run it again to resume."""
    with training_extra():
        from coprguard_cli.training.watermark.train import train

    with terminal.progress_bar() as progress:
        result = train(pictures, output, steps, round_trips, seed, progress, extractor=extractor)
    terminal.table(
        ["Step", "Validation z"], [[s, str(z)] for s, z in result["validation_z"].items()]
    )
    terminal.say(f"The signature keeps {result['validation_bias_left']:.0%} of pictures' own bias.")
    for name, z in result.get("validation_z_after_autoencoder", {}).items():
        terminal.say(f"After the real autoencoder, {name.replace('_', ' ')}: z = {z}")
    terminal.say(f"ONNX matches torch to {result['onnx_difference']:.1e}. Weights are in {output}.")


@app.command()
def diffusion(
    context: typer.Context,
    pictures: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Unmarked art.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")] = Path(
        "runs/diffusion"
    ),
    preset: Annotated[Preset, typer.Option(help="Defaults for the options below.")] = "quick",
    model: Annotated[
        str | None,
        typer.Option(help="latent, pixel or paper for a new one; or a file, folder or hub name."),
    ] = None,
    adapter: Annotated[
        Adapter | None, typer.Option(help="Train every weight, or LoRA on these layers.")
    ] = None,
    rank: Annotated[int | None, typer.Option(min=1, help="Of the LoRA matrices.")] = None,
    marked: Annotated[float | None, typer.Option(help="Share of the pictures to mark.")] = None,
    artists: Annotated[
        int | None, typer.Option(min=1, help="Keys that share the marked pictures.")
    ] = None,
    strength: Annotated[Strength | None, typer.Option(help="Of the mark.")] = None,
    grey: Annotated[bool | None, typer.Option(help="Turn the pictures grey first.")] = None,
    upload: Annotated[
        bool | None, typer.Option(help="Resize and save as JPEG 80, as a site would.")
    ] = None,
    resolution: Annotated[
        int | None, typer.Option(min=128, help="Short side for training and sampling.")
    ] = None,
    whole_frames: Annotated[
        bool | None, typer.Option(help="Centre squares, not random ones.")
    ] = None,
    crop: Annotated[int | None, typer.Option(help="Side of the crops that are trained on.")] = None,
    flip: Annotated[bool | None, typer.Option(help="Mirror at random.")] = None,
    steps: Annotated[int | None, typer.Option(min=0, help="Training steps; 0 only draws.")] = None,
    batch: Annotated[
        int | None, typer.Option(min=1, help="Crops in a step, for each process.")
    ] = None,
    learning_rate: Annotated[float | None, typer.Option(min=0, help="Adam's peak rate.")] = None,
    classes: Annotated[
        bool | None, typer.Option(help="Condition a new model on subfolders.")
    ] = None,
    prompt: Annotated[
        str | None, typer.Option(help="Also the caption where there is no .txt file.")
    ] = None,
    guidance: Annotated[float | None, typer.Option(help="Classifier-free guidance scale.")] = None,
    sampler: Annotated[Sampler | None, typer.Option(help="How to draw.")] = None,
    sampling_steps: Annotated[
        int | None, typer.Option(min=1, max=1000, help="Steps to draw an image.")
    ] = None,
    samples: Annotated[int | None, typer.Option(min=1, help="Images to draw and audit.")] = None,
    tiled: Annotated[bool | None, typer.Option(help="Draw mosaics of crop-sized tiles.")] = None,
    baseline: Annotated[
        bool | None, typer.Option(help="Also audit against the base model's samples.")
    ] = None,
    probe: Annotated[
        bool | None, typer.Option(help="Also probe the trained model, as audit --model does.")
    ] = None,
    control: Annotated[
        bool | None, typer.Option(help="Also train on the unmarked pictures.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The same seed gives the same run.")
    ] = None,
    key: Annotated[int | None, typer.Option(min=0, help="Number of the public test key.")] = None,
) -> None:
    """Mark pictures, train a diffusion model on them, and audit it beside an unmarked control.

    Run it again to resume. Example: coprguard train diffusion ./art
    """
    given = {f.name: context.params.get(f.name) for f in fields(Settings)}
    settings = Settings(**PRESETS[preset] | {k: v for k, v in given.items() if v is not None})
    with training_extra():
        from coprguard_cli.training.diffusion.models import is_text_to_image
        from coprguard_cli.training.diffusion.run import run
    if learning_rate is None and is_text_to_image(settings.model):
        rate = FULL_RATE if settings.adapter == "full" else LORA_RATE
        settings = replace(settings, learning_rate=rate)

    with terminal.progress_bar() as progress:
        results = run(pictures, output, settings, progress)
    if results:
        terminal.say(f"Marked {results['marked_pictures']} of {results['pictures']} pictures.")
        terminal.table(["Samples of", "Verdict", "p", "z", "Flagged"], _rows(results))
        terminal.say(f"Figures and samples are in {output}.")


def _rows(results: dict[str, Any]) -> list[list[str]]:
    audits = {}
    for name, audit in results["audits"].items():
        audits[name] = audit
        if "verdict" in audit.get("with_baseline", {}):
            audits[f"{name}, with baseline"] = audit | audit["with_baseline"]
    audits |= {f"{name}, probed": a for name, a in results.get("probes", {}).items()}
    return [
        [
            name,
            a["verdict"],
            f"{a['p_value']:.1e}",
            "" if a["z"] is None else f"{a['z']:.1f}",
            _share(a.get("detection_ratio")),
        ]
        for name, a in audits.items()
    ]


def _share(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.0%}"
