"""How the consent page grows with the number of scopes: on the server, and in Chromium.

    python -m benchmarks.consent_page

A browser figure is the script, style and layout work of one action. It leaves out painting.
"""

import logging
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median
from timeit import repeat

from tests.support.browser import button, launch_chromium, open_context, signed_in_page, ticked
from tests.support.catalogues import large_catalogue
from tests.support.pages import Visitor
from tests.support.site import Site

SIZES = (125, 500, 2000)
FRAME_MS = 1000 / 60
# Each sample is followed by two frames, so that it starts on a page at rest.
TIME_ACTION = """async ([selector, values]) => {
    const frame = () => new Promise(requestAnimationFrame);
    const samples = [];
    for (let round = 0; round < 10; round++) for (const value of values) {
        const target = document.querySelector(selector.replace("?", value));
        const start = performance.now();
        if (target.type === "search") {
            target.value = value;
            target.dispatchEvent(new Event("input"));
        } else target.click();
        document.body.offsetHeight;
        samples.push(performance.now() - start);
        await frame();
        await frame();
    }
    return samples;
}"""


def measure(chromium, scopes):
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Site(Path(scratch), mode="thread", catalogue=large_catalogue(scopes)).seed()) as site,
    ):
        alice = Visitor(site)
        path = alice.post("/device", user_code=site.start_device()["user_code"]).headers["location"]
        served = min(repeat(lambda: alice.get(path).raise_for_status(), number=1, repeat=10)) * 1000
        page = signed_in_page(open_context(chromium).new_page(), site)
        page.goto(site.issuer + path)
        button(page, "Edit Permissions").click()
        presets = page.evaluate(TIME_ACTION, ["[name=preset][value=?]", ["full", "read"]])
        assert len(ticked(page)) == scopes // 2 + 2
        search = page.evaluate(TIME_ACTION, ["[type=search]", ["", "write", "0001"]])
        assert page.locator("[data-row]:not([hidden])").count() == 2
        page.context.close()
    return served, presets, search


if __name__ == "__main__":
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    print(f"Milliseconds. Browser figures are median / worst; one frame is {FRAME_MS:.1f}.")
    print(f"{'scopes':>7} {'server':>8} {'preset':>14} {'search':>14}")
    with launch_chromium() as browser:
        for size in SIZES:
            server_ms, *actions = measure(browser, size)
            columns = (f"{median(samples):.1f} / {max(samples):.1f}".rjust(14) for samples in actions)
            print(f"{size:>7} {server_ms:>8.1f}", *columns)
