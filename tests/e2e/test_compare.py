"""--vs: what changed between two sets of runs, whether it is more than noise, and the gate."""
import random
import shutil

import scenes
import synth
from command import CODE, Terminal
from harness import PROGRAMS, TESTDATA, need
from runs import RunsCase, changed
from synth import MS

BASE = {"main;load;parse": 100, "main;check;parse": 20, "main;render": 200, "main;save": 80}
SLOWER = {**BASE, "main;load;parse": 220}
GATE = ("--fail-if-slower", "5")


class Verdicts(RunsCase):
    def setUp(self):
        super().setUp()
        self.base = self.side("base", BASE)

    def test_a_slower_function_leads_and_fails_the_gate_after_the_outputs(self):
        result = self.compare(self.base, self.side("new", SLOWER), *GATE, "-o", "diff.md",
                              "-q", status=4)
        self.assertEqual((result["event"], result["unit"], result["verdict"]),
                         ("cpu-clock", "nanoseconds", "slower"))
        self.assertEqual((result["base"], result["new"]),
                         ({"runs": 3, "weight": 400 * MS}, {"runs": 3, "weight": 520 * MS}))
        self.assertAlmostEqual(result["change"], 0.3)
        # Each side varies by 1%: 1.3 times exp(t(0.975, 4) * 0.01 * sqrt(2 / 3)), either way.
        for bound, expected in zip(result["interval"], (0.271, 0.329)):
            self.assertAlmostEqual(bound, expected, delta=0.001)
        self.assertEqual(result["functions"][0],
                         {"name": "parse", "module": "[jit]", "file": None, "base": 120 * MS,
                          "new": 240 * MS, "significant": True})
        self.assertEqual(changed(result), ["parse"])
        self.assertRegex(self.result.err, r"\Aspconvert: slower: \+30.0% .*-slower 5.*\n\Z")
        self.assertRegex(self.read("diff.md").decode(), r"parse.*load.*main")
        self.assertNotRegex(self.read("diff.md").decode(), r"parse.*check")

    def test_the_other_verdicts_and_limits(self):
        slower, equal = self.side("new", SLOWER), self.side("equal", BASE, pad=3)
        self.assertEqual(self.compare(slower, self.base, *GATE)["verdict"], "faster")
        allowed = self.compare(self.base, slower, "--fail-if-slower=40")
        self.assertEqual(allowed["verdict"], "slower")
        same = self.compare(self.base, equal, *GATE, "--strict")
        self.assertEqual((same["verdict"], changed(same)), ("same", []))
        near = self.compare(self.base, slower, "--fail-if-slower=30")
        self.assertEqual(near["verdict"], "inconclusive")

    def test_noisy_runs_are_inconclusive_and_say_how_many_would_decide(self):
        noisy = self.side("noisy", BASE, paces=(1.3, 0.95, 1.05))
        result = self.compare(self.base, noisy, *GATE, "--strict=inconclusive-comparison", status=3)
        self.assertEqual((result["verdict"], changed(result)), ("inconclusive", []))
        self.assertGreater(result["runs_needed"], 10)
        self.assertIn(f"about {result['runs_needed']} runs",
                      result["warnings"]["inconclusive-comparison"])
        self.assertNotIn("%", result["warnings"]["inconclusive-comparison"])

    def test_the_largest_differences_are_listed_as_unproven_when_none_stands_out(self):
        few = {f"main;f{i}": 3 for i in range(8)}
        more = {**{stack: 4 for stack in few}, "main;f5": 6}
        self.compare(self.side("few", few), self.side("more", more), "-o", "diff.txt")
        text = self.read("diff.txt").decode()
        self.assertRegex(text, r"(?s)\ASlower.*No function's self weight changed")
        rows = text.split("all unproven\n")[1].split("\n\n")[0].splitlines()[1:]
        self.assertEqual(len(rows), 5)
        self.assertRegex(rows[0], r"\+3.00 ms +\+100.0% +3.00 ms +6.00 ms +f5")
        for new in self.base, self.side("new", SLOWER):
            self.compare(self.base, new, "-o", "diff.txt")
            self.assertNotIn(b"unproven", self.read("diff.txt"))

    def test_no_function_is_proven_to_change_when_the_sides_cannot_be_compared(self):
        less = {**BASE, "main;render": 100}
        for new, *options in ((self.side("user", less, event=synth.Event("cpu-clock:u")),),
                              (self.side("lossy", less, lost=150),),
                              (self.side("other", {"main;save": 80}), "--focus=render")):
            result = self.compare(self.base, new, *options, "--function=render", "-o", "diff.txt")
            self.assertEqual((result["verdict"], changed(result)), ("inconclusive", []))
            text = self.read("diff.txt").decode()
            self.assertIn("No change counts as proven", text)
            self.assertRegex(text, r"unproven +200 ms .* render")
            self.assertNotRegex(text, "Functions whose|noise|removed")

    def test_one_run_a_side_has_no_interval_and_cannot_gate(self):
        new = self.side("new", {**BASE, "main;load;parse": 400})
        result = self.compare(self.base[:1], new[:1])
        self.assertEqual((result["verdict"], result["interval"], changed(result)),
                         ("inconclusive", None, ["parse"]))
        self.compare(self.base, new[:2], *GATE, "-o", "diff.txt", status=1)
        self.assertIn("needs 3 runs a side", self.result.err)
        self.assertRegex(self.read("diff.txt"), b"(?s)it needs 3 runs a side.*parse")

    def test_a_merged_spool_is_a_baseline(self):
        new = self.side("new", SLOWER)
        self.spconvert(*self.base, "--merge", "-o", "base.spool")
        self.assertEqual(self.compare(["base.spool"], new), self.compare(self.base, new))

    def test_weights_are_compared_and_not_counts(self):
        halved = {stack: count // 2 for stack, count in BASE.items()}
        result = self.compare(self.base, self.side("slow-rate", halved, (1, 1, 1), period=2 * MS))
        self.assertEqual((result["verdict"], result["change"]), ("same", 0))

    def test_focus_narrows_the_gate(self):
        new = self.side("new", {**SLOWER, "main;render": 80})
        self.assertEqual(self.compare(self.base, new, *GATE)["verdict"], "same")
        result = self.compare(self.base, new, *GATE, "--focus", "^parse$", status=4)
        self.assertAlmostEqual(result["change"], 1)

    def test_focus_on_a_function_that_one_side_lacks_is_inconclusive(self):
        more = self.side("more", {**BASE, "main;fresh": 50})
        for sides, where in (((self.base, more), "in the base"),
                             ((more, self.base), "on the new side")):
            result = self.compare(*sides, *GATE, "--focus=fresh", "-o", "diff.txt")
            self.assertEqual((result["verdict"], result["runs_needed"]), ("inconclusive", None))
            self.assertIn(f"matches nothing {where}", result["warnings"]["inconclusive-comparison"])
            self.assertNotIn(b"passed", self.read("diff.txt"))

    def test_focus_does_not_hide_that_a_side_has_no_names(self):
        result = self.compare(self.base, self.side("bare", {"48": 400}), *GATE, "--focus=parse",
                              "--strict=unlike-runs", status=3)
        self.assertIn("named and 0% of the new side's", result["warnings"]["unlike-runs"])

    def test_sides_that_count_other_modes_are_inconclusive(self):
        user = self.side("user", {"main;render": 200}, event=synth.Event("cpu-clock:u"))
        for sides in (self.base, user), (user, self.base):
            result = self.compare(*sides, *GATE)
            self.assertEqual((result["verdict"], result["runs_needed"]), ("inconclusive", None))
            self.assertIn("only user code (cpu-clock:u)", result["warnings"]["unlike-runs"])
        alike = self.side("alike", {"main;render": 200}, event=synth.Event("cpu-clock/freq=9/uH"))
        self.assertEqual(self.compare(user, alike, *GATE, "--strict")["verdict"], "same")

    def test_losses_that_could_change_the_verdict_make_it_inconclusive(self):
        lossy = self.side("lossy", {**BASE, "main;render": 100}, lost=150)
        for sides, name in ((self.base, lossy), "new side"), ((lossy, self.base), "base"):
            result = self.compare(*sides, *GATE, "-o", "diff.txt")
            self.assertEqual(result["verdict"], "inconclusive")
            self.assertIn(f"the {name} lost 450", result["warnings"]["inconclusive-comparison"])
            self.assertNotIn(b"passed", self.read("diff.txt"))
        self.assertEqual(self.compare(self.base, lossy, "--time=,+0.2")["verdict"], "same")
        few = self.side("few", BASE, lost=1)
        self.assertEqual(self.compare(self.base, few, *GATE)["verdict"], "same")
        self.compare(self.base, self.side("slower", SLOWER, lost=150), *GATE, status=4)

    def test_runs_that_were_cut_short_prove_only_a_slowdown(self):
        def cut(paths, size):
            for path in paths:
                (self.dir / path).write_bytes(self.read(path)[:size])
            return paths

        whole = self.read(self.base[0])
        short = cut(self.side("short", SLOWER), len(whole) // 2)
        self.spconvert(*short, "--merge", "-o", "short.spool")
        for new in short, ["short.spool"]:
            result = self.compare(self.base, new, *GATE)
            self.assertEqual(result["verdict"], "inconclusive")
            self.assertIn("short0/perf.data is unfinished, cut short",
                          result["warnings"]["inconclusive-comparison"])
        still_longer = cut(self.side("long", SLOWER), len(whole) * 6 // 5)
        self.compare(self.base, still_longer, *GATE, status=4)
        result = self.compare(self.base, cut(self.side("tail", BASE), -8), *GATE)
        self.assertEqual(result["verdict"], "same")
        self.assertIn("after its records", result["warnings"]["truncated-input"])

    def test_cut_stacks_may_hide_what_is_selected(self):
        event = synth.Event(max_stack=4)
        base = self.side("whole", {"main;parse;scan": 100, "main;save": 100}, event=event)
        stacks = {"main;parse;scan": 50, "main;save": 100, "a;b;c;scan": 150}
        new = self.side("cut", stacks, event=event)
        for sides, option in ((base, new), "--focus"), ((new, base), "--root"), \
                ((base, new), "--ignore"):
            result = self.compare(*sides, *GATE, option, "parse")
            self.assertEqual(result["verdict"], "inconclusive", option)
            self.assertIn("stacks are cut", result["warnings"]["inconclusive-comparison"])
            self.assertIn("stacks are cut", result["warnings"]["unlike-runs"])
        self.compare(base, new, *GATE, status=4)
        slower = self.side("slower", {**stacks, "main;parse;scan": 100}, event=event)
        self.compare(new, slower, *GATE, "--focus", "parse", status=4)
        doubled = self.side("doubled", stacks, (2, 2.02, 1.98), event=event)
        self.compare(new, doubled, *GATE, "--ignore", "save", status=4)

    def test_a_growth_at_the_limit_is_not_blamed_on_noise(self):
        result = self.compare(self.base, self.side("new", SLOWER), "--fail-if-slower", "30")
        self.assertIn("so nearly the limit", result["warnings"]["inconclusive-comparison"])

    def test_the_gate_gives_its_limit_as_it_was_asked_for(self):
        for limit, shown in ("0.25", b"+0.25%"), ("0", b"+0.0%"), ("10", b"+10.0%"):
            self.compare(self.base, self.base, f"--fail-if-slower={limit}", "-o", "diff.txt")
            self.assertIn(b"its limit of " + shown, self.read("diff.txt"))

    def test_normalize_cancels_a_slower_host_and_keeps_a_slower_function(self):
        paces = (1.5, 2, 2.5)
        slow_host, both = self.side("host", BASE, paces), self.side("both", SLOWER, paces)
        options = (*GATE, "--normalize", "--focus", "parse")
        self.assertEqual(self.compare(self.base, slow_host, *options)["verdict"], "same")
        result = self.compare(self.base, both, *options, status=4)
        self.assertAlmostEqual(result["change"], (240 / 520) / (120 / 400) - 1, delta=0.01)

    def test_a_gate_on_shares_of_everything_says_that_it_cannot_fail(self):
        result = self.compare(self.base, self.side("new", SLOWER), *GATE, "--normalize",
                              "-o", "diff.txt")
        self.assertIn(b"The gate tests nothing", self.read("diff.txt"))
        self.assertNotIn(b"passed", self.read("diff.txt"))
        self.assertAlmostEqual(result["change"], 0)
        self.assertIn("cannot fail", self.result.err)

    def test_a_function_stands_out_on_a_host_whose_pace_varies(self):
        paces = (0.85, 1.15, 1, 0.9, 1.1)
        many = {f"main;f{i}": 100 for i in range(8)}
        base, new = self.side("a", many, paces), self.side("b", {**many, "main;f3": 135}, paces)
        self.assertEqual(changed(self.compare(base, new)), ["f3"])

    def test_a_longer_wait_is_charged_to_the_function_that_waited(self):
        for name, wait in ("short", 10), ("long", 30):
            recording = scenes.scheduled()
            recording.mmap(10, CODE, 0x10000, "//anon")
            scenes.run(recording, 10, 0, 2, [synth.USER, CODE + 0x110, CODE + 0x10])
            scenes.run(recording, 10, 2 + wait, 4 + wait, None)
            recording.write(self.dir / f"{name}.data")
        (self.dir / "perf-10.map").write_text(f"{CODE:x} 100 main\n{CODE + 0x100:x} 100 fetch\n")
        result = self.compare(["short.data"] * 3, ["long.data"] * 3, "--event", "off-cpu")
        self.assertEqual((result["event"], result["change"], changed(result)),
                         ("off-cpu", 2, ["fetch"]))

    def test_unlike_sides(self):
        cycles = self.side("cycles", BASE, (1,), event=synth.Event("cycles", synth.HARDWARE))
        self.assertIn("no event in common",
                      self.spconvert(*self.base, "--vs", *cycles, status=1).err)
        flat = synth.Event(fields=synth.USUAL & ~synth.CALLCHAIN)
        other = self.side("other", {"48": 400}, (1,), host="elsewhere", event=flat)
        self.assertRegex(self.compare(self.base, other)["warnings"]["unlike-runs"],
                         "different machines.*elsewhere.*stack method.*100% of the base's frames")


class Matching(RunsCase):
    def rows(self, base, new, **options):
        result = self.compare([self.one_run("a", base, build_id=b"a" * 20)],
                              [self.one_run("b", new, pad=5, **options)])
        return {row["name"]: (row["base"] // MS, row["new"] // MS) for row in result["functions"]}

    def test_tiers_and_moved_lines_match(self):
        self.assertEqual(
            self.rows({"JS:~draw /old/app.js:3:9": 1, "JS:*draw /old/app.js:3:9": 2},
                      {"JS:^draw /new/app.js:30:9": 5}),
            {"draw": (3, 5)})

    def test_lambdas_match_whatever_their_numbers(self):
        self.assertEqual(
            self.rows({"int App.lambda$main$0()": 1, "f::{lambda#1}::g": 2, "a.Main.func1": 3},
                      {"int App.lambda$main$1()": 4, "f::{lambda#12}::g": 5, "a.Main.func2": 6}),
            {"App.lambda$main": (1, 4), "f::{lambda}::g": (2, 5), "a.Main.func1": (3, 0),
             "a.Main.func2": (0, 6)})

    def test_lambdas_match_under_full_names_too(self):
        sides = ([self.one_run(f"{n}", {f"f()::{{lambda(int)#{n}}}::g": n})] for n in (1, 2))
        rows = self.compare(*sides, "--full-names")["functions"]
        self.assertEqual([row["name"] for row in rows], ["f()::{lambda(int)}::g"])

    def nameless_rows(self, base, new):
        rows = self.rows(*({f"JS:* /app/{place}": count for place, count in side.items()}
                           for side in (base, new)))
        return {name.removeprefix("(anonymous) "): row for name, row in rows.items()}

    def test_nameless_functions_that_moved_match_by_script_column_and_order(self):
        self.assertEqual(
            self.nameless_rows({"a.js:2:5": 1, "a.js:8:9": 30, "a.js:9:9": 40, "a.js:11:3": 5,
                                "b.js:1:3": 6},
                               {"a.js:2:5": 2, "a.js:6:9": 1, "a.js:10:9": 31, "a.js:11:9": 41,
                                "a.js:13:3": 7}),
            {"a.js:2:5": (1, 2), "a.js:6:9": (0, 1), "a.js:10:9": (30, 31), "a.js:11:9": (40, 41),
             "a.js:13:3": (5, 7), "b.js:1:3": (6, 0)})

    def test_nameless_functions_are_not_paired_by_guesswork(self):
        rows = self.nameless_rows({"a.js:2:9": 3, "a.js:20:1": 1, "b.js:2:9": 5},
                                  {"a.js:4:9": 4, "a.js:20:1": 1, "b.js:3:9": 6, "b.js:4:9": 7})
        self.assertEqual(sorted(rows.values()), [(0, 4), (0, 6), (0, 7), (1, 1), (3, 0), (5, 0)])

    def test_unnamed_code_of_other_builds_is_one_row(self):
        self.assertEqual(self.rows({"32": 1, "64": 2}, {"96": 4}, build_id=b"b" * 20),
                         {"[libgone.so]": (3, 4)})

    def test_unnamed_code_of_one_build_keeps_its_offsets(self):
        rows = self.rows({"32": 1, "64": 2}, {"64": 4}, build_id=b"a" * 20)
        self.assertEqual(sorted(rows.values()), [(1, 0), (2, 4)])


class SymbolDepth(RunsCase):
    """One recording of a program whose time is all in an inlined function."""

    def setUp(self):
        super().setUp()
        for name in "steps", "steps.data":
            shutil.copy(TESTDATA / name, self.dir)
        self.spconvert("steps.data", "-o", "full.spool")

    def test_spools_are_compared_at_the_lower_depth(self):
        self.spconvert("steps.data", "--symbols=names", "-o", "names.spool")
        result = self.compare(["names.spool"] * 3, ["full.spool"] * 3, "--strict")
        self.assertEqual(changed(result), [])
        self.assertIn("all are compared without them", self.result.err)

    def test_a_side_without_debug_information_is_unlike(self):
        self.run_program(need("strip"), "--strip-debug", "steps")
        sides = ["full.spool"] * 3, ["steps.data"] * 3
        self.assertRegex(self.compare(*sides)["warnings"]["unlike-runs"],
                         "in steps, .* have source lines and 0% of the new side's")
        self.assertEqual(changed(self.compare(*sides, "--symbols=names", "--strict")), [])


class Outputs(RunsCase):
    def setUp(self):
        super().setUp()
        self.sides = [*self.side("base", {**BASE, "main;gone": 10}, (1, 1), thread="worker-1"),
                      "--vs", *self.side("new", SLOWER, (1, 1, 1), thread="worker-12")]

    def test_folded_has_two_columns_of_means_and_no_thread_numbers(self):
        self.assertEqual(self.spconvert(*self.sides, "-f", "folded", "-o", "-").out.splitlines(), [
            f"worker-N;main;{stack} {base * MS} {new * MS}" for stack, base, new in [
                ("check;parse", 20, 20), ("gone", 10, 0), ("load;parse", 100, 220),
                ("render", 200, 200), ("save", 80, 80)]])

    def test_pprof_shows_the_difference_as_a_share_of_the_base(self):
        self.spconvert(*self.sides, "-o", "diff.pb.gz")
        top = self.run_program(need("go"), "tool", "pprof", "-top", "diff.pb.gz").out
        self.assertRegex(top,
                         r"(?s)of 410ms total.*cum%\n +120ms 29.27%[^\n]* parse\n +-10ms .*gone")

    def test_text_is_printed_also_to_a_terminal(self):
        with Terminal() as terminal:
            self.spconvert(*self.sides, stdout=terminal.fd)
        self.assertRegex(terminal.text, r"(?s)\ASlower.*parse")

    def test_wrong_usage(self):
        for arguments, words in [
                (("-o", "a.pftrace"), "--merge"), (("-f", "firefox"), "--merge"),
                (("-o", "a.spool"), "--merge"), (("--merge",), "leave out --merge"),
                (("--vs", "x"), "once"), (("-d", "out"), "with -o"), (("--info",), "--info")]:
            self.assertIn(words, self.refusal(*self.sides, *arguments))
        for arguments in ("--vs", "x"), ("x", "--vs"):
            self.assertIn("both sides", self.refusal(*arguments))
        for option in "--normalize", "--fail-if-slower=5":
            self.assertIn("--vs", self.refusal(option))


class Simulation(RunsCase):
    """Five runs a side, drawn from runs whose functions each vary by 3% and whose pace by 5%."""

    TRIALS = 60
    SHARES = {f"main;f{i}": count for i, count in enumerate((120, 80, 40, 30, 20, 10))}

    def pool(self, name, size, slowdown):
        runs = []
        for i in range(size):
            pace = slowdown * self.random.gauss(1, 0.05)
            runs.append(self.one_run(f"{name}{i}", {
                stack: round(count * pace * self.random.gauss(1, 0.03))
                for stack, count in self.SHARES.items()}))
        return runs

    def test_the_gate_and_the_functions_keep_their_error_rates(self):
        self.random = random.Random(1)
        usual, slow = self.pool("usual", 40, 1), self.pool("slow", 20, 1.2)
        false_failures = false_changes = caught = 0
        for _ in range(self.TRIALS):
            runs = self.random.sample(usual, 10)
            false_changes += bool(changed(self.compare(runs[:5], runs[5:], *GATE, status=None)))
            false_failures += self.result.returncode != 0
            caught += self.spconvert(*runs[:5], "--vs", *self.random.sample(slow, 5), *GATE,
                                     status=None).returncode == 4
        self.assertLessEqual(false_failures, 0.02 * self.TRIALS)
        self.assertLessEqual(false_changes, 0.05 * self.TRIALS)
        self.assertGreaterEqual(caught, 0.95 * self.TRIALS)


class RealPrograms(RunsCase):
    """In the second build of each, parse does three times the work."""

    def check(self, before, after, name):
        base = self.record("-g", *before, name="before.data")
        new = self.record("-g", *after, name="after.data")
        result = self.compare([base], [new], "--jit-dir", ".")
        self.assertRegex(result["functions"][0]["name"], name)
        self.assertGreater(result["functions"][0]["base"], 0)

    def test_cxx_builds_of_different_names(self):
        before = self.compile("regress.cpp", name="before", compiler="g++")
        after = self.compile("regress.cpp", "-DSLOWER", name="after", compiler="g++")
        self.check([before, "2000000"], [after, "2000000"], "^Parser::parse$|^_ZN6Parser")

    def test_go(self):
        self.env["GOCACHE"] = str(self.dir / "cache")
        for name, flags in ("before", ""), ("after", "-X=main.slower=yes"):
            self.run_program(need("go"), "build", f"-ldflags={flags}", "-o", f"{name}/app",
                             PROGRAMS / "regress.go")
        self.check(["before/app", "2000000"], ["after/app", "2000000"], "^main.parse$")

    def test_node(self):
        node = [need("node"), "--perf-prof", "--no-turbo-inlining", PROGRAMS / "regress.js",
                "2000000"]
        self.check(["-k", "mono", *node], ["-k", "mono", *node, "slower"], "^parse$")
