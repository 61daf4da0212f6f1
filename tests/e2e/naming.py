"""What the tests of names share."""
import collections
import os
import platform
import re
import unittest

from harness import PROGRAMS, Case, holds, need, need_working, share
from synth import USER, Recording
from viewers import Firefox, Pprof

Level = collections.namedtuple("Level", "name file line")
CHAIN = ("main", "outer", "leaf")
USER_TIME = ("-e", "cpu-clock:u", "-F", "1999")
# Newer perf puts build ids in its mappings unless it is told not to.
NO_BUILD_IDS = ("-N", "-B", "--no-buildid-mmap")
UNWIND = ("--call-graph", "dwarf,2048")


def need_x86_64():
    if platform.machine() != "x86_64":
        raise unittest.SkipTest("the test program is for x86-64")


def line_of(text, source="spin.c"):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def named(names):
    return {name for name in names if "0x" not in name}


def names_in(stacks):
    return {name for stack in stacks for name in stack[1:]}


class NamingCase(Case):
    def build(self, *flags, source="spin.c", name="spin", compiler="gcc"):
        """Like compile(), but skips the test when the toolchain lacks one of the flags."""
        probe = self.run_program(need(compiler), "-xc", "-", "-o", self.dir / "probe", *flags,
                                 input=b"int main(void) { return 0; }", status=None)
        if probe.returncode:
            self.skipTest(f"{compiler} cannot build with {' '.join(flags)}")
        return self.compile(source, *flags, name=name, compiler=compiler)

    def rustc(self, source, *flags):
        """Runs in the real HOME, where rustup keeps its toolchains."""
        env = {**self.env, "HOME": os.environ.get("HOME", "")}
        self.run_program(need_working("rustc", env), "-O", "-g", *flags, PROGRAMS / source, env=env)

    def profile(self, *arguments, **options):
        return self.record(*arguments, events=USER_TIME, **options)

    def objcopy(self, *arguments, **options):
        return self.run_program(need("objcopy"), *arguments, **options)

    def split_off_debug_file(self, binary, debug_file, link=False):
        debug_file.parent.mkdir(parents=True, exist_ok=True)
        self.objcopy("--only-keep-debug", binary, debug_file)
        linking = [f"--add-gnu-debuglink={debug_file}"] if link else []
        self.objcopy("--strip-all", *linking, binary)

    def build_id(self, binary):
        return re.search(r"Build ID: (\w+)", self.run_program(need("readelf"), "-n", binary).out)[1]

    def address_of(self, symbol, binary):
        symbols = self.run_program(need("nm"), binary).out
        return int(re.search(rf"(?m)^(\w+) \w {symbol}$", symbols)[1], 16)

    def sample_all_over(self, binary, *functions, build_id=None):
        """Returns a recording with a sample at each byte of the functions."""
        symbols = self.run_program(need("nm"), "-S", binary).out
        offset, address = self.code_segment(binary)
        shift = 0x10000000 + offset - address
        recording = Recording()
        recording.mmap(10, 0x10000000, 0x1000000, str(binary), build_id=build_id)
        for function in functions:
            start, size = re.search(rf"(?m)^(\w+) (\w+) \w {function}$", symbols).groups()
            for into in range(int(size, 16)):
                recording.sample(10, 1, [USER, shift + int(start, 16) + into])
        return recording.write(self.dir / "placed.data")

    def binary(self, name, *arguments):
        """Returns the report's entry for the binary whose path ends with the name."""
        return next(b for b in self.report(*arguments)["binaries"] if b["path"].endswith(name))

    def chains(self, library, *arguments):
        """Returns the inline chain, outermost first, of each address in a library."""
        self.spconvert(*arguments, "-o", "chains.json")
        profile = Firefox(self, "chains.json")
        shared = profile.json["shared"]
        chains, chain_of_node = {}, []
        for prefix, index in zip(shared["stackTable"]["prefix"], shared["stackTable"]["frame"]):
            frame = profile.frames[index]
            function = profile.functions[frame["func"]]
            source, resource = function["source"], function["resource"]
            file = "" if source is None else profile.strings[shared["sources"]["filename"][source]]
            level = Level(profile.name_of(frame), file, frame["line"] or 0)
            chain = (*(chain_of_node[prefix] if frame["inlineDepth"] else ()), level)
            chain_of_node.append(chain)
            owner = resource >= 0 and profile.strings[shared["resourceTable"]["name"][resource]]
            if library in (None, owner) and len(chain) >= len(chains.get(frame["address"], ())):
                chains[frame["address"] if library else len(chains)] = chain
        return chains

    def start_lines(self, *arguments):
        """Returns the line that each function starts on."""
        self.spconvert(*arguments, "-o", "starts.pb.gz")
        return {line.name: line.start_line
                for lines in Pprof(self, "starts.pb.gz").locations.values() for line in lines}

    def assert_mostly(self, stacks, *names, least=0.8):
        self.assertGreater(share(stacks, lambda stack: holds(stack, *names)), least,
                           stacks.most_common(3))

    def assert_full_detail(self, *arguments):
        """Checks the names, files, lines and inline frames of spin.c."""
        source = str(PROGRAMS / "spin.c")
        chains = self.chains("spin", *arguments).values()
        self.assertIn((("leaf", source, line_of("in leaf")), ("mix", source, line_of("in mix"))),
                      chains)
        self.assertEqual(self.warning_codes(*arguments), set())

    def assert_names_only(self, *arguments):
        stacks = self.folded(*arguments)
        self.assertGreater(share(stacks, lambda stack: stack[-1] == "leaf"), 0.8, stacks)

    def assert_nameless(self, *arguments):
        stacks = self.folded(*arguments)
        self.assertGreater(share(stacks, lambda s: s[-1].startswith("spin+0x")), 0.8, stacks)

    def warning_codes(self, *arguments):
        """Most of these tests have no use for call graphs, so that warning is left out."""
        return set(self.warnings(*arguments)) - {"no-call-graph"}
