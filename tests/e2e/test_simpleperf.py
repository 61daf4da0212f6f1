"""Recordings by Android's simpleperf, which hold the names of their events and functions."""
import collections
import shutil
import struct

import synth
from harness import TESTDATA, Case, holds, need_corpus, parse_folded
from synth import IN_KERNEL, KERNEL, MS, USER, Event, Recording, padded

KERNEL_FILE, KERNEL_MODULE, ELF, DEX, SYMBOL_MAP = range(5)
JIT = 0x4000
TEXT = 0xffffffc000000000

File = collections.namedtuple("File", "path kind symbols address offset", defaults=(0, None))


def as_struct(file):
    data = file.path.encode() + struct.pack("<xIQI", file.kind, file.address, len(file.symbols))
    for address, size, name in file.symbols:
        data += struct.pack("<QI", address, size) + name.encode() + b"\0"
    if file.kind == DEX:
        data += struct.pack("<IQ", 1, 0x40)
    return data + (b"" if file.offset is None else struct.pack("<Q", file.offset))


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    """A protobuf field, which is left out if it is 0."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value) if value else b""
    return varint(number << 3 | 2) + varint(len(value)) + value


def as_message(file):
    data = field(1, file.path.encode()) + field(2, file.kind) + field(3, file.address)
    for address, size, name in file.symbols:
        data += field(4, field(1, address) + field(2, size) + field(3, name.encode()))
    if file.offset is not None:
        data += field(6 if file.kind == ELF else 7, field(1, file.offset))
    return data


def simpleperf(*events, files=(), encode=as_message, options="-g", arch="aarch64", **facts):
    recording = Recording(*(events or [Event(name="")]), arch=arch,
                          command=f"simpleperf record {options}")
    recording.features[128 if encode is as_struct else 132] = b"".join(
        struct.pack("<I", len(entry)) + entry for entry in map(encode, files))
    facts = {"simpleperf_version": "1.test", "event_type_info": "cpu-clock,1,0", **facts}
    recording.features[129] = "".join(f"{key}\0{value}\0" for key, value in facts.items()).encode()
    recording.comm(10, "app")
    return recording


def app(encode=as_message):
    """Native code calls a Java method in the interpreter, which calls one that was compiled."""
    recording = simpleperf(encode=encode, app_package_name="org.example.app", files=[
        File("/system/lib64/libart.so", ELF, [(0x5000, 0x10, "_ZN3art3RunEv"),
                                              (0x5010, 0x10, "__dl_next")], 0x5000, 0x4000),
        File("/data/app/base.vdex", DEX, [(0x100, 0x10, "org.example.Before.run"),
                                          (0x110, 0x10, "org.example.Main.run")]),
        File("cache:0-100", ELF, [(0x7f00009000, 0x40, "org.example.Main.first")], 0x7f00009000, 0),
        File("cache:100-200", ELF, [(0x7f00009000, 0x40, "org.example.Main.second")],
             0x7f00009000, 0)])
    recording.mmap(10, 0x20000, 0x3000, "/system/lib64/libart.so", offset=0x3000)
    recording.mmap(10, 0x30000, 0x1000, "/data/app/base.vdex", protection=1)
    for time, path in ((MS, "cache:0-100"), (3 * MS, "cache:100-200"), (5 * MS, "cache:200-300")):
        recording.mmap(10, 0x7f00009000, 0x40, path, time=time, offset=100, protection=JIT)
        # Each caller's call is its first instruction.
        recording.sample(10, time + MS, [USER, 0x7f00009008, 0x30110, 0x21010, 0x21000])
    return recording


class StoredSymbols(Case):
    def stacks(self, recording):
        return [sample.stack for sample in self.samples(recording)]

    def test_native_java_and_jit_frames_in_both_layouts(self):
        callers = ("art::Run()", "next", "org.example.Main.run")
        for encode in (as_struct, as_message):
            with self.subTest(encode.__name__):
                first, second, unknown = self.stacks(app(encode))
                self.assertEqual(first, callers + ("org.example.Main.first",))
                self.assertEqual(second, callers + ("org.example.Main.second",))
                self.assertNotIn("org.example", unknown[-1])

    def test_files_that_it_names_are_not_asked_for(self):
        recording = app()
        del recording.records[-2:]
        self.assertEqual(self.warnings(recording.write(self.dir / "perf.data")), {})

    def test_a_spool_keeps_the_names_also_when_it_is_named_again(self):
        path = app().write(self.dir / "perf.data")
        self.spconvert(path, "-o", "saved.spool")
        self.assertEqual(self.folded("saved.spool"), self.folded(path))
        self.assertEqual(self.folded("saved.spool", "--resymbolize"), self.folded(path))

    def test_old_versions_start_the_code_at_its_mapping(self):
        recording = simpleperf(encode=as_struct,
                               files=[File("/data/t", ELF, [(0x400520, 0x10, "main")], 0x400000)])
        recording.mmap(10, 0x70000, 0x1000, "/data/t", offset=0x2000)
        recording.sample(10, MS, [USER, 0x70524])
        recording.sample(10, 2 * MS, [USER, 0x70530])
        self.assertEqual(self.stacks(recording), [("main",), ("t+0x2530",)])

    def test_the_oldest_versions_store_symbols_as_records(self):
        recording = Recording(Event(name=""))
        recording.mmap(10, 0x70000, 0x1000, "/data/t")
        recording.sample(10, MS, [USER, 0x70524])
        recording.add(32770, struct.pack("<3Q", ELF, 7, 0x400000) + padded("/data/t"))
        recording.add(32771, struct.pack("<3Q", 0x400520, 0x10, 7) + padded("main"))
        self.assertEqual(self.stacks(recording), [("main",)])

    def test_kernel_modules_and_a_kallsyms_that_was_written_in_pieces(self):
        recording = simpleperf(files=[
            File("[kernel.kallsyms]", KERNEL_FILE, [(TEXT, 0x10, "stored")]),
            File("/vendor/a.ko", KERNEL_MODULE, [(0x40, 0x10, "in_module")], 0x20, 0x1000)])
        text = "".join(f"{TEXT + 0x100 * n:x} {'d' if n == 5 else 't'} listed{n}\n"
                       for n in range(1, 4000)).encode()
        whole = struct.pack("<IHHI", 32769, 1, 0, len(text)) + text
        for start in range(0, len(whole), 65527):
            recording.add(32772, whole[start:start + 65527])
        recording.add(32773)
        recording.mmap(-1, 0, 2**64 - 1, "[kernel.kallsyms]", mode=IN_KERNEL)
        recording.mmap(-1, TEXT - 0x9000, 0x2000, "/vendor/a.ko", mode=IN_KERNEL)
        recording.sample(10, MS, [KERNEL, TEXT - 0x9000 + 0x1024, TEXT, TEXT + 0x100 * 3998])
        recording.sample(10, 2 * MS, [KERNEL, TEXT + 0x508])
        self.assertEqual(self.stacks(recording),
                         [("listed3998", "stored", "in_module"), (hex(TEXT + 0x508),)])

    def test_a_stored_perf_map_names_anonymous_code(self):
        recording = simpleperf(files=[File("perf-10.map", SYMBOL_MAP, [(0x9000, 0x10, "script")])])
        recording.mmap(10, 0x9000, 0x1000, "//anon")
        recording.sample(10, MS, [USER, 0x9004])
        self.assertEqual(self.stacks(recording), [("script",)])

    def test_a_file_here_that_only_has_the_same_path_gives_no_names(self):
        binary = self.compile("spin.c")
        recording = simpleperf(files=[File(str(binary), ELF, [(0, 8, "on_the_device")], 0, 0)])
        recording.mmap(10, 0x100000, 0x10000, str(binary))
        for step in range(0, 0x2000, 0x10):
            recording.sample(10, MS + step, [USER, 0x100000 + step])
        names = {name for name, in self.stacks(recording) if "+0x" not in name}
        self.assertEqual(names, {"on_the_device"})

    def test_cut_sections_are_reported_and_the_samples_kept(self):
        for feature, encode in ((128, as_struct), (132, as_message), (129, as_message)):
            for missing in (1, 9, 30):
                recording = app(encode)
                recording.features[feature] = recording.features[feature][:-missing]
                report = self.report(recording.write(self.dir / "perf.data"))
                self.assertEqual(report["events"][0]["samples"], 3)
                self.assertIn("damaged-input", [entry["code"] for entry in report["warnings"]])


class Records(Case):
    def test_events_take_their_names_from_the_meta_info(self):
        recording = simpleperf(Event("", synth.TRACEPOINT, 91), Event("").having("exclude_kernel"),
                               Event("").having("exclude_user"), event_type_info=(
                                   "sched:sched_wakeup,2,91\ncpu-clock,1,0\ncpu-clock,1,0"))
        for event in range(3):
            recording.sample(10, MS, [USER, 1], event=event)
        self.assertEqual(set(self.totals(recording.write(self.dir / "perf.data"))),
                         {"sched:sched_wakeup", "cpu-clock:u", "cpu-clock:k"})

    def test_tracing_data_lies_inside_its_record(self):
        for kind in (66, 32777):
            recording = simpleperf(synth.sched_waking())
            data = recording.features.pop(1)
            recording.add(kind, struct.pack("<I", len(data)) + data + bytes(4))
            recording.sched_waking(10, MS, 20, [USER, 1])
            codes = self.warnings(recording.write(self.dir / "perf.data"))
            self.assertFalse({"damaged-input", "tracepoint-format"} & set(codes))

    def test_an_event_gains_an_id_when_a_cpu_comes_online(self):
        recording = simpleperf(Event("first"), Event("second", config=1))
        recording.add(32774, struct.pack("<3Q", 1, 1, 555))
        recording.sample(10, MS, [USER, 1], event=1)
        recording.records[-1] = recording.records[-1].replace(struct.pack("<Q", 101),
                                                              struct.pack("<Q", 555))
        self.assertEqual([sample.event for sample in self.samples(recording)], ["second"])

    def test_the_first_mappings_may_have_a_section_of_their_own(self):
        recording = simpleperf()
        recording.mmap(10, 0x1000, 0x1000, "/system/bin/init")
        recording.features[134] = b"".join(recording.records)
        recording.records = []
        recording.sample(10, MS, [USER, 0x1000])
        self.assertEqual([sample.module for sample in self.samples(recording)],
                         ["/system/bin/init"])


class Unwinding(Case):
    """With --no-unwind, simpleperf keeps the registers and stack copies, as perf does."""

    def write_without_unwinding(self):
        """Gives a recording by perf the sections that simpleperf would have written."""
        data = (TESTDATA / "steps.data").read_bytes()
        start, size = struct.unpack_from("<QQ", data, 40)
        bits = int.from_bytes(data[72:104], "little")
        features = {}
        for number, feature in enumerate(bit for bit in range(256) if bits >> bit & 1):
            offset, length = struct.unpack_from("<QQ", data, start + size + 16 * number)
            features[feature] = data[offset:offset + length]
        own = simpleperf(options="-g --no-unwind").features
        features = {6: features[6], 11: own[11], 129: own[129], 132: own[132]}
        table, offset = b"", start + size + 16 * len(features)
        for section in features.values():
            table += struct.pack("<QQ", offset, len(section))
            offset += len(section)
        bitmap = sum(1 << feature for feature in features).to_bytes(32, "little")
        (self.dir / "perf.data").write_bytes(
            data[:72] + bitmap + data[104:start + size] + table + b"".join(features.values()))

    def test_its_stack_copies_unwind_with_the_files_under_symfs(self):
        self.write_without_unwinding()
        self.assertIn("--symfs", self.warnings("perf.data")["missing-binary"])
        copy = self.dir / "binary_cache/tmp/fixture/steps"
        copy.parent.mkdir(parents=True)
        shutil.copy(TESTDATA / "steps", copy)
        stacks = self.folded("perf.data", "--symfs", "binary_cache", "--symbols", "names")
        self.assertEqual(set(stacks),
                         {("steps", "_start", "run", "parse", "checksum"),
                          ("steps", "_start", "run", "render", "shade")})


class Corpus(Case):
    def path(self, name):
        return need_corpus() / "simpleperf" / f"perf_with_{name}.data"

    def test_each_has_its_samples_and_is_not_called_damaged(self):
        expected = {"jit_symbol": {"cpu-cycles": 151}, "symbols": {"cycles": 935},
                    "tracepoint_event": {"sched:sched_switch": 31, "cpu-cycles": 14},
                    "tracepoint_event_dynamic_field": {"kprobes:myopen": 10},
                    "trace_offcpu_v2": {"cpu-clock": 208, "sched:sched_switch": 96},
                    "callchain_record": {"cpu-cycles": 21}}
        for name, counts in expected.items():
            with self.subTest(name):
                report = self.report(self.path(name))
                self.assertEqual({event["name"]: event["samples"] for event in report["events"]
                                  if event["name"] != "off-cpu"}, counts)
                self.assertNotIn("damaged-input", [entry["code"] for entry in report["warnings"]])

    def test_advice_about_switches_names_its_own_flag(self):
        self.assertRegex(self.warnings(self.path("tracepoint_event"))["no-off-cpu-data"],
                         "; add --trace-offcpu to simpleperf record$")

    def test_java_stacks_are_those_of_simpleperfs_report(self):
        """That report leaves out ART's own frames, and interpreted frames before their JIT twin."""
        path = self.path("jit_symbol")
        theirs = parse_folded(path.with_suffix(".foldedstack").read_text().replace("_[j]", ""))
        ours = self.folded(path)
        self.assertEqual(sum(ours.values()), sum(theirs.values()))
        for names in (["java.lang.Thread.run"], ["java.lang.Thread.sleep"] * 2, ["syscall"],
                      ["__set_errno_internal"], ["__start_thread", "__pthread_start(void*)"]):
            weights = [sum(weight for stack, weight in stacks.items() if holds(stack, *names))
                       for stacks in (ours, theirs)]
            self.assertEqual(weights[0], weights[1], names)
