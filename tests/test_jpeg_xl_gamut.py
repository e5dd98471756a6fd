import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from tests import files as f
from tests.helpers import mark, opened, paint


@f.needs("cjxl")
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_lossy_jpeg_xl_keeps_colours_beyond_srgb(mode):
    profile, green = f.icc(1.8, f.P3), (20, 230, 20)
    picture = paint(0, (192, 160)).convert(mode)
    picture.paste(Image.new(mode, (64, 64), green))
    picture.save("a.png", icc_profile=profile)
    subprocess.run(["cjxl", "a.png", "a.jxl", "-e", "3", "-d", "1"], check=True)
    copy = opened(mark(Path("a.jxl").read_bytes()).data)
    own, wanted = map(ImageCms.core.profile_frombytes, (copy.info["icc_profile"], profile))
    shown = ImageCms.profileToProfile(copy.convert("RGB"), own, wanted)
    assert np.asarray(shown)[8:56, 8:56].mean(axis=(0, 1)) == pytest.approx(green, abs=4)
