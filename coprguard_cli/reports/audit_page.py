"""The signed report of an audit."""

from PIL import Image, ImageOps

from coprguard_cli import workers
from coprguard_cli.images import batch, read
from coprguard_cli.jobs.audit import AuditedFile, AuditResult
from coprguard_cli.jobs.survey import stacked
from coprguard_cli.keys import sealing
from coprguard_cli.keys.key import Seed
from coprguard_cli.mark.v1 import SIGNATURE_SIZE
from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.reports import charts, pages, recovered, wording
from coprguard_cli.reports.record import as_record
from coprguard_cli.statistics import agreement, calibration

DECOYS = 999
MOST_THUMBNAILS, THUMBNAIL_SIDE = 48, 160


def render(result: AuditResult) -> bytes:
    key, signs = result.key, CURRENT.signs(result.key.seed)
    own = agreement.z_scores(CURRENT, result.pooled, signs)
    decoy_signs = stacked(Seed.public(f"decoy {number}") for number in range(DECOYS))
    decoys = agreement.z_scores(CURRENT, result.pooled, decoy_signs).max(axis=0)
    clean, clean_label = _clean_scores(result)
    scores = [file.score or 0.0 for file in result.scored]
    shown = result.scored[:MOST_THUMBNAILS]
    by_search = result.weighing.alone.by_search
    mirrored = by_search["picture, mirrored"] > max(by_search["picture"], 3)
    page = pages.render(
        "audit.html",
        result=result,
        words=wording,
        record=as_record(result)
        | sealing.signed_by(key)
        | {"weights": CURRENT.networks("cpu").card["sha256"]},
        score_chart=charts.histogram({"clean": clean, "audited": scores}, result.threshold),
        clean_label=clean_label,
        decoy_chart=charts.histogram({"clean": decoys.tolist()}, float(own.max())),
        decoys=DECOYS,
        decoys_ahead=int((decoys >= own.max()).sum()),
        signature_size=SIGNATURE_SIZE,
        logo=pages.inline(recovered.logo(key.seed), exact=True),
        watermark=pages.inline(
            recovered.watermark(result.pooled, key.seed, mirrored=mirrored), exact=True
        ),
        thumbnails=list(zip(shown, workers.in_order(_thumbnail, shown), strict=True)),
    )
    return sealing.seal(page, key)


def _clean_scores(result: AuditResult) -> tuple[list[float], str]:
    if result.baseline_files:
        return [file.score or 0.0 for file in result.baseline_files], "baseline images"
    stored = calibration.load(result.key.fingerprint)
    return (stored.scores, "clean images from the calibration") if stored else ([], "")


def _thumbnail(file: AuditedFile) -> str:
    assert file.location is not None
    image = Image.fromarray(batch.view_of(read.load(file.location)))
    return pages.inline(ImageOps.fit(image, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)), exact=False)
