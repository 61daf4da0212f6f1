"""Our outputs as their real readers see them. Stacks are tuples of names, root first.

Each class takes the running test and a file, and skips the test when its reader is missing.
"""
import collections
import contextlib
import gzip
import itertools
import json
import os
import re
import shutil
import tempfile
import time
import unittest

from harness import TIMEOUT, need


def need_tool(program, variable):
    path = os.environ.get(variable) or shutil.which(program)
    if not path:
        raise unittest.SkipTest(f"{program} is not on PATH or in {variable}")
    return path


def weigh(samples, key=lambda sample: sample.stack):
    """Adds up the samples' weights by a key."""
    weights = collections.Counter()
    for sample in samples:
        weights[key(sample)] += sample.weight
    return weights


def hottest(samples):
    return weigh(samples, lambda sample: sample.stack[-1]).most_common(1)[0][0]


def weight_under(samples, function):
    return sum(sample.weight for sample in samples if function in sample.stack)


class Perfetto:
    """A trace, loaded by the trace processor, which must report no error.

    Each table below becomes an attribute: a list of named tuples. A `stack` is resolved.
    The slice that describes the trace is `note`, and not among `slices`.
    """

    TABLES = {
        "errors": ("name value", """name, value FROM stats
            WHERE value > 0 AND (severity != 'info' OR name GLOB '*_errors')"""),
        "clocks": ("id time value", "clock_id, ts, clock_value FROM clock_snapshot"),
        "clock": ("id", "int_value FROM metadata WHERE name = 'trace_time_clock_id'"),
        "bounds": ("start end", "start_ts, end_ts FROM trace_bounds"),
        "threads": ("utid upid pid tid name process_name", """utid, upid, pid, tid, thread.name,
            process.name FROM thread LEFT JOIN process USING (upid)"""),
        "frames": ("id name mapping build_id kind file line", """f.id, f.name, m.name, m.build_id,
            f.type, s.source_file, s.line_number FROM stack_profile_frame f
            JOIN stack_profile_mapping m ON m.id = f.mapping
            LEFT JOIN stack_profile_symbol s USING (symbol_set_id)"""),
        "callsites": ("id parent frame", "id, parent_id, frame_id FROM stack_profile_callsite"),
        "samples": ("time source event unit weight utid tid cpu mode stack", """s.ts, s.source,
            k.name, k.unit, CAST(c.value AS INT), t.utid, thread.tid, cpu.cpu, e.cpu_mode,
            s.callsite_id FROM stack_sample s
            JOIN stack_sample_counter c ON c.stack_sample_id = s.id
            JOIN stack_sample_counter_track k ON k.id = c.track_id AND k.is_timebase
            JOIN stack_sample_task_context t ON t.id = s.task_context_id
            JOIN thread ON thread.utid = t.utid
            LEFT JOIN stack_sample_execution_context e ON e.id = s.execution_context_id
            LEFT JOIN cpu ON cpu.id = e.ucpu"""),
        "stitched": ("time event weight", """s.ts, k.name, CAST(c.value AS INT) FROM stack_sample s
            JOIN stack_sample_counter c ON c.stack_sample_id = s.id
            JOIN stack_sample_counter_track k ON k.id = c.track_id AND NOT k.is_timebase"""),
        "attributes": ("name value", """substr(name, 17), str_value FROM metadata
            WHERE name GLOB 'trace_attribute.*'"""),
        "states": ("time duration state utid tid", """ts, dur, state, utid, tid
            FROM thread_state JOIN thread USING (utid)"""),
        "runs": ("time duration cpu tid", """ts, dur, cpu, tid
            FROM sched JOIN thread USING (utid) WHERE tid != 0"""),
        "slices": ("time duration name track tid arguments stack", """ts, dur, slice.name,
            (SELECT name FROM track WHERE track.id = slice.track_id), tid,
            (SELECT json_group_object(substr(key, 7), coalesce(int_value, string_value)) FROM args
             WHERE args.arg_set_id = slice.arg_set_id AND key GLOB 'debug.*'),
            (SELECT callsite_id FROM __intrinsic_track_event_callstacks WHERE slice_id = slice.id)
            FROM slice LEFT JOIN thread_track ON thread_track.id = track_id
            LEFT JOIN thread USING (utid)"""),
    }

    def __init__(self, case, path):
        rows = collections.defaultdict(list)
        for line in self.dump(case, path).splitlines()[1:]:
            if line:
                table, values = json.loads(bytes.fromhex(line.strip('"')))
                rows[table].append(values)
        names = {frame[0]: frame[1] for frame in rows["frames"]}
        stacks = {None: ()}
        for callsite, parent, frame in sorted(rows["callsites"]):
            stacks[callsite] = (*stacks[parent], names[frame])
        for table, (columns, _) in self.TABLES.items():
            row_type = collections.namedtuple(table, columns)
            items = [row_type(*values) for values in rows[table]]
            if "stack" in row_type._fields:
                items = [item._replace(stack=stacks[item.stack]) for item in items]
            setattr(self, table, items)
        case.assertEqual(self.errors, [])
        self.note, = [item for item in self.slices if item.track == "About this trace"]
        self.slices.remove(self.note)

    def dump(self, case, path):
        """Gives every row as JSON, in hexadecimal because the shell's CSV escapes nothing."""
        selects = [f"""SELECT * FROM (
                       WITH rows({columns.replace(' ', '_, ')}_) AS (SELECT {query})
                       SELECT hex(json_array('{table}', json_array({self.values(columns)})))
                       FROM rows)"""
                   for table, (columns, query) in self.TABLES.items()]
        query_file = case.dir / "query.sql"
        query_file.write_text(" UNION ALL ".join(selects))
        shell = need_tool("trace_processor_shell", "TRACE_PROCESSOR")
        return case.run_program(shell, "-q", query_file, path).out.lstrip()

    @staticmethod
    def values(columns):
        return ", ".join("json(arguments_)" if column == "arguments" else f"{column}_"
                         for column in columns.split())

    def of(self, event):
        return [sample for sample in self.samples if sample.event == event]

    def totals(self):
        """Returns (samples, weight) for each event."""
        weights = weigh(self.samples, lambda sample: sample.event)
        return {event: (len(self.of(event)), weight) for event, weight in weights.items()}

    def timeline(self, tid):
        """Returns a thread's (time, duration, state); None is Perfetto's unknown state."""
        return sorted(state[:3] for state in self.states if state.tid == tid)


PprofSample = collections.namedtuple("PprofSample", "weight stack labels")
PprofLine = collections.namedtuple("PprofLine", "name file line start_line system_name")
PprofMapping = collections.namedtuple("PprofMapping", "start limit offset file build_id flags")


class Pprof:
    """A profile as `go tool pprof -raw` prints it."""

    def __init__(self, case, path, symbolize="none"):
        self.case, self.path = case, path
        self.header, rest = self.run("-raw", f"-symbolize={symbolize}").split("Samples:\n")
        samples, rest = rest.split("Locations\n")
        locations, mappings = rest.split("Mappings\n")
        types, samples = samples.split("\n", 1)
        self.types = types.replace("[dflt]", "").split()
        self.default_type = re.search(r"(\S+)\[dflt\]", types)[1]
        self.locations = dict(self.parse_locations(locations))
        self.rows = list(self.parse_samples(samples))
        self.mappings = [
            PprofMapping(*(int(number, 16) for number in found[:3]), *found[3:])
            for found in re.findall(r"(?m)^\d+: (\w+)/(\w+)/(\w+) (.*) (\w*) (\S*)$", mappings)]

    def run(self, *options):
        return self.case.run_program(need("go"), "tool", "pprof", *options, self.path).out

    @staticmethod
    def parse_locations(text):
        """Yields each location's id and its lines, outermost first."""
        parts = re.split(r"(?m)^ *(\d+): 0x\w+ (?:M=\d+ )?", text)
        for number, body in zip(parts[1::2], parts[2::2]):
            lines = re.findall(r"(?m)^ *(.*) (\S*?):(\d+)(?::\d+)? s=(\d+)(?:\((.*)\))?$", body)
            yield int(number), [PprofLine(name, file, int(line), int(start), system or name)
                                for name, file, line, start, system in reversed(lines)]

    def parse_samples(self, text):
        parts = re.split(r"(?m)^((?: *\d+)+): ([\d ]*)$", text)
        for values, locations, labels in zip(parts[1::3], parts[2::3], parts[3::3]):
            stack = tuple(line.name for location in reversed(locations.split())
                          for line in self.locations[int(location)])
            labels = dict(re.findall(r"(\w+):\[(.*?)\](?= \w+:\[|\n)", labels))
            yield [int(value) for value in values.split()], stack, labels

    def of(self, sample_type):
        index = self.types.index(sample_type)
        return [PprofSample(values[index], stack, labels)
                for values, stack, labels in self.rows if values[index]]

    def totals(self):
        return {name: sum(sample.weight for sample in self.of(name)) for name in self.types}

    def hottest(self):
        """The first function of pprof's own -top report."""
        report = self.run("-top", "-nodecount=1").splitlines()
        return report[-1].split(None, 5)[-1].replace(" (inline)", "")


FirefoxSample = collections.namedtuple("FirefoxSample",
                                       "time weight cpu stack category is_stitched")
FirefoxMarker = collections.namedtuple("FirefoxMarker", "name start end data stack")


class Firefox:
    """A processed profile, read here: the real loader checks no index, and hides the samples.

    Each item of `tracks` is a thread of the profile, with `samples` and `markers` as lists.
    """

    def __init__(self, case, path):
        self.case = case
        data = (case.dir / path).read_bytes()
        text = (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode()
        self.json = json.loads(text)
        self.meta, shared = self.json["meta"], self.json["shared"]
        self.strings = shared["stringArray"]
        self.functions = self.rows(shared["funcTable"])
        self.frames = self.rows(shared["frameTable"])
        self.check_indexes(shared)
        self.stacks, self.categories = {None: ()}, {None: (None, False)}
        for index, row in enumerate(self.rows(shared["stackTable"])):
            frame = self.frames[row["frame"]]
            self.stacks[index] = (*self.stacks[row["prefix"]], self.name_of(frame))
            category = self.meta["categories"][frame["category"]]
            subcategory = category["subcategories"][frame["subcategory"]]
            self.categories[index] = (category["name"], subcategory == "Stitched")
        self.facts = {part["label"]: {fact["label"]: fact["value"] for fact in part["entries"]}
                      for part in self.meta["extra"]}
        self.tracks = [{**thread, "samples": self.samples(thread["samples"]),
                        "markers": self.markers(thread["markers"])}
                       for thread in self.json["threads"]]

    def rows(self, table):
        columns = {key: value for key, value in table.items() if isinstance(value, list)}
        self.case.assertEqual({len(column) for column in columns.values()}, {table["length"]})
        return [dict(zip(columns, values)) for values in zip(*columns.values())]

    def check_indexes(self, shared):
        def check(indexes, count, absent=None):
            self.case.assertEqual([i for i in indexes if i != absent and not 0 <= i < count], [])

        resources, symbols, sources = (self.rows(shared[name]) for name in
                                       ("resourceTable", "nativeSymbols", "sources"))
        check(shared["frameTable"]["nativeSymbol"], len(symbols))
        check(shared["frameTable"]["address"], 2**31, absent=-1)
        check(shared["funcTable"]["resource"], len(resources), absent=-1)
        check(shared["funcTable"]["source"], len(sources))
        check(shared["resourceTable"]["lib"] + shared["nativeSymbols"]["libIndex"],
              len(self.json["libs"]))
        check(shared["resourceTable"]["name"] + shared["nativeSymbols"]["name"]
              + shared["sources"]["filename"], len(self.strings))
        check(self.meta["initialVisibleThreads"], len(self.json["threads"]))
        self.case.assertLessEqual(set(self.meta["initialSelectedThreads"]),
                                  set(self.meta["initialVisibleThreads"]))

    def name_of(self, frame):
        return self.strings[self.functions[frame["func"]]["name"]]

    def samples(self, table):
        rows = self.rows(table)
        self.case.assertGreaterEqual(min(table["timeDeltas"], default=0), 0)
        return [FirefoxSample(round(now, 3), row.get("weight", 1), row.get("threadCPUDelta"),
                              self.stacks[row["stack"]], *self.categories[row["stack"]])
                for now, row in zip(itertools.accumulate(table["timeDeltas"]), rows)]

    def markers(self, table):
        rows = self.rows(table)
        self.case.assertLessEqual({row["data"]["type"] for row in rows},
                                  {schema["name"] for schema in self.meta["markerSchema"]})
        return [FirefoxMarker(self.strings[row["name"]], row["startTime"], row["endTime"],
                              row["data"], self.stacks[row["data"]["cause"]["stack"]]
                              if "cause" in row["data"] else ()) for row in rows]

    def track(self, name):
        found = [track for track in self.tracks if track["name"] == name]
        self.case.assertEqual(len(found), 1, [track["name"] for track in self.tracks])
        return found[0]


class FirefoxLoader:
    """A profile in the Firefox Profiler's own loader, which runs as a daemon for this test."""

    def __init__(self, case, path):
        self.case = case
        self.program = need_tool("profiler-cli", "PROFILER_CLI")
        version = case.run_program(need("node"), "--version").out
        if int(version[1:].split(".")[0]) < 24:
            raise unittest.SkipTest(f"profiler-cli needs Node 24, and this is {version.strip()}")
        cleanup = contextlib.ExitStack()
        case.addCleanup(cleanup.close)
        sockets = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="spc", dir="/tmp"))
        self.env = {**case.env, "PROFILER_CLI_SESSION_DIR": sockets}
        cleanup.callback(self.run, "stop", "test", status=None)
        # On a busy machine `load` stops waiting while its daemon still starts.
        result = self.run("load", path, "--session", "test", status=None)
        deadline = time.monotonic() + TIMEOUT / 10
        while result.returncode and time.monotonic() < deadline:
            time.sleep(0.2)
            result = self.run("status", "--session", "test", status=None)
        case.assertEqual(result.returncode, 0, result.out + result.err)
        self.threads = self.ask("thread", "list", "--limit", "0")["threads"]

    def run(self, *arguments, **options):
        return self.case.run_program(self.program, *arguments, env=self.env, **options)

    def ask(self, *arguments):
        return json.loads(self.run(*arguments, "--session", "test", "--json").out)

    def functions(self, thread):
        """Returns (self weight, total weight) for each function's name."""
        found = self.ask("thread", "functions", "--thread", thread["threadHandle"], "--limit", "0",
                         "--include-idle")["functions"]
        weights = collections.defaultdict(lambda: (0, 0))
        for function in found:
            own, total = weights[function["name"]]
            weights[function["name"]] = (own + function["selfSamples"],
                                         total + function["totalSamples"])
        return dict(weights)

    def markers(self, thread):
        return self.ask("thread", "markers", "--thread", thread["threadHandle"], "--list",
                        "--limit", "0")["flatMarkers"]
