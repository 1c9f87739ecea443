"""How the consent page grows with the number of scopes: on the server, and in Chromium.

    python -m benchmarks.consent_page

All figures are processor time. In the browser that is all that the main thread does for one action, up to and
including the frame that shows it.
"""

import logging
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median
from time import process_time
from timeit import repeat

from tests.support.browser import button, launch_chromium, open_context, signed_in_page, ticked
from tests.support.catalogues import large_catalogue
from tests.support.pages import Visitor
from tests.support.site import Site

SIZES = (50, 500, 2000)
FRAME_MS = 1000 / 60
ACT = """async ([selector, value]) => {
    const target = document.querySelector(selector);
    if (value === null) target.click();
    else {
        target.value = value;
        target.dispatchEvent(new Event("input"));
    }
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
}"""


def time_actions(page, actions):
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy_ms():
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return next(it["value"] for it in metrics if it["name"] == "TaskDuration") * 1000

    samples = []
    for action in actions * 8:
        before = busy_ms()
        page.evaluate(ACT, action)
        samples.append(busy_ms() - before)
    return samples


def measure(chromium, scopes):
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Site(Path(scratch), mode="thread", catalogue=large_catalogue(scopes)).seed()) as site,
    ):
        alice = Visitor(site)
        path = alice.post("/device", user_code=site.start_device()["user_code"]).headers["location"]
        served = (
            min(repeat(lambda: alice.get(path).raise_for_status(), timer=process_time, number=1, repeat=10))
            * 1000
        )
        page = signed_in_page(open_context(chromium).new_page(), site)
        page.goto(site.issuer + path)
        button(page, "Edit Permissions").click()
        presets = time_actions(page, [[f"[name=preset][value={it}]", None] for it in ("full", "read")])
        assert len(ticked(page)) == scopes // 2 + 2
        search = time_actions(page, [["[type=search]", it] for it in ("", "write", "0001")])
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
