"""The page: from command to first picture beside other viewers, and how it handles 100,000 ops."""

import gzip
import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from benchmarks.harness import (
    BERT,
    ENVIRONMENTS,
    MEMORY_CAP,
    TIME_CAP,
    Inputs,
    opscope,
    table,
    target,
)
from tests.helpers.browser import chromium_path
from tests.helpers.decoders import export_with_cache

_FASTER, _FASTER_ON_THE_LLAMA = 2, 30
_REPEATS = 5
_MODEL_EXPLORER = ENVIRONMENTS / "model-explorer/bin/model-explorer"
_QUIET: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

# Playwright's own waiting looks only twice a second, so the page says when it has painted an op.
_ANNOUNCE = """
const look = () => document.querySelector(".surface g.op, body.default .graph-node")
    ? setTimeout(() => console.log("painted"))
    : requestAnimationFrame(look);
requestAnimationFrame(look);
"""
# Model Explorer paints with WebGL, and its ops and groups are the first instances that it draws.
_ANNOUNCE_WEBGL = """
const calls = WebGL2RenderingContext.prototype;
for (const name of ["drawArraysInstanced", "drawElementsInstanced"]) {
    const draw = calls[name];
    calls[name] = function (...given) {
        calls[name] = draw;
        requestAnimationFrame(() => setTimeout(() => console.log("painted")));
        return draw.apply(this, given);
    };
}
"""

# Netron sends analytics. Blocking by name costs its own requests nothing, as intercepting would.
_LOOPBACK_ONLY = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"]
# Model Explorer's server looks for a newer release. A proxy without a host stops that at once.
_NO_WAY_OUT = {"http_proxy": "http://", "https_proxy": "http://", "no_proxy": "127.0.0.1"}

# Each is timed inside the page, from the event until its frame is painted.
_ACTIONS = """async () => {
    const { viewer } = modules["main.js"];
    const [pane] = viewer.panes;
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const timed = async (action) => {
        await new Promise((done) => setTimeout(done, 200));
        await painted();
        const start = performance.now();
        action();
        await painted();
        return performance.now() - start;
    };
    const press = (key) => dispatchEvent(new KeyboardEvent("keydown", { key }));
    const field = document.getElementById("query");
    const search = (query) => {
        field.value = query;
        field.dispatchEvent(new Event("input"));
    };
    const times = { search: [], open: [], pan: [] };
    for (const layer of [3, 5, 7, 11, 13, 17, 19, 23, 29]) {
        times.search.push(await timed(() => search(`softmax layers.${layer}`)));
        viewer.search.step(1);
        press("Backspace");
        press("Backspace");
        times.open.push(await timed(() => press("Enter")));
    }
    search("");
    const surface = document.querySelector(".surface");
    press("0");
    press("Home");
    await timed(() => pane.repaint());
    const start = performance.now();
    for (let frame = 0; frame < 120; frame++) {
        surface.dispatchEvent(new WheelEvent("wheel", { deltaY: 25, cancelable: true }));
        await new Promise(requestAnimationFrame);
    }
    times.pan.push((performance.now() - start) / 120);
    return times;
}"""
_SEARCHES = """async () => {
    const field = document.getElementById("query");
    const seconds = [];
    for (const layer of [3, 5, 7, 11, 13, 17]) {
        await new Promise((done) => setTimeout(done, 500));
        const start = performance.now();
        field.value = `mlp ${layer}77`;
        field.dispatchEvent(new Event("input"));
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        seconds.push((performance.now() - start) / 1000);
        if (!document.querySelector("#hits .row")) throw new Error("the search found nothing");
    }
    return seconds;
}"""


@contextmanager
def chromium() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = chromium_path(playwright)
        yield playwright.chromium.launch(executable_path=path, args=_LOOPBACK_ONLY)


def open_and_search(browser: Any, page: Path) -> tuple[float, float, float]:
    """Return the seconds to the first picture, for the first search, and for a later one."""
    with _tab(browser) as tab:
        start = time.perf_counter()
        _open(tab, page.as_uri())
        loaded = time.perf_counter() - start
        first, *later = tab.evaluate(_SEARCHES)
    return loaded, first, statistics.median(later)


def run(inputs: Inputs) -> list[bool]:
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        packed = {}
        if inputs.corpus:
            real = [inputs.corpus / f"onnx/{it}.onnx" for it in ("resnet50", "hf_minilm_l6")]
            real += sorted(inputs.corpus.parent.glob("real/*.onnx.gz"))
            packed = {path.name.partition(".")[0]: path for path in real}
        packed |= {"bert_base": BERT, "llama": inputs.llama}
        models = {
            name: _unpacked(path, Path(folder, f"{name}.onnx")) for name, path in packed.items()
        }
        models["distilgpt2"] = _distilgpt2(inputs.big / "distilgpt2/graph.onnx")
        met = _first_pictures(browser, models)
        large = inputs.big / "llama100k.onnx"
        return met + _at_scale(browser, models["llama"], large, Path(folder))


def _distilgpt2(path: Path) -> Path:
    """Export it with its cache, and with the weights in a file that no viewer needs to read."""
    if not path.exists():
        import onnx
        from transformers import AutoModelForCausalLM

        path.parent.mkdir(exist_ok=True)
        name = "distilbert/distilgpt2"
        decoder = AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
        export_with_cache(decoder, path, "legacy")
        onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights")
    return path


def _unpacked(packed: Path, path: Path) -> Path:
    content = packed.read_bytes()
    path.write_bytes(gzip.decompress(content) if packed.suffix == ".gz" else content)
    return path


def _first_pictures(browser: Any, models: dict[str, Path]) -> list[bool]:
    peers = {"Netron": _netron_picture}
    if _MODEL_EXPLORER.exists():
        peers["Model Explorer"] = _model_explorer_picture
    else:
        print("- Model Explorer is left out; `make bench` installs it")
    rows, ratios = [], {}
    for name, path in models.items():
        ours, outcome = _fastest(browser, _opscope_picture, path)
        if outcome:
            raise RuntimeError(f"opscope drew nothing of {name}{outcome}")
        row = [name, f"{ours:.2f}"]
        for peer, show in peers.items():
            theirs, outcome = _fastest(browser, show, path)
            if outcome and not rows:
                raise RuntimeError(f"{peer} drew nothing of the smallest model, so it is not timed")
            ratios[name, peer] = theirs / ours
            row += f"{theirs:.2f}{outcome}", f"{theirs / ours:.1f}×"
        rows.append(row)
    header = [title for peer in peers for title in (f"{peer}, s", "faster")]
    table("Command to first picture", ["model", "opscope, s", *header], rows)
    return [
        target(
            f"{name}, faster than Netron",
            ratios[name, "Netron"],
            at_least=_FASTER_ON_THE_LLAMA if name == "llama" else _FASTER,
        )
        for name in models
    ]


def _fastest(browser: Any, show: Callable[[Any, Path], None], path: Path) -> tuple[float, str]:
    """A viewer that shows nothing, or takes long to, is tried only once."""
    seconds, outcome = _timed(browser, show, path)
    again = [
        _timed(browser, show, path) for _ in range(0 if outcome or seconds > 10 else _REPEATS - 1)
    ]
    return min([(seconds, outcome), *again])


def _timed(browser: Any, show: Callable[[Any, Path], None], path: Path) -> tuple[float, str]:
    """The browser is already running, as a user's is."""
    from playwright.sync_api import Error, TimeoutError

    with _tab(browser) as tab:
        start, outcome = time.perf_counter(), ""
        try:
            show(tab, path)
        except TimeoutError:
            outcome = " (no picture by the cap)"
        except Error as error:
            if "crash" not in str(error):
                raise
            outcome = " (the tab crashed)"
        return time.perf_counter() - start, outcome


@contextmanager
def _tab(browser: Any) -> Iterator[Any]:
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        context.set_default_timeout(TIME_CAP * 1000)
        yield context.new_page()


def _open(tab: Any, address: str, announce: str = _ANNOUNCE) -> None:
    tab.add_init_script(announce)
    with tab.expect_console_message(lambda message: message.text == "painted"):
        tab.goto(address, wait_until="commit")


def _opscope_picture(tab: Any, path: Path) -> None:
    page = path.with_suffix(".html")
    subprocess.run(
        [sys.executable, "-m", "opscope", "draw", path, "-o", page], **_QUIET, check=True
    )
    _open(tab, page.as_uri())


def _netron_picture(tab: Any, path: Path) -> None:
    with _served(Path(sys.executable).with_name("netron"), path) as address:
        consent = {"name": "consent", "value": "1", "url": address}  # or it asks first
        tab.context.add_cookies([consent])
        _open(tab, address)


def _model_explorer_picture(tab: Any, path: Path) -> None:
    options = "--extensions=model_explorer_onnx", "--no_open_in_browser", "--skip_health_check"
    with _served(_MODEL_EXPLORER, path, *options) as address:
        data = quote(json.dumps({"models": [{"url": str(path)}]}))  # as its command would open it
        _open(tab, f"{address}?data={data}", _ANNOUNCE_WEBGL)


@contextmanager
def _served(*command: str | Path) -> Iterator[str]:
    """Start a viewer's server on loopback, and yield its address once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [*command, "--host", "127.0.0.1", "--port", str(port)],
        env=os.environ | _NO_WAY_OUT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
        **_QUIET,
    ) as server:
        try:
            if not _listens(server, port):
                raise RuntimeError(f"{command[0]} did not start")
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.kill()


def _listens(server: "subprocess.Popen[bytes]", port: int) -> bool:
    deadline = time.monotonic() + TIME_CAP
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as client:
            if not client.connect_ex(("127.0.0.1", port)):
                return True
        time.sleep(0.005)
    return False


def _at_scale(browser: Any, small: Path, large: Path, folder: Path) -> list[bool]:
    sizes, times, rows = [], [], []
    for path in (small, large):
        page = folder / f"{path.stem}.html"
        written = opscope("draw", path, "-o", page, repeats=1)
        with _tab(browser) as tab:
            start = time.perf_counter()
            _open(tab, page.as_uri())
            loaded = time.perf_counter() - start
            times.append({k: statistics.median(v) for k, v in tab.evaluate(_ACTIONS).items()})
        sizes.append(page.stat().st_size / 1e6)
        milliseconds = [f"{times[-1][action]:.0f}" for action in ("open", "search", "pan")]
        seconds = f"{written.seconds:.1f}", f"{loaded:.1f}"
        rows.append((path.stem, f"{sizes[-1]:.2f}", *seconds, *milliseconds))
    header = ["model", "MB", "write, s", "load, s", "open a group, ms", "search, ms", "frame, ms"]
    table("The page at scale", header, rows)
    return [
        target("llama100k page, MB", sizes[1], at_most=10),
        *(
            target(f"{key}, cost ratio", times[1][key] / times[0][key], at_most=2)
            for key in times[0]
        ),
    ]
