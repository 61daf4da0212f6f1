"""Measures the HTML report: its size, and how long headless Chromium takes to draw and to zoom.

    python3 bench/pages.py --spconvert build/spconvert [--page NAME=RECORDING]...

It makes three call trees of its own. Times are the CPU time of the page's thread, which a busy
machine changes little, with the wall time to the first drawing beside them.
"""
import argparse
import importlib
import random
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from synthetic import (CALLCHAIN, CODE, CONTEXT_USER, FINISHED_ROUND, FIRST_PID, HEADER_ATTR,
                       INTERVAL, IP, MISC_USER, MMAP2, PERIOD, PIPE_HEADER, SAMPLE, TID, TIME,
                       pack_record)

FUNCTIONS = 20_000
WORDS = ("parse", "render", "buffer", "index", "query", "stream", "token", "cache", "visit",
         "resolve", "encode", "layout", "socket", "merge", "lookup", "commit", "filter", "shard")


def random_tree(nodes: int) -> Iterator[list[int]]:
    """Gives a stack, leaf first, for each node of a tree that is about 25 frames deep."""
    generator = random.Random(nodes)
    parents, functions = [-1], [0]
    for count in range(1, nodes):
        parents.append(int(count * generator.random() ** 0.5))
        functions.append(generator.randrange(FUNCTIONS))
    for node in range(nodes):
        stack = []
        while node >= 0:
            stack.append(functions[node])
            node = parents[node]
        yield stack


def deep_stack() -> Iterator[list[int]]:
    """A record holds under 8,192 addresses, so this is as deep as a call chain can be."""
    for depth in range(8184, 0, -61):
        yield list(range(depth, 0, -1))


def write_recording(path: Path, stacks: Iterable[list[int]]) -> None:
    """Writes a recording of cpu-clock, and a perf map with names of about 45 bytes."""
    generator = random.Random(0)
    path.with_name(f"perf-{FIRST_PID}.map").write_text("".join(
        f"{CODE + 16 * i:x} 10 app::{'::'.join(generator.sample(WORDS, 2))}::"
        f"{'_'.join(generator.sample(WORDS, 3))}_{i}\n" for i in range(FUNCTIONS)))
    attr = struct.pack("=IIQQQ", 1, 128, 0, INTERVAL, IP | TID | TIME | CALLCHAIN | PERIOD)
    mapping = struct.pack("=IIQQQ24xII", FIRST_PID, FIRST_PID, CODE, 16 * FUNCTIONS, 0, 5, 2)
    with path.open("wb") as file:
        file.write(PIPE_HEADER + pack_record(HEADER_ATTR, attr.ljust(128, b"\0")))
        file.write(pack_record(MMAP2, mapping + b"//anon\0", MISC_USER))
        for count, stack in enumerate(stacks, 1):
            chain = [CODE + 16 * function + 8 for function in stack]
            file.write(pack_record(SAMPLE, struct.pack(
                f"=QIIQQQQ{len(chain)}Q", chain[0], FIRST_PID, FIRST_PID, count * INTERVAL,
                INTERVAL, len(chain) + 1, CONTEXT_USER, *chain), MISC_USER))
            if count % 1000 == 0:
                file.write(pack_record(FINISHED_ROUND, b""))


def cpu_seconds(browser: Any) -> float:
    metrics = browser.call("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")


def time_keys(browser: Any, *keys: str) -> float:
    """Presses keys, and returns the CPU time of the last, which must change the view."""
    browser.press(*keys[:-1])
    address, start = browser.evaluate("location.href"), cpu_seconds(browser)
    browser.press(keys[-1])
    browser.evaluate("new Promise(requestAnimationFrame)")
    seconds = cpu_seconds(browser) - start
    if browser.evaluate("location.href") == address or browser.problems:
        sys.exit(f"the page did not follow {keys}: {browser.problems}")
    return seconds


def measure(driver: Any, name: str, page: Path) -> None:
    browser = driver.Browser(driver.find_browser())
    try:
        # The first page starts the renderer, and lays out text for the first time.
        browser.open(page.with_name("warm.html").as_uri())
        browser.call("Performance.enable")
        start = cpu_seconds(browser)
        browser.open(page.as_uri())
        times = [cpu_seconds(browser) - start,
                 browser.evaluate('performance.getEntriesByName("drawn")[0].startTime') / 1000,
                 time_keys(browser, "f", "End", "Enter"), time_keys(browser, "i")]
        print(f"| {name} | {page.stat().st_size / 1e6:.2f} MB | "
              + " | ".join(f"{seconds:.2f} s" for seconds in times) + " |", flush=True)
    finally:
        browser.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--spconvert", required=True)
    parser.add_argument("--page", action="append", default=[], metavar="NAME=RECORDING",
                        help="also measure this recording or spool")
    arguments = parser.parse_args()
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))
    driver = importlib.import_module("browser")
    if not driver.find_browser():
        sys.exit("chromium is not installed")

    def convert(recording: Path, page: Path) -> Path:
        subprocess.run([arguments.spconvert, "-q", recording, "-o", page], check=True)
        return page

    print("| Page | Size | Open, CPU | Open, wall | Zoom, CPU | Invert, CPU |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        recording, page = Path(folder, "perf.data"), Path(folder, "page.html")
        write_recording(recording, random_tree(2))
        convert(recording, page.with_name("warm.html"))
        for name, stacks in (("100,000 nodes", random_tree(100_000)),
                             ("1,000,000 nodes", random_tree(1_000_000)),
                             ("8,184 frames deep", deep_stack())):
            write_recording(recording, stacks)
            measure(driver, name, convert(recording, page))
        for name, _, path in (text.partition("=") for text in arguments.page):
            measure(driver, name, convert(Path(path), page))


if __name__ == "__main__":
    main()
