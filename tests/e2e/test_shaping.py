"""Shaping, cgroups, the names of Python functions, and the ranked functions."""
from harness import Case
from scenes import T0, run, scheduled, two_process_scene
from synth import CGROUP, MS, USER, USUAL, Event, Recording

PID = 5000003
CODE = 0x7e0000000000


class Named(Case):
    def name(self, recording, *stacks):
        """Names the functions in a perf map, and returns the chains of stacks such as "a;b"."""
        names = sorted({name for stack in stacks for name in stack.split(";")})
        (self.dir / f"perf-{PID}.map").write_text(
            "".join(f"{CODE + 16 * i:x} 10 {name}\n" for i, name in enumerate(names)))
        recording.comm(PID, "t")
        recording.mmap(PID, CODE, 4096, "//anon")
        return [[USER] + [CODE + 16 * names.index(name) + 8 for name in stack.split(";")[::-1]]
                for stack in stacks]

    def use(self, weights):
        recording = Recording()
        for i, (chain, weight) in enumerate(zip(self.name(recording, *weights), weights.values())):
            recording.sample(PID, T0 + i * MS, chain, period=weight)
        recording.write(self.dir / "perf.data")

    def stacks(self, *options, path="perf.data"):
        stacks = self.folded(path, *options)
        return {";".join(stack[1:]): weight for stack, weight in stacks.items()}

    def refusal(self, *options, status=1):
        return self.spconvert(*options, "-o", "x.pb", status=status).err


class Shaping(Named):
    STACKS = {"main;load;read": 1, "main;parse;parse;parse;read": 2, "main;parse;lex;parse": 4}

    def setUp(self):
        super().setUp()
        self.use(self.STACKS)

    def test_a_name_selects_itself_though_it_is_no_expression_for_itself(self):
        self.use({"main;app+0x1f0": 1, "main;read": 2})
        self.assertEqual(self.stacks("--ignore", "app+0x1f0"), {"main;read": 2})

    def test_viewers_are_told_what_was_left_out(self):
        for name in "x.json", "x.pftrace", "x.pb":
            self.spconvert("--ignore", "lex", "--comm", "t", "-o", name)
            self.assertRegex((self.dir / name).read_bytes(),
                             rb"(?s)Narrowed by.{1,40}--comm t --ignore lex")

    def test_options_combine(self):
        self.assertEqual(self.stacks("--focus", "load", "--focus", "^lex$", "--hide", "main"),
                         {"load;read": 1, "parse;lex;parse": 4})
        self.assertEqual(self.stacks("--root", "parse", "--ignore", "lex"),
                         {"parse;parse;parse;read": 2})
        self.assertEqual(self.stacks("--root", "read", "--focus", "load"), {"read": 1})
        self.assertEqual(self.stacks("--hide", "lex|read", "--collapse-recursion"),
                         {"main;load": 1, "main;parse": 6})

    def test_a_spool_keeps_everything(self):
        self.spconvert("--root", "lex", "-o", "x.spool", "-o", "x.folded")
        self.assertEqual(self.stacks(path="x.spool"), self.STACKS)
        self.assertEqual(self.stacks("--root", "lex", path="x.spool"), {"lex;parse": 4})

    def test_no_format_holds_what_was_left_out(self):
        self.use({"main;dropped_one": 1, "main;hidden_one;kept_one": 2})
        for suffix in "pftrace", "json", "pb", "stackpulse", "svg":
            self.spconvert("--ignore", "dropped", "--hide", "hidden", "-o", f"x.{suffix}")
            data = (self.dir / f"x.{suffix}").read_bytes()
            self.assertNotRegex(data, b"dropped_one|hidden_one", suffix)

    def test_selecting_nothing_is_an_error(self):
        self.assertIn("no function matches 'absent'", self.refusal("--focus", "absent"))
        self.assertIn("--root selects no samples", self.refusal("--root", "absent"))
        self.assertIn("--ignore leaves no samples", self.refusal("--ignore", "main"))
        self.assertIn("select no samples", self.refusal("--focus", "load", "--root", "lex"))
        self.assertIn("'parse('", self.refusal("--hide", "parse(", status=2))

    def test_cut_stacks_do_not_pass_for_a_poor_recording(self):
        self.use({"main;work;leaf" + ";x" * i: 1 for i in range(200)})
        whole, cut = self.report(), self.report("--hide", "main|work|x")
        self.assertEqual((cut["warnings"], cut["frames"]), (whole["warnings"], whole["frames"]))

    def test_functions_count_recursion_once(self):
        self.assertEqual([(f["name"], f["self"], f["total"]) for f in self.report()["functions"]],
                         [("parse", 4, 6), ("read", 3, 3), ("main", 0, 7), ("lex", 0, 4),
                          ("load", 0, 1)])

    def test_threads_without_a_matching_stack_go(self):
        two_process_scene().write(self.dir / "perf.data")
        threads, samples = self.walk("perf.data", "focus=^0xc$")
        self.assertEqual({thread.name for thread in threads if thread.on_cpu}, {"io", "other"})
        self.assertEqual({sample.thread.name for sample in samples}, {"io", "other"})


class Names(Named):
    def test_short_names_join_tiers_and_are_the_default_for_text(self):
        self.use({"JS:~parse /a.js:3:1": 1, "JS:*parse /a.js:3:1": 2})
        self.assertEqual(len(self.stacks()), 2)
        self.assertEqual(self.stacks("--short-names"), {"parse": 3})
        self.assertEqual(self.report()["functions"],
                         [dict(name="parse", module="[jit]", file="a.js", self=3, total=3)])
        self.spconvert("-o", "x.txt", "-o", "x.folded")
        self.assertNotIn("JS:", (self.dir / "x.txt").read_text())
        self.assertIn("JS:*parse", (self.dir / "x.folded").read_text())
        self.spconvert("--focus", "^parse$", "-o", "y.txt")

    def test_python_functions_of_different_files_stay_apart(self):
        self.use({"py::<module>:/app/main.py;py::load:/app/main.py": 1,
                  "py::<module>:/lib/json/__init__.py": 2,
                  "py::run:/lib/a/util.py": 4, "py::run:/lib/b/util.py": 8,
                  "py::run:/lib/c.py": 16})
        self.assertEqual(self.stacks(), {"<module> (main.py);load": 1,
                                         "<module> (json/__init__.py)": 2, "run (a/util.py)": 4,
                                         "run (b/util.py)": 8, "run (c.py)": 16})
        self.assertEqual([f["self"] for f in self.report()["functions"]], [16, 8, 4, 2, 1, 0])


class Waits(Named):
    def test_a_marker_matches_only_by_its_whole_word(self):
        recording = scheduled()
        chains = self.name(recording, "main;take_lock", "main;read")
        for start, chain in zip((0, 5), chains):
            run(recording, PID, start, start + 1, chain)
        run(recording, PID, 8, 9, None)
        recording.write(self.dir / "perf.data")
        for word, waits in ("lock", 1), ("blocked", 2), (r"^\[bl", 2):
            self.assertEqual(len(self.stacks("--event=off-cpu", "--focus", word)), waits, word)
        self.assertEqual(set(self.stacks("--event=off-cpu", "--hide", r"^\[|main")),
                         {"take_lock;[blocked]", "read;[blocked]"})

    def test_the_programs_own_function_leads(self):
        recording = scheduled()
        chains = self.name(recording, "main;lock_row;event_wait;epoll_wait",
                           "main;serve;event_wait;epoll_wait", "main;wait_for_disk;fsync")
        for chain, start in zip(chains + [None], (0, 41, 62, 73)):
            run(recording, PID, start, start + 1, chain)
        recording.write(self.dir / "perf.data")
        functions = self.report("--event", "off-cpu")["functions"]
        self.assertEqual([(f["name"], round(f["self"] / MS)) for f in functions if f["self"]],
                         [("lock_row", 40), ("serve", 20), ("wait_for_disk", 10)])


class Cgroups(Named):
    def test_a_cgroup_holds_those_below_it(self):
        recording = Recording(Event(fields=USUAL | CGROUP))
        chain, = self.name(recording, "f")
        for i, path in enumerate(["/pods/a", "/pods/a/web", "/pods/ab", "/"]):
            recording.cgroup(i + 1, path)
            recording.sample(PID, T0 + i * MS, chain, period=2**i, cgroup=i + 1)
        recording.write(self.dir / "perf.data")
        for paths, weight in (["/pods/a"], 3), (["pods/a/web/", "/pods/ab"], 6), (["/"], 15):
            self.assertEqual(self.stacks(*(f"--cgroup={path}" for path in paths)), {"f": weight})
        self.assertRegex(self.spconvert("--info").out, r"53\.3% +1 +/\n +26\.6% +1 +/pods/ab\n")
        self.assertIn("lists the cgroups", self.refusal("--cgroup", "/pod"))
        self.use({"f": 1})
        self.assertIn("--all-cgroups", self.refusal("--cgroup", "/"))
