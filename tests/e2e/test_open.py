"""--open, with a local client and a stand-in for the browser."""
import http.client
import json
import re
import socket
import urllib.parse

from command import CommandCase, wait_until
from harness import TIMEOUT

FIREFOX = "https://profiler.firefox.com"
PERFETTO = "https://ui.perfetto.dev"


class Open(CommandCase):
    def setUp(self):
        super().setUp()
        self.recording()
        self.browser = self.dir / "browser"
        self.browser.write_text('#!/bin/sh\necho "$@" >opened.tmp && mv opened.tmp opened\n')
        self.browser.chmod(0o755)
        self.env["BROWSER"] = str(self.browser)

    def serve(self, *arguments):
        """Starts the command, and returns the address that it says it serves."""
        self.process = self.start("--open", "-q", *arguments)
        line = self.process.stderr.readline().decode()
        self.assertRegex(line, r"^Serving http://127\.0\.0\.1:\d+/[0-9a-f]{32}/")
        self.url = urllib.parse.urlsplit(line.split()[1])
        # The browser outlives the command, and must not write while the folder is removed.
        if str(self.browser) in self.env["BROWSER"]:
            wait_until((self.dir / "opened").exists)
        return self.url.geturl()

    def opened(self):
        return self.read("opened").decode().strip()

    def request(self, method="GET", path=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.url.port, timeout=TIMEOUT)
        try:
            connection.request(method, path or self.url.path, headers=headers)
            response = connection.getresponse()
            return response.status, response.headers["Access-Control-Allow-Origin"], response.read()
        finally:
            connection.close()

    def fetch_and_finish(self, name, origin):
        self.assertEqual(self.request(Origin=origin), (200, origin, self.read(name)))
        self.assertEqual(self.process.wait(TIMEOUT), 0)

    def take_perfetto_port(self):
        try:
            return socket.create_server(("127.0.0.1", 9001))
        except OSError:
            self.skipTest("another program has port 9001")

    def test_firefox(self):
        address = self.serve("-o", "my run.json.gz")
        self.assertEqual(self.opened(), f"{FIREFOX}/from-url/{urllib.parse.quote(address, '')}")
        self.fetch_and_finish("my run.json.gz", FIREFOX)

    def test_perfetto(self):
        self.take_perfetto_port().close()
        address = self.serve()
        self.assertEqual(self.url.port, 9001)
        page, commands = self.opened().split("&startupCommands=")
        self.assertEqual(page, f"{PERFETTO}/#!/?url={address}")
        self.assertEqual(json.loads(urllib.parse.unquote(commands)),
                         [{"id": "dev.perfetto.ExpandTracksByRegex",
                           "args": [" [0-9]+$|^Global"]}])
        self.assertEqual(self.request("POST", "/status", Origin=PERFETTO), (404, None, b""))
        self.fetch_and_finish("perf.pftrace", PERFETTO)

    def test_perfetto_says_when_its_port_is_taken(self):
        with self.take_perfetto_port():
            result = self.spconvert("--open", status=1)
        self.assertIn("spconvert: perf.pftrace: port 9001 is taken", result.err)
        self.assertIn("perf.pftrace", self.files())
        self.assertNotIn("opened", self.files())

    def test_it_answers_for_one_path_and_one_origin(self):
        self.serve("-f", "firefox")
        path = self.url.path
        secret = path.split("/")[1]
        for other in ["/", "/perf.json.gz", f"/{secret}/", f"/{secret}/perf.data", path + "x",
                      path[:-1], f"/{secret}/../perf.json.gz", path.replace(secret, "0" * 32)]:
            self.assertEqual(self.request(path=other, Origin=FIREFOX), (404, None, b""), other)
        for origin in [PERFETTO, "null", FIREFOX + ".example", FIREFOX[:-1]]:
            self.assertEqual(self.request(origin=origin), (403, None, b""), origin)
        for method, status in ("OPTIONS", 200), ("HEAD", 200), ("DELETE", 405):
            self.assertEqual(self.request(method, Origin=FIREFOX), (status, FIREFOX, b""))
        self.fetch_and_finish("perf.json.gz", FIREFOX)

    def test_it_listens_on_loopback_alone(self):
        self.serve("-f", "firefox")
        with open("/proc/net/tcp") as table:
            listeners = re.findall(rf"(\w+):{self.url.port:04X} 0+:0+ 0A", table.read())
        self.assertIn(listeners, (["0100007F"], ["7F000001"]))
        self.fetch_and_finish("perf.json.gz", FIREFOX)

    def test_idle_and_broken_clients_do_not_block_the_viewer(self):
        self.serve("-f", "firefox")
        for request in [b""] * 20 + [b"GET /", b"\r\n\r\n", b"\0" * 10, b"x" * 17000]:
            client = socket.create_connection(("127.0.0.1", self.url.port))
            self.addCleanup(client.close)
            client.sendall(request)
        self.fetch_and_finish("perf.json.gz", FIREFOX)

    def test_each_run_has_its_own_secret(self):
        paths = set()
        for _ in range(2):
            self.serve("-f", "firefox")
            paths.add(self.url.path)
            (self.dir / "opened").unlink()
            self.fetch_and_finish("perf.json.gz", FIREFOX)
        self.assertEqual(len(paths), 2)

    def test_browsers_are_tried_in_turn(self):
        self.env["BROWSER"] = f"{self.dir}/absent:{self.dir}/browser --first %s --last"
        self.serve("-f", "firefox")
        self.assertRegex(self.opened(), r"^--first https://\S+ --last$")
        self.fetch_and_finish("perf.json.gz", FIREFOX)

    def test_without_a_browser_it_still_serves(self):
        self.env["BROWSER"] = f"{self.dir}/absent"
        self.serve("-f", "firefox")
        self.fetch_and_finish("perf.json.gz", FIREFOX)
        self.assertRegex(self.process.stderr.read().decode(),
                         f"Opening {FIREFOX}/.*\n.*open the address yourself")

    def test_pprof_gets_its_command(self):
        self.assertEqual(self.spconvert("--open", "-q", "-f", "pprof").err,
                         "  View it with: go tool pprof -http=localhost: perf.pb.gz\n")

    def test_it_needs_one_file_that_has_a_viewer(self):
        for arguments, words in [("-f perfetto,firefox", "one result"), ("-o -", "needs a file"),
                                 ("a b -d out", "one result"), ("-f spool", "no viewer")]:
            self.assertIn(words, self.refusal("--open", *arguments.split()))

    def test_a_failed_conversion_opens_nothing(self):
        self.assertNotIn("Serving", self.spconvert("--open", "absent.data", status=1).err)
