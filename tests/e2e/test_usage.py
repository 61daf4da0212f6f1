"""Parsing the command line, and naming the outputs."""
import gzip
import os

from command import CommandCase, Terminal


class Options(CommandCase):
    def test_a_mistyped_option_gets_a_suggestion(self):
        for typed, meant in [("--ouput", "--output"), ("--fromat=pprof", "--format"),
                             ("--symbol", "--symbols"), ("--demangle", "--no-demangle"),
                             ("--Info", "--info"), ("-open", "--open"), ("--verb", "--verbose")]:
            self.assertEqual(self.refusal(typed),
                             f"unknown option '{typed}'; did you mean '{meant}'?")

    def test_an_option_like_no_other_points_to_the_help(self):
        for typed in "--xylophone", "-x", "-qx", "--" + "long" * 100:
            self.assertEqual(self.refusal(typed),
                             f"unknown option '{typed}'; see 'spconvert --help'")

    def test_the_input_option_of_perf_is_explained(self):
        self.assertIn("name the input without it", self.refusal("-i", "perf.data"))

    def test_a_mistyped_suffix_gets_a_suggestion(self):
        for name, meant in [("a.pftrce", ".pftrace"), ("v1.2.jsn.gz", ".json.gz"),
                            ("a.PPROF", ".pprof"), ("a.fold", ".folded")]:
            self.assertIn(f"{name}: unknown suffix; did you mean '{meant}'?",
                          self.refusal("-o", name))
        self.assertIn("use one of .pftrace, .json.gz, .pb.gz", self.refusal("-o", "a.xlsx"))

    def test_a_mistyped_format_or_code_gets_a_suggestion(self):
        self.assertIn("did you mean 'firefox'?", self.refusal("-f", "pprof,firfox"))
        self.assertIn("choose from perfetto, firefox, pprof", self.refusal("-f", "png"))
        self.assertIn("did you mean 'lost-records'?", self.refusal("--strict=lost_records"))
        self.assertIn("did you mean 'missing-binary'?", self.refusal("--no-warn", "missing-bin"))

    def test_values_are_checked(self):
        for arguments, words in [(["-o"], "needs a value"), (["--output="], "needs a value"),
                                 (["--info=yes"], "takes no value"), (["-j0"], "bad value '0'"),
                                 (["-j", "-1"], "bad value '-1'"), (["--pid", "x"], "bad value"),
                                 (["--time", "3"], "START,END"), (["--symbols", "all"], "full")]:
            self.assertIn(words, self.refusal(*arguments))

    def test_an_option_is_not_taken_for_a_forgotten_value(self):
        self.recording()
        for arguments in "-o --open", "--report --strict=lost-records", "-d -f pprof", "-qo -v":
            self.assertIn("needs a value", self.refusal(*arguments.split()))
        self.spconvert("--output=--open", "--comm", "-bash", "--comm", "app")
        self.assertIn("--open", self.files())

    def test_codes_apart_from_strict_are_not_taken_for_an_input(self):
        self.assertIn("did you mean '--strict=lost-records,throttled'?",
                      self.refusal("--strict", "lost-records,throttled", "-d", "out"))

    def test_contradictions_are_refused(self):
        for arguments, words in [
            ("a.data b.data", "convert several with -d"),
            ("a.data b.data -o x.folded", "convert several with -d DIR in place of -o"),
            ("-d out -o x.folded", "-o and -d"),
            ("--info -o x.folded", "--info writes no profile"),
            ("-f folded -o a -o b", "single -o"),
            ("-f folded,pprof -o a", "one output has one format"),
            ("- - --info", "only once"),
            ("-o .", "it is a folder"),
        ]:
            self.assertIn(words, self.refusal(*arguments.split()))

    def test_every_spelling_of_an_option_works(self):
        self.recording()
        expected = self.spconvert("-f", "folded", "-o", "-").stdout
        for arguments in ["-qffolded -o-", "--format=folded --output=- perf.data",
                          "perf.data --format folded -qo -", "-f folded -o - --strict perf.data"]:
            self.assertEqual(self.spconvert(*arguments.split()).stdout, expected)

    def test_two_dashes_end_the_options(self):
        self.recording("-q.data")
        self.spconvert("--", "-q.data")
        self.assertIn("-q.pftrace", self.files())

    def test_version(self):
        self.assertRegex(self.spconvert("-V").out,
                         r"\Aspconvert \d+\.\d+\.\d+\nOptional features: [a-z ]+\n\Z")


class OutputNames(CommandCase):
    def written(self, *arguments, **options):
        before = self.files()
        self.spconvert(*arguments, **options)
        return self.files() - before

    def test_the_defaults(self):
        self.recording()
        self.assertEqual(self.written(), {"perf.pftrace"})

    def test_the_name_follows_the_input_into_the_current_folder(self):
        for name, expected in [("in/a.data", "a"), ("in/b.data.gz", "b"), ("in/c.spool.zst", "c"),
                               ("in/d.data.old", "d.data.old"), ("in/e", "e"),
                               ("in/.data", "perf")]:
            self.assertEqual(self.written(self.recording(name)), {expected + ".pftrace"})

    def test_standard_input_is_called_perf(self):
        spool = self.spconvert(self.recording(), "-f", "spool", "-o", "-").stdout
        self.assertEqual(self.written("-", input=spool), {"perf.pftrace"})

    def test_a_list_of_formats(self):
        self.recording()
        self.assertEqual(self.written("-f", "firefox,pprof,folded,spool,stackpulse,pprof"),
                         {"perf.json.gz", "perf.pb.gz", "perf.folded", "perf.spool",
                          "perf.stackpulse"})

    def test_several_outputs_equal_separate_runs(self):
        self.recording()
        suffixes = ["pftrace", "json.gz", "pb.gz", "folded", "spool"]
        self.spconvert(*(f"-oall.{suffix}" for suffix in suffixes))
        for suffix in suffixes:
            self.spconvert("-o", f"one.{suffix}")
            self.assertEqual(self.read(f"all.{suffix}"), self.read(f"one.{suffix}"))

    def test_format_overrides_the_suffix(self):
        self.recording()
        self.spconvert("-o", "a.folded", "-o", "a.pftrace", "-o", "bare")
        self.spconvert("-f", "folded", "-o", "b.json")
        self.spconvert("-f", "folded", "-o", "b.txt.gz")
        self.assertEqual(self.read("b.json"), self.read("a.folded"))
        self.assertEqual(gzip.decompress(self.read("b.txt.gz")), self.read("a.folded"))
        self.assertEqual(self.read("bare"), self.read("a.pftrace"))

    def test_a_spool_says_that_filters_do_not_apply(self):
        self.recording()
        result = self.spconvert("--time", "+0.05,", "-o", "a.spool")
        self.assertIn("spconvert: a.spool: a spool keeps every sample, so --time", result.err)
        self.assertIn("100 samples", result.err)
        self.assertEqual(self.folded("a.spool"), self.folded())
        self.assertNotIn("keeps every", self.spconvert("--time", "+0.05,").err)


class InputsAreSafe(CommandCase):
    def test_an_input_in_the_place_of_a_forgotten_value_survives(self):
        original = self.recording("a.data").read_bytes()
        self.recording("b.data")
        (self.dir / "a.data.gz").write_bytes(gzip.compress(original))
        self.spconvert("a.data", "-o", "a.spool")
        for arguments in ["--report a.data", "--report a.data b.data -d out", "--report a.spool",
                          "--info --report a.data.gz", "-f pprof -o a.data b.data"]:
            self.assertIn("would replace", self.refusal(*arguments.split()))
        self.assertEqual(self.read("a.data"), original)
        for _ in range(2):
            self.spconvert("a.data", "-o", "a.spool", "-o", "a.pb.gz", "--report", "report.json")

    def test_a_program_is_not_replaced_for_lack_of_a_suffix(self):
        self.recording()
        (self.dir / "app").write_bytes(b"\x7fELF and more")
        for option in "-o", "--report":
            self.assertIn("would replace", self.refusal(option, "app"))

    def test_a_pipe_is_not_used_up_for_an_output_that_cannot_be_written(self):
        with open(self.recording(pipe=True), "rb") as stream:
            result = self.spconvert("-", "-o", "absent/x.pftrace", stdin=stream, status=1)
            self.assertEqual(os.lseek(stream.fileno(), 0, os.SEEK_CUR), 0)
        self.assertRegex(result.err, "absent/x.pftrace: cannot .* No such file")

    def test_no_name_for_an_input_overwrites_it(self):
        original = self.recording().read_bytes()
        os.link(self.dir / "perf.data", self.dir / "hard.folded")
        os.symlink("perf.data", self.dir / "soft.folded")
        for arguments in ["-f spool -o perf.data", "-o hard.folded", "-o soft.folded",
                          "--report ./perf.data", "--info --report soft.folded",
                          "other.data perf.data --info --report perf.data",
                          "other.data --kallsyms perf.data -o hard.folded"]:
            self.assertIn("would overwrite the input", self.refusal(*arguments.split()))
        with open(self.dir / "perf.data", "ab") as stream:
            self.assertIn("would overwrite", self.refusal("-o", "-", stdout=stream))
        with open(self.dir / "perf.data", "rb") as stream:
            self.assertIn("would overwrite", self.refusal("-", "-o", "hard.folded", stdin=stream))
        self.assertEqual(self.read("perf.data"), original)

    def test_a_spool_is_not_its_own_default_output(self):
        self.spconvert(self.recording(), "-o", "a.spool")
        self.assertIn("would overwrite the input a.spool", self.refusal("a.spool", "-f", "spool"))

    def test_the_parts_of_a_directory_are_inputs(self):
        self.recording("threads/data.0")
        self.assertIn("would overwrite", self.refusal("threads", "--report", "threads/data.0"))

    def test_an_output_is_written_once(self):
        self.recording()
        os.symlink(".", self.dir / "here")
        for arguments in ["-o a.folded -o here/./a.folded", "-o - -o -"]:
            self.assertIn("named as an output twice", self.refusal(*arguments.split()))
        for arguments in ["-o a.json --report a.json", "-o - --report -"]:
            self.assertIn("both perf.data and --report", self.refusal(*arguments.split()))
        self.spconvert("-o", "/dev/null", "--report", "/dev/null")


class Terminals(CommandCase):
    def test_binary_output_is_refused(self):
        self.recording()
        with Terminal() as terminal:
            for arguments in ["-o -", "-f firefox -o -", "-f spool -o /dev/stdout"]:
                self.assertIn("to a terminal", self.refusal(*arguments.split(), stdout=terminal.fd))
        self.assertEqual(terminal.text, "")

    def test_folded_stacks_are_text(self):
        self.recording()
        with Terminal() as terminal:
            self.spconvert("-f", "folded", "-o", "-", stdout=terminal.fd)
        self.assertIn("app;main;hot ", terminal.text)

    def test_a_terminal_is_no_input(self):
        with Terminal() as terminal:
            self.assertIn("standard input is a terminal", self.refusal("-", stdin=terminal.fd))
