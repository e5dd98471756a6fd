"""coprguard spectrum"""

from pathlib import Path
from typing import Annotated, Any

import typer

from coprguard_cli import outputs
from coprguard_cli.commands import options, terminal
from coprguard_cli.commands.terminal import say
from coprguard_cli.text import counted, printable


def spectrum(
    first: Annotated[Path, typer.Argument(metavar="A", help="A folder of images.")],
    second: Annotated[Path | None, typer.Argument(metavar="B", help="One to compare.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="F.png", help="Draw the spectra.")] = None,
    as_json: options.Json = False,
) -> None:
    """For researchers: compare the spectra of two folders, as the paper does.

    Example: coprguard spectrum ./training ./generated --plot spectra.png
    """
    from coprguard_cli.spectra import summary

    drawn = options.Output(plot, "--plot", outputs.PLOT)
    folders = [first, second] if second else [first]
    with terminal.progress_bar() as progress:
        measured = [summary.measure(folder, progress) for folder in folders]
    if plot:
        from coprguard_cli.spectra import plot as drawing

        labels = [printable(folder.resolve().name) for folder in folders]
        drawn.save(drawing.draw(list(zip(labels, measured, strict=True))))
    of_mean, of_magnitudes = (
        (summary.similarity(*measured), summary.magnitude_similarity(*measured))
        if second
        else ({}, {})
    )
    if as_json:
        document: dict[str, Any] = {
            "similarity": of_mean or None,
            "mean_magnitude_similarity": of_magnitudes or None,
            "images": [spectra.images for spectra in measured],
            "radial_power": [spectra.radial_power.tolist() for spectra in measured],
        }
        terminal.print_json(document)
    else:
        for folder, spectra in zip(folders, measured, strict=True):
            say(f"{folder}: {counted(spectra.images, 'image')}")
            terminal.list_unread((f.name, f.reason) for f in spectra.unread if f.is_picture)
        if second:
            _compare(of_mean, of_magnitudes)
        else:
            power = measured[0].radial_power
            rows = [[str(ring), f"{power[ring]:.3g}"] for ring in (1, 2, 4, 8, 16, 32, 64)]
            terminal.table(["Cycles per image", "Mean power"], rows)
    if drawn.failed or any(f.status == "failed" for spectra in measured for f in spectra.unread):
        raise typer.Exit(1)


def _compare(of_mean: dict[str, float], of_magnitudes: dict[str, float]) -> None:
    rows = [
        [name, f"{value:.3f}", f"{of_magnitudes[name]:.3f}" if name in of_magnitudes else ""]
        for name, value in of_mean.items()
    ]
    terminal.table(["Cosine", "Spectrum of the mean image", "Mean magnitude spectrum"], rows)
    say("Unrelated folders score high too: this is no evidence of training. Use audit for that.")
