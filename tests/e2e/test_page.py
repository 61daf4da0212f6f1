"""The HTML report, used in headless Chromium and checked against folded stacks."""
import re
import struct
import unittest

from browser import SHIFT, Browser, find_browser
from harness import TESTDATA
from report_case import (APP, HOSTILE, STEPS, T0, WORKER, ReportCase, Script, calls, cleaned,
                         self_and_total)
from synth import MS, REGS_USER, STACK_USER, USUAL, Event, sched_switch

ROW_HEIGHT = 18


class PageTest(ReportCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = None

    @classmethod
    def tearDownClass(cls):
        if cls.browser:
            cls.browser.close()

    def setUp(self):
        super().setUp()
        program = find_browser()
        if not program:
            raise unittest.SkipTest("chromium is not installed")
        type(self).browser = self.browser or Browser(program)
        self.browser.problems.clear()
        self.browser.requests.clear()

    def tearDown(self):
        self.assertEqual(self.browser.problems, [])
        self.assertEqual([address for address in self.browser.requests
                          if not address.startswith((self.dir.as_uri(), "data:,"))], [])

    def show(self, *arguments):
        self.spconvert(*arguments, "-o", "report.html")
        self.browser.open((self.dir / "report.html").as_uri())

    def rows(self, selector="#function-rows"):
        """Returns the exact weights in each row of a table, by the row's name."""
        rows = self.browser.query(f"{selector} tr:has(td)", """[
            it.querySelector(".name").textContent,
            [...it.querySelectorAll(".weight[title]")].map(cell => cell.title)]""")
        return {name: tuple(int(re.sub(r"\D", "", title)) for title in titles)
                for name, titles in rows}

    def assert_table(self, *arguments):
        self.assertEqual(self.rows(), self_and_total(self.folded(*arguments)))

    def place(self, part, row):
        graph = self.browser.bounds("#flame-canvas")
        return graph["x"] + part * graph["width"], graph["y"] + (row + 0.5) * ROW_HEIGHT

    def tooltip(self, part, row):
        """Points at a part of the graph's width in a row, and returns the tooltip's lines."""
        self.browser.mouse("Moved", *self.place(part, row))
        return self.browser.query("#tooltip:not([hidden]) > *", "it.textContent")

    def choose(self, selector, label):
        """Types an option's first letters."""
        self.browser.query(selector, "it.focus()")
        self.browser.press(*label)
        self.browser.query(selector, "it.blur()")

    def drag(self, start, end):
        """Drags from one part of the strip's width to another."""
        strip = self.browser.bounds("#strip-canvas")
        for action, part in ("Pressed", start), ("Moved", end), ("Released", end):
            self.browser.mouse(action, strip["x"] + part * strip["width"], strip["y"] + 10)

    def test_tables_agree_with_folded_stacks(self):
        recording = self.three_threads()
        stacks = self.folded(recording)
        self.show(recording)
        self.assertEqual(self.browser.text("#status"), "322 ms of cpu-clock in 322 samples")
        self.assert_table(recording)
        self.assertEqual(list(self.rows())[0], "copy")
        self.browser.click("th button", "Total")
        self.assertEqual(list(self.rows())[0], "main")
        self.browser.click("th button", "Function")
        self.browser.click("th button", "Function")
        self.assertEqual(list(self.rows()), sorted(self_and_total(stacks), reverse=True))
        for name in "copy", "walk", "visit":
            self.browser.click("#function-rows button", name)
            for table, step in ("#callers", -1), ("#callees", 1):
                self.assertEqual({other: weight for other, (weight,) in self.rows(table).items()},
                                 calls(stacks, name, step))

    def test_choice_of_event_threads_and_time(self):
        recording = self.three_threads()
        self.show(recording)
        self.choose("#threads", "worker")
        self.assert_table(recording, "--tid", WORKER[1])
        self.browser.go_back()
        self.choose("#threads", "app (p")
        self.assert_table(recording, "--pid", APP[0])

        self.drag(0.41, 0.59)
        self.assertEqual(self.browser.text("#narrowings"), "80 ms to 120 ms")
        self.assert_table(recording, "--pid", APP[0], "--time", "+0.08,+0.1199")
        self.browser.press("ArrowRight")
        self.browser.press("ArrowLeft", modifiers=SHIFT)
        self.assert_table(recording, "--pid", APP[0], "--time", "+0.085,+0.1199")

        self.browser.press("Escape")
        self.choose("#event", "page")
        self.assertEqual(self.browser.text("#status"), "63 of page-faults in 21 samples")
        self.assert_table(recording, "--event", "page-faults")

    def test_a_name_is_sought_as_text_before_it_is_an_expression(self):
        script = Script()
        for now, name in enumerate(["a.b", "aob"]):
            script.work(APP, now, ["main", name])
        self.show(script.write(self.dir / "perf.data"))
        self.browser.press("/", *"a.b")
        self.assertEqual(set(self.rows()), {"a.b"})

    def test_zoom_search_inversion_and_history(self):
        self.show(self.three_threads())
        self.assertEqual(self.tooltip(0.1, 2)[:2], ["render", "101 ms (31.4%), 101 samples"])
        self.browser.click_at(*self.place(0.1, 2))
        self.assertEqual(self.tooltip(0.95, 3)[0], "walk")
        self.assertEqual(self.browser.text("#details h2"), "render")

        self.browser.press("/", *"^(copy|walk)")
        self.assertEqual(self.browser.text("#matched"), "Matched 251 ms (78.0%)")
        self.assertEqual(set(self.rows()), {"copy", "walk"})
        address = self.browser.evaluate("location.href")
        self.browser.go_back()
        self.assertEqual(self.browser.text("#matched"), "")
        self.browser.go_back()
        self.assertEqual(self.browser.text("#narrowings"), "")

        self.browser.press("Escape", "i")
        self.assertEqual(self.tooltip(0.1, 1)[:2], ["copy", "200 ms (62.1%), 200 samples"])
        self.browser.press("f", "ArrowDown", "ArrowDown")
        self.assertRegex(self.browser.text("#status"), r"^parse: 100 ms \(31.1%\)")
        self.browser.press("Enter")
        self.assertEqual(self.tooltip(0.99, 3)[0], "main")
        self.browser.press("Backspace")
        self.assertEqual(self.browser.text("#narrowings"), "Zoomed to copy")

        self.browser.click("#function-rows button", "walk")
        self.browser.click("#details button", "Graph its callees")
        self.assertEqual(self.tooltip(0.5, 0)[:2], ["walk", "101 ms (31.4%), 101 samples"])
        self.browser.click("#details button", "Graph its callers")
        self.assertEqual(self.tooltip(0.99, 1)[0], "render")

        self.browser.open(address)
        self.assertEqual(self.browser.text("#matched"), "Matched 251 ms (78.0%)")
        self.assertEqual(self.browser.text("#narrowings"), "Zoomed to render")

    def test_a_deep_stack_folds_and_a_tiny_box_is_found(self):
        script = Script()
        for leaf in "bottom", "other":
            script.work(APP, 0, ["main", *(f"level{i}" for i in range(8000)), leaf], period=10**9)
        script.work(APP, 1, ["main", "needle"], period=1)
        self.show(script.write(self.dir / "perf.data"))
        self.assertRegex(self.tooltip(0.5, 2)[0], "^7999 frames")
        self.assertEqual(self.tooltip(0.4, 4)[0], "bottom")
        self.browser.click_at(*self.place(0.5, 2))
        self.assertEqual(self.tooltip(0.5, 3)[0], "level1")
        self.browser.press("f", "End", "Enter")
        self.assertEqual(self.browser.text("#narrowings"), "Zoomed to bottom")
        self.browser.press("/", *"nee", "Enter")
        self.assertEqual(self.tooltip(0.5, 2)[:2], ["needle", "1 ns (<0.1%), 1 sample"])

    def test_waits_are_charged_and_cut_to_the_range(self):
        self.show(self.lock_waits(), "--event", "off-cpu")
        waited = {name: own for name, (own, _) in self.rows().items() if own}
        self.assertEqual(waited, {"lock_row": 60 * MS, "read_query": 30 * MS})
        self.assertIn("other (tid 4900003) woke app (tid 4900001) in lock_row, 3 times",
                      self.browser.text("#wakes"))
        self.drag(0.552, 0.748)
        self.assertEqual(self.browser.text("#narrowings"), "55 ms to 75 ms")
        waited = {name: own for name, (own, _) in self.rows().items() if own}
        self.assertEqual(waited, {"lock_row": 10 * MS, "read_query": 20 * MS})

    def test_too_many_cells_widen_the_steps_and_keep_the_weights(self):
        script = Script(Event().having("context_switch"), sched_switch())
        threads = [(APP[0], APP[1] + 10 + number) for number in range(1300)]
        for thread in threads:
            script.switch(thread, T0, out=False)
            script.wait(thread, 5, 2555, ["main", "idle"])
        script.work(APP, 2560, ["main"])
        self.show(script.write(self.dir / "perf.data"), "--event", "off-cpu")
        self.assertEqual(self.rows()["idle"][0], 1300 * 2550 * MS)
        self.browser.query("#strip", "it.focus()")
        self.browser.press("ArrowRight")
        self.assertEqual(self.browser.text("#narrowings"), "0 s to 0.02 s")
        self.assertEqual(self.browser.text("#status"), "19.5 s of off-cpu")

    def test_stitched_stacks_can_be_left_out(self):
        """A stack copy of 64 bytes holds the frame pointers of four callers."""
        script = Script(Event(fields=USUAL | REGS_USER | STACK_USER, register_mask=0b111 << 6,
                              stack_size=64))
        for now, stack in enumerate(["abcd", "abcdef", "abcd"]):
            _, ip, *callers = script.chain(list(stack))
            sp = 0x7ffd00000000 - 16 * len(stack)
            copy = b"".join(struct.pack("<QQ", (sp + 16 * level) * (level < len(callers)), caller)
                            for level, caller in enumerate(callers, 1))
            script.sample(APP, T0 + now * MS, ip=ip, registers=[sp, sp, ip],
                          stack=copy.ljust(64, b"\0")[:64])
        self.show(script.write(self.dir / "perf.data"), "--stitch")
        self.assertIn("33.3% stitched", self.browser.text("#quality"))
        self.choose("#stacks", "Stitched")
        self.assertEqual((self.rows()["a"], self.rows()["f"]), ((0, MS), (MS, MS)))
        self.browser.go_back()
        self.choose("#stacks", "Not")
        self.assertEqual((self.rows()["a"], self.rows().get("f")), ((0, 2 * MS), None))

    def test_merged_runs_keep_their_processes_apart(self):
        self.three_threads()
        self.hostile("second/perf.data")
        self.show("perf.data", "second/perf.data", "--merge")
        self.assertEqual(self.browser.text("#status"), "331 ms of cpu-clock in 331 samples")
        self.choose("#threads", "app (p")
        self.assertEqual(self.browser.query("#threads :checked", "it.textContent"),
                         ["app (pid 4900001 in perf.data) – 301 ms"])
        self.assert_table("perf.data", "--pid", APP[0])

    def test_lines_with_source_in_a_narrow_dark_window(self):
        self.browser.emulate(380, 700, "dark")
        self.addCleanup(self.browser.emulate)
        self.show(STEPS, "--source", TESTDATA)
        self.browser.click("#function-rows button", "shade")
        total = self_and_total(self.folded(STEPS))["shade"][1]
        self.assertEqual(self.rows("#lines"), {"steps.c:40 mix(60000000);": (0, total)})
        self.assertIn("Inlined", self.browser.text("#legend"))
        self.assertEqual(self.browser.query("html", "it.scrollWidth <= innerWidth"), [True])
        self.assertEqual(self.browser.query("html", "getComputedStyle(it).colorScheme"), ["dark"])

    def test_text_stays_text(self):
        self.show(self.hostile(), "--full-names", "--label", f"{HOSTILE[3]}={HOSTILE[1]}")
        self.assertEqual(set(self.rows()), {"main", *map(cleaned, HOSTILE)})
        self.assertEqual(self.browser.text("#title"), "</title><b>`x`|")
        self.assertEqual(self.browser.text("#key-facts"), f"{HOSTILE[3]} {HOSTILE[1]}")
        self.assertIn("</title>`|<b>", self.browser.text("#threads"))
        self.assertEqual(self.tooltip(0.01, 2)[0], HOSTILE[0])
        self.assertEqual(self.browser.query("img, body b b, script", "it.tagName"), ["SCRIPT"] * 2)
        self.assertRegex(self.browser.query("meta[http-equiv]", "it.content")[0],
                         "^default-src 'none'")
        self.browser.open(self.browser.evaluate("location.href") +
                          "#event=7&zoom=999&depth=3&func=999&root=999&to=999&from=999&sort=x")
        self.assertEqual(len(self.rows()), len(HOSTILE) + 1)

    def test_comparison_shows_both_sides(self):
        self.show(*self.two_builds())
        self.assertRegex(self.browser.text("#verdict"), r"^Slower: \+17.0% \(95% interval")
        self.assertEqual(list(self.rows().items())[:2],
                         [("parse", (200 * MS, 400 * MS)), ("legacy", (100 * MS, 0))])
        self.assertEqual(self.tooltip(0.42, 2)[:3],
                         ["legacy", "Base → new: 100 ms → 0", "−100 ms, removed"])
        self.assertRegex(self.tooltip(0.55, 2)[2], "^Within noise")
        self.assertEqual(self.tooltip(0.9, 2)[::2], ["parse", "+200 ms, +100.0%"])

    def test_index_of_a_batch(self):
        self.three_threads()
        self.hostile("a <b>#?/x.data")
        (self.dir / "bad.data").write_text("no recording")
        self.spconvert("perf.data", "a <b>#?/x.data", "bad.data", "-d", "out", "-f", "html,svg",
                       status=1)
        self.browser.open((self.dir / "out" / "index.html").as_uri())
        rows = self.browser.query("tbody tr", "it.textContent")
        self.assertRegex(rows[0], r"(?s)322 ms of cpu-clock.*100.* of frames named.*62.1% copy")
        self.assertRegex(rows[2], r"(?s)^bad.data.*bad.data: ")
        self.assertEqual(self.browser.query("script, img, b", "it.tagName"), [])
        self.browser.open(self.browser.query("tbody tr > td > a:first-child", "it.href")[1])
        self.assertEqual(self.browser.text("#title"), "</title><b>`x`|")
