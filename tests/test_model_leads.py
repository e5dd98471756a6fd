import hashlib
import json
import pickle
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from coprguard_cli.commands.model import show_leads
from coprguard_cli.errors import CoprGuardError
from coprguard_cli.generators import files, metadata
from coprguard_cli.jobs.model.leads import leads
from coprguard_cli.ledger.database import Ledger
from coprguard_cli.ledger.pictures import Pictures, Protection
from coprguard_cli.reports import leads as wording

TAKES_TEXT = "lora_unet_input_blocks_4_1_transformer_blocks_0_attn2_to_k"
BUCKETS = {
    "buckets": {"0": {"resolution": [832, 1216], "count": 9}, "1": {"resolution": [1024] * 2}}
}
KOHYA = {
    "ss_sd_model_name": "ponyDiffusionV6XL.safetensors",
    "ss_new_sd_model_hash": "ab" * 32,
    "ss_num_train_images": "400",
    "ss_dataset_dirs": json.dumps({"10_ana": {"n_repeats": 10, "img_count": 40}}),
    "ss_tag_frequency": json.dumps({"10_ana": {"anastyle": 40, " fox": 12, "tree": 3}}),
    "ss_training_started_at": "1767225600.5",
    "ss_resolution": "(1024, 1024)",
    "ss_enable_bucket": "True",
    "ss_bucket_info": json.dumps(BUCKETS),
    "ss_flip_aug": "False",
    "ss_clip_skip": "2",
}


def write(name="style.safetensors", shapes=None, text=KOHYA):
    shapes = shapes or {f"{TAKES_TEXT}.lora_down.weight": (4, 2048)}
    save_file({n: np.zeros(shape, np.float16) for n, shape in shapes.items()}, name, text)
    return Path(name)


def protect_on(time):
    with Ledger() as ledger:
        Pictures(ledger).add(Protection(time, "f", 2, "", b"a", "a", b"b", "b", 44.0, False))


def test_a_kohya_file_gives_its_leads(capsys):
    path = write()
    show_leads(path, as_json=True)
    record = json.loads(capsys.readouterr().out)
    assert (record["subject"], record["verdict"]) == ("model", None)
    assert record["model"] == {
        "name": "style.safetensors",
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        "kind": "LoRA",
        "family": "sdxl",
        "title": None,
        "base": "ponyDiffusionV6XL.safetensors",
        "base_sha256": "ab" * 32,
        "trigger_words": ["anastyle"],
        "tags": {"anastyle": 40, "fox": 12, "tree": 3},
        "pictures": 40,
        "trained": "2026-01-01T00:00:00+00:00",
        "predates_protection": False,
    }
    training = leads(path).training
    assert (training.buckets, training.flips) == (((832, 1216), (1024, 1024)), False)


def test_a_dataset_file_moves_the_trainers_fields():
    subset = {"img_count": 7, "flip_aug": True, "random_crop": False}
    datasets = [
        {"enable_bucket": True, "bucket_info": BUCKETS, "subsets": [subset, subset]},
        {"enable_bucket": False, "resolution": [512, 512]},
    ]
    training = metadata.parse({"ss_datasets": json.dumps(datasets)})
    assert (training.pictures, training.flips, training.random_crop) == (14, True, False)
    assert training.buckets == ((512, 512), (832, 1216), (1024, 1024))


@pytest.mark.parametrize(("protected", "older"), [("2026-03-01", True), ("2025-12-31", False)])
def test_a_model_older_than_the_first_protected_picture(protected, older, capsys):
    protect_on(f"{protected}T10:00:00.000001+00:00")
    show_leads(write(), as_json=False)
    out = capsys.readouterr().out
    assert protected in out
    assert ("it never saw your mark" in out) == older


@pytest.mark.parametrize(
    ("shapes", "kind", "family"),
    [
        ({"unet.attn2.to_k.lora_A.weight": (4, 768)}, "LoRA", "sd1"),
        ({"a.lora_down.weight": (4, 8, 3, 3), "lora_te2_a.alpha": ()}, "LoCon", "sdxl"),
        ({"a.lora_down.weight": (4, 8, 1, 1)}, "LoRA", None),
        ({f"{TAKES_TEXT}.hada_w1_a": (8, 4), f"{TAKES_TEXT}.hada_w1_b": (4, 1024)}, "LoHa", "sd2"),
        ({"lora_unet_double_blocks_0_img_attn_qkv.lokr_w1": (2, 2)}, "LoKr", "flux"),
        ({"lycoris_up_blocks_0_attentions_0_transformer_blocks_5.lokr_w1": (2,)}, "LoKr", "sdxl"),
        ({"a.lora_down.weight": (4, 8), "a.dora_scale": (8, 1)}, "DoRA", None),
        (
            {"model.input_blocks.0.0.weight": (1,), "attn2.to_k.weight": (1, 768)},
            "checkpoint",
            "sd1",
        ),
        ({"emb_params": (1, 768)}, "unknown", None),
    ],
)
def test_the_tensors_tell_the_kind_and_the_family(shapes, kind, family):
    header = files.header(write(shapes=shapes, text=None))
    assert (header.kind, header.family) == (kind, family)


def test_a_strangers_text_reaches_neither_the_terminal_nor_the_command(capsys):
    hostile = "\x1b[2J[bold]$(touch x)\n" + "a" * 10_000
    text = dict.fromkeys(
        ["ss_sd_model_name", "modelspec.trigger_phrase", "modelspec.title"], hostile
    )
    path = write("it's $(mine).safetensors", text=text)
    show_leads(path, as_json=False)
    out = capsys.readouterr().out
    assert "\\x1b[2J[bold]" in out
    assert "\x1b" not in out
    assert len(out) < 2000
    assert shlex.split(wording.next_command(leads(path)))[2:6] == [
        *("--model", path.name, "--base", "BASE.safetensors")
    ]


def test_with_no_metadata_the_command_names_the_familys_usual_base():
    assert files.HUB_NAMES["sdxl"] in wording.next_command(leads(write(text=None)))


FIELDS = [
    "img_count",
    "subsets",
    "buckets",
    "bucket_info",
    "resolution",
    "enable_bucket",
    "flip_aug",
]
NONSENSE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner),
).map(json.dumps) | st.sampled_from(["[" * 100_000, "9" * 5000, "1e18", "0001-01-01T00:00+05:00"])


@given(st.dictionaries(st.sampled_from([*KOHYA, "ss_datasets", "modelspec.date"]), NONSENSE))
def test_any_metadata_gives_sound_leads(text):
    training = metadata.parse(text)
    assert all(side in metadata.SIDES for size in training.buckets for side in size)
    assert training.pictures is None or training.pictures > 0


def test_a_pickle_is_never_opened():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("opened"),)

    for name, words in [("a.ckpt", "run a stranger's code"), ("a.safetensors", "not a whole")]:
        Path(name).write_bytes(pickle.dumps(Trap()))
        assert files.is_model(Path(name))
        with pytest.raises(CoprGuardError, match=words):
            leads(Path(name))
    assert not Path("opened").exists()


def test_a_download_that_was_cut_short():
    path = write()
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(CoprGuardError, match="download it again"):
        leads(path)


def test_leads_need_no_torch():
    script = (
        "import sys, pathlib; sys.modules['torch'] = None\n"
        "from coprguard_cli.commands.model import show_leads\n"
        f"show_leads(pathlib.Path('{write()}'), False)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "anastyle" in result.stdout, result.stderr
