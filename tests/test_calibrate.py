import codecs
import shutil

from coprguard_cli.mark.versions import CURRENT
from coprguard_cli.statistics import calibration
from tests.helpers import folder_of, marked_folder


def test_audit_uses_the_stored_threshold_for_that_key_alone(cli, key):
    fitted = cli(
        "calibrate", folder_of("clean", range(29)), "--false-positive-rate", 0.1, "--json"
    ).json
    assert (fitted["images"], fitted["false_positive_rate"]) == (29, 0.1)
    path = calibration.path_for(key.fingerprint)
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    result = cli("audit", "clean", "--json").json
    assert (result["threshold"], result["threshold_source"]) == (fitted["threshold"], "calibration")
    assert result["detection_ratio"] == 2 / 29
    cli("key", "new", "second")
    assert cli("audit", "clean", "--key", "second", "--json").json["threshold_source"] == "default"


def test_few_images_support_only_their_rate_and_never_lower_the_default(cli, key):
    result = cli("calibrate", folder_of("clean", range(24)))
    assert "1 in 25" in result.out
    assert calibration.load(key.fingerprint).threshold >= CURRENT.networks().card["threshold"]


def test_duplicates_do_not_make_up_for_too_few_images(cli, key):
    folder_of("clean", range(3))
    for number in range(30):
        shutil.copy("clean/0.png", f"clean/copy{number}.png")
    result = cli("calibrate", "clean")
    assert result.status == 1
    assert "Too few images to calibrate: found 3" in result.err


def test_a_marked_image_among_the_clean_is_named(cli, key):
    result = cli("calibrate", marked_folder(folder_of("clean", range(24)), [77]))
    assert result.status == 1
    assert "77.png" in result.err
    assert calibration.load(key.fingerprint) is None


def test_a_rate_out_of_range_is_wrong_usage(cli, art):
    assert cli("calibrate", art, "--false-positive-rate", 5).status == 2
