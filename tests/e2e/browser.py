"""Drives headless Chromium by the DevTools protocol, over the pipes of --remote-debugging-pipe."""
import base64
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--disable-extensions", "--disable-component-extensions-with-background-pages",
         "--remote-debugging-pipe")
TIMEOUT = 300
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36,
             "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
SHIFT = 8

WAIT_FOR_REPORT = """new Promise(function check(done) {
    const isLoading = document.body?.classList.contains("loading") &&
        document.getElementById("notice").textContent.startsWith("Loading");
    isLoading ? setTimeout(check, 10, done) : requestAnimationFrame(() => done());
})"""


def find_browser() -> Optional[str]:
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


class Browser:
    """One tab. `problems` gathers its exceptions and log entries, and `requests` its addresses."""

    def __init__(self, program: str) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="spc")
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads commands from descriptor 3, and answers on 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program, *FLAGS,
             *sandbox, f"--user-data-dir={self.folder.name}", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0,
            env={**os.environ, "HOME": self.folder.name}, start_new_session=True)
        self.pending = b""
        self.last_id = 0
        self.session: dict[str, str] = {}
        self.events: list[str] = []
        self.problems: list[Any] = []
        self.requests: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.emulate()

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        self.folder.cleanup()

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.pending:
            is_ready = select.select([self.process.stdout], [], [], TIMEOUT)[0]
            data = self.process.stdout.read(1 << 20) if is_ready else b""
            if not data:
                raise RuntimeError("the browser does not answer")
            self.pending += data
        text, self.pending = self.pending.split(b"\0", 1)
        message = json.loads(text)
        method = message.get("method")
        self.events.append(method)
        if method in ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"):
            self.problems.append(message["params"])
        elif method == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def call(self, method: str, **params: Any) -> Any:
        assert self.process.stdin
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != self.last_id:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def emulate(self, width: int = 1280, height: int = 800, scheme: str = "light",
                scale: float = 1) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression}: {answer['result']}")
        return answer["result"].get("value")

    def open(self, address: str) -> None:
        """Loads a page afresh, and waits until a report has drawn itself."""
        if "#" in address:  # A change of the fragment alone would load nothing.
            self.open("about:blank")
        self.events.clear()
        self.call("Page.navigate", url=address)
        while "Page.loadEventFired" not in self.events:
            self.receive()
        self.evaluate(WAIT_FOR_REPORT)

    def go_back(self) -> None:
        self.evaluate("""new Promise(done => {
            addEventListener("popstate", () => done());
            history.back();
        })""")

    def query(self, selector: str, expression: str) -> Any:
        """Evaluates an expression of `it` for each element that a selector finds."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {expression})")

    def text(self, selector: str) -> str:
        return "".join(self.query(selector, "it.textContent"))

    def bounds(self, selector: str) -> Any:
        return self.query(selector, "it.getBoundingClientRect().toJSON()")[0]

    def mouse(self, action: str, x: float, y: float) -> None:
        """`action` is "Moved", "Pressed" or "Released"."""
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, clickCount=1,
                  button="none" if action == "Moved" else "left")

    def click_at(self, x: float, y: float) -> None:
        self.mouse("Pressed", x, y)
        self.mouse("Released", x, y)

    def click(self, selector: str, text: str = "") -> None:
        """Clicks the first element that a selector finds, among those with that text if given."""
        box = self.evaluate(f"""(it => (it.scrollIntoView({{block: "center"}}),
                                        it.getBoundingClientRect().toJSON()))(
            [...document.querySelectorAll({json.dumps(selector)})].find(it =>
                ["", it.textContent].includes({json.dumps(text)})))""")
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def press(self, *keys: str, modifiers: int = 0) -> None:
        """A key is a character, or a name in KEY_CODES."""
        for key in keys:
            text = "\r" if key == "Enter" else "" if key in KEY_CODES else key
            for action in "keyDown", "keyUp":
                self.call("Input.dispatchKeyEvent", type=action, key=key, modifiers=modifiers,
                          text=text, windowsVirtualKeyCode=KEY_CODES.get(key, 0))

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
