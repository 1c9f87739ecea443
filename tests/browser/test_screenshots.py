import subprocess
import sys

from tests.support.loopback import ROOT


def test_the_readmes_pictures_can_be_taken_again(tmp_path):
    subprocess.run([sys.executable, "-m", "docs.screenshots", tmp_path], cwd=ROOT, check=True)
    light, dark = ((tmp_path / name).read_bytes() for name in ("consent.png", "consent-dark.png"))
    assert light.startswith(b"\x89PNG")
    assert dark.startswith(b"\x89PNG")
    assert light != dark
