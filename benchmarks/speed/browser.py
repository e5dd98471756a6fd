"""Times the window's page in Chromium, which shares the two cores with the server."""

import shutil
import time

from playwright.sync_api import sync_playwright

from benchmarks.speed.fronts import served

PICTURES_SHOWN = """() => {
  const seen = [...document.querySelectorAll(".tile img")].filter((image) => {
    const box = image.getBoundingClientRect();
    return box.width && box.top < innerHeight && box.bottom > 0;
  });
  return seen.length && seen.every((image) => image.complete);
}"""
SCROLL = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  const tiles = () => document.querySelectorAll("button.tile");
  const gaps = [];
  let last = await frame();
  for (let at = 0; at < tiles().length; at += 2) {
    tiles()[at].scrollIntoView({ block: "end" });
    const more = [...document.querySelectorAll(".grid + button")].find((b) => !b.hidden);
    if (at + 2 >= tiles().length) more?.click();
    const now = await frame();
    gaps.push(now - last);
    last = now;
  }
  return [tiles().length, gaps.sort((a, b) => a - b)];
}"""


def page_times():
    """With the pictures of the current ledger. The browser is open already, as it usually is."""
    figures, start = {}, 0.0

    def lap(name):
        nonlocal start
        figures[name] = {"s": round(time.perf_counter() - start, 2)}
        start = time.perf_counter()

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        with served() as url:
            page.goto(url)
            page.get_by_role("button", name="Choose…").first.wait_for()
            lap("From the command to a usable page")
            page.get_by_role("link", name="My pictures").click()
            page.wait_for_function(PICTURES_SHOWN)
            lap("My pictures, until the first screenful is drawn")
            tiles, gaps = page.evaluate(SCROLL)
            shares = {"median": 0.5, "99th percentile": 0.99}
            frames = {name: round(gaps[int(share * len(gaps))]) for name, share in shares.items()}
            figures[f"Frames while scrolling through {tiles} (ms)"] = frames | {
                "longest": round(gaps[-1])
            }
            start = time.perf_counter()
            page.get_by_role("searchbox").fill("art-00")
            page.get_by_text("1 protected picture", exact=True).wait_for()
            lap("A search")
            page.get_by_role("button", name="art-00").click()
            page.get_by_text("200%").wait_for()
            lap("The viewer, for a painting")
    return figures
