"""The reports that need no browser: text, Markdown and SVG."""
import html
import re
import shutil
from xml.etree import ElementTree

from harness import TESTDATA, TOOLS, need
from report_case import APP, HOSTILE, STEPS, T0, ReportCase, Script, calls, cleaned, self_and_total
from synth import KERNEL, MS, Event, Recording, sched_switch

SVG = "{http://www.w3.org/2000/svg}"
FORMATS = ("html", "svg", "text", "markdown")


def table(text, caption):
    """Returns the cells of each row of a text report's first table with that caption."""
    lines = text.split(f"\n{caption}\n")[1].split("\n\n")[0].splitlines()[1:]
    return [re.split(r"  +|(?<=s) (?=\d+\.\d%)", line.strip()) for line in lines]


def figures(weight, whole):
    """A weight of 10 to 999 ms, as a table shows it."""
    time = f"{weight / MS:.{int(weight < 99.95 * MS)}f} ms" if weight else "0"
    return [time, f"{100 * weight / whole:.1f}%"]


class Reports(ReportCase):
    def write(self, form, *arguments):
        return self.spconvert(*arguments, "-f", form, "-o", "-").stdout.decode()


class TextTest(Reports):
    def test_functions_callers_and_callees_agree_with_folded_stacks(self):
        recording = self.three_threads()
        stacks = self.folded(recording)
        whole, weights = sum(stacks.values()), self_and_total(stacks)
        text = self.write("text", recording, "--function", "^visit$")
        self.assertIn("cpu-clock: 322 ms in 322 samples", text)
        rows = table(text, "Functions by total weight, with what they call")
        self.assertEqual({row[4]: row[:4] for row in rows},
                         {name: figures(own, whole) + figures(total, whole)
                          for name, (own, total) in weights.items()})
        self.assertEqual(rows[0][4], "main")
        self.assertEqual([row[4] for row in table(text, "Functions by self weight")],
                         ["copy", "visit", "serve", "idle"])
        for caption, step in ("Callers", -1), ("Callees", 1):
            self.assertEqual({row[2]: row[:2] for row in table(text, caption)},
                             {name: figures(weight, whole)
                              for name, weight in calls(stacks, "visit", step).items()})
        self.assertEqual(table(text, "Hottest call paths")[0],
                         ["100 ms", "31.1%", "copy ← parse ← main"])
        self.assertEqual(table(text, "Other events, which --event selects"),
                         [["21", "page-faults"]])

    def test_top_narrowing_and_a_function_that_is_not_there(self):
        text = self.write("text", self.three_threads(), "--top", "1", "--function", "absent",
                          "--comm", "app", "--time", "+0.05,")
        self.assertEqual(table(text, "Functions by self weight")[1:], [["and 2 more"]])
        self.assertIn("Narrowed by: --comm app --time +0.05,\n", text)
        self.assertIn("No function with any cpu-clock matches --function.", text)

    def test_waits_lead_with_the_function_that_waited(self):
        text = self.write("text", self.lock_waits())
        self.assertEqual(table(text, "Functions that waited"),
                         [["60.0 ms", "66.7%", "lock_row ← main; waits in epoll_wait"],
                          ["30.0 ms", "33.3%", "read_query ← main; waits in epoll_wait"]])
        self.assertEqual([row[2:] for row in table(text, "Who woke whom")],
                         [["3", "other (tid 4900003)", "app (tid 4900001)", "lock_row"],
                          ["1", "[interrupt or unknown]", "worker (tid 4900002)", "read_query"]])

    def test_helpers_for_waiting_are_passed_over(self):
        stacks = [["lock_row", "WaitOnLock", "ProcSleep", "WaitLatch", "WaitEventSet"],
                  ["read_query", "WaitEventSet"],
                  ["wait_loop", "wait_for_disk"], ["wait_loop", "wait_for_job"], ["wait_for_input"]]
        script = Script(Event().having("context_switch"), sched_switch())
        script.switch(APP, T0, out=False)
        script.work(APP, 1, ["main"])
        for index, stack in enumerate(stacks):
            start = 10 + 20 * index
            script.wait(APP, start, start + 10 - index, ["main", *stack, "epoll_wait"])
        text = self.write("text", script.write(self.dir / "perf.data"))
        self.assertEqual([row[2].split()[0] for row in table(text, "Functions that waited")],
                         ["WaitOnLock", "read_query", "wait_for_disk", "wait_for_job",
                          "wait_for_input"])

    def test_pythons_own_library_is_passed_over(self):
        script = Script(Event().having("context_switch"), sched_switch())
        script.switch(APP, T0, out=False)
        script.work(APP, 1, ["main"])
        script.wait(APP, 10, 20, ["py::fetch_rows:/app/db.py", "call_method",
                                  "py::Queue.get:/usr/lib/python3.13/queue.py", "acquire"])
        text = self.write("text", script.write(self.dir / "perf.data"))
        self.assertEqual(table(text, "Functions that waited")[0][2].split(";")[0], "fetch_rows")

    def test_the_title_marks_the_folders_that_it_leaves_out(self):
        script = Script()
        command = "perf record -- /bin/du /usr/share/doc /a"
        script.features.update(Recording(command=command).features)
        script.work(APP, 1, ["main"])
        text = self.write("text", script.write(self.dir / "perf.data"))
        self.assertEqual(text.splitlines()[0], "du …/doc /a")

    def test_a_wait_is_not_said_to_be_in_the_way_into_the_kernel(self):
        names = ["_text", "entry_SYSCALL_64_after_hwframe", "do_syscall_64", "x64_sys_call",
                 "__x64_sys_futex", "schedule", "_etext"]
        starts = [0xffffffff81000000 + 0x100 * i for i in range(len(names))]
        (self.dir / "kallsyms").write_text(
            "".join(f"{start:x} T {name}\n" for start, name in zip(starts, names)))
        script = Script(Event().having("context_switch"), sched_switch())
        script.kernel(starts[0], 0x1000)
        script.work(APP, 1, ["main"])
        chain = [KERNEL, *(start + 8 for start in starts[-2:0:-1]), *script.chain(["main", "lock"])]
        script.sched_switch(APP, T0 + 10 * MS - 1000, chain)
        script.switch(APP, T0 + 10 * MS, out=True)
        script.switch(APP, T0 + 30 * MS, out=False)
        text = self.write("text", script.write(self.dir / "perf.data"), "--kallsyms", "kallsyms")
        self.assertEqual(table(text, "Functions that waited")[0][-1],
                         "lock ← main; waits in __x64_sys_futex")

    def test_errors_name_what_would_help(self):
        recording = self.three_threads()
        self.assertIn("--switch-events -e sched:sched_switch",
                      self.spconvert(recording, "--event", "off-cpu", status=1).err)
        self.assertIn("use html", self.spconvert(recording, "-o", "a.svg", "--open", status=2).err)

    def test_long_names_fit(self):
        script = Script()
        for now, name in enumerate(["start" + "x" * 300 + "end", "漢" * 200]):
            script.work(APP, now, ["a b " * 50, name])
        text = self.write("text", script.write(self.dir / "perf.data"), "--full-names")
        self.assertEqual(max(len(line) + line.count("漢") for line in text.splitlines()), 100)
        self.assertRegex(text, "startx+…x+end")

    def test_source_comes_only_from_the_folder_and_the_right_file(self):
        def lines(folder):
            text = self.write("text", STEPS, "--function", "^shade$", "--source", folder)
            return {row[4]: row[5:] for row in table(text, "Lines")}["steps.c:40"]

        for name in "copy", "linked", "unrelated":
            (self.dir / name).mkdir()
        shutil.copy(TESTDATA / "steps.c", self.dir / "copy")
        (self.dir / "linked" / "steps.c").symlink_to(self.dir / "copy" / "steps.c")
        (self.dir / "unrelated" / "steps.c").write_text("int other;\n" * 100)
        self.assertEqual([lines("copy"), lines("linked"), lines("unrelated")],
                         [["mix(60000000);"], [], []])
        self.assertRegex(self.write("markdown", STEPS, "--source", "copy"),
                         r"(?s)Hottest lines.*`mix` \| `steps.c:28` \| `sink = sink \* 33 \+ i;`")
        refused = self.spconvert(STEPS, "--source", "absent", "-o", "x.txt", status=None)
        self.assertNotEqual(refused.returncode, 0)
        self.assertIn("absent", refused.err)

    def test_comparison_lists_changes_and_not_noise(self):
        text = self.write("text", *self.two_builds())
        self.assertRegex(text, r"^Slower: \+17.0% \(95% interval: \+1\d.\d% to \+\d\d.\d%\)\n")
        self.assertRegex(text, r"grew\n.*\n +\+200 ms \+100.0% +200 ms +400 ms +parse")
        self.assertRegex(text, r"shrank\n.*\n +-100 ms removed +100 ms +0 +legacy")
        self.assertNotIn("steady", text)

    def test_a_spool_and_any_jobs_give_the_same_bytes(self):
        self.spconvert(self.lock_waits(), "-o", "saved.spool")
        for form in FORMATS:
            self.assertEqual(self.write(form, "perf.data", "-j1"),
                             self.write(form, "saved.spool", "-j4"))

    def test_each_allocation_may_fail(self):
        self.spconvert(self.lock_waits(), "-o", "saved.spool")
        for form in FORMATS:
            result = self.run_program(TOOLS / "fail_allocations", "saved.spool", form)
            self.assertGreater(int(result.out), 50)

    def test_control_codes_do_not_reach_the_terminal(self):
        text = self.write("text", self.hostile(), "--full-names", "--label", "a=\x1b[2J")
        self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f]")
        for name in HOSTILE:
            self.assertIn(cleaned(name), text)


class MarkdownTest(Reports):
    def test_text_stays_text_as_github_renders_it(self):
        renderer = need("cmark-gfm")
        text = self.write("markdown", self.hostile(), "--full-names", "--label", f"k={HOSTILE[1]}")
        page = self.run_program(renderer, "--unsafe", "-e", "table", "-e", "autolink",
                                input=text.encode()).out
        self.assertEqual(set(re.findall(r"<(\w+)", page)),
                         {"h2", "h3", "h4", "p", "ul", "li", "code", "table", "thead", "tbody",
                          "tr", "th", "td"})
        first_table = page.split("</table>")[0]
        self.assertEqual({html.unescape(name) for name in
                          re.findall("<td><code>(.*)</code></td>\n<td>", first_table)},
                         set(map(cleaned, HOSTILE)))

    def test_every_table_shrinks_to_stay_under_60_kb(self):
        script = Script()
        for now in range(2000):
            script.work(APP, now, ["main", f"function_{now}_" + "x" * 60])
        text = self.write("markdown", script.write(self.dir / "perf.data"), "--top", "0")
        self.assertIn(len(text.encode()), range(40_000, 60_001))
        self.assertEqual(len(re.findall(r"^and [\d,]+ more$", text, re.M)), 3)


class ImageTest(Reports):
    def boxes(self, *arguments):
        """Returns (tooltip's lines, rectangle's attributes) for each box."""
        image = ElementTree.fromstring(self.write("svg", *arguments))
        self.assertEqual({element.tag[len(SVG):] for element in image.iter()},
                         {"svg", "g", "title", "rect", "text"})
        return [(group.find(f"{SVG}title").text.split("\n"), group.find(f"{SVG}rect").attrib)
                for group in image.iter(f"{SVG}g")]

    def test_boxes_are_as_wide_as_their_folded_stacks(self):
        recording = self.three_threads()
        stacks, boxes = self.folded(recording), self.boxes(recording)
        root = boxes[0][1]
        path, seen = [], set()
        for (name, tooltip, _), box in boxes[1:]:
            path[round((float(box["y"]) - float(root["y"])) / 18) - 1:] = [name]
            weight = sum(weight for stack, weight in stacks.items()
                         if list(stack[1:len(path) + 1]) == path)
            self.assertAlmostEqual((float(box["width"]) + 1) / (float(root["width"]) + 1),
                                   weight / sum(stacks.values()), places=3)
            self.assertEqual(tooltip, "{} ({})".format(*figures(weight, sum(stacks.values()))))
            seen.add(tuple(path))
        self.assertLessEqual({stack[1:] for stack in stacks}, seen)

    def test_text_stays_text(self):
        names = {lines[0] for lines, _ in self.boxes(self.hostile(), "--full-names")}
        self.assertEqual(names, {"All", "main",
                                 *(cleaned(name).replace("\uffff", "\ufffd") for name in HOSTILE)})

    def test_comparison_keeps_removed_code_and_pales_noise(self):
        boxes = self.boxes(*self.two_builds())
        self.assertEqual([lines[0] for lines, _ in boxes],
                         ["All", "main", "steady", "parse", "legacy", "All", "main", "steady",
                          "parse"])
        redness = {lines[0]: int(box["fill"][1:3], 16) - int(box["fill"][5:], 16)
                   for lines, box in boxes}
        self.assertEqual(redness["steady"], 0)
        self.assertGreater(redness["parse"], 100)
        self.assertLess(redness["legacy"], -100)
