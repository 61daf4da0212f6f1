"""Runs to merge and compare. Each is a built recording in a folder of its own, with its names."""
import json

import synth
from command import CODE, LIBRARY, PID, CommandCase
from synth import MS, USER


class RunsCase(CommandCase):
    def one_run(self, folder, stacks, period=MS, start=1000, host="synthetic", wall=None,
                thread="app", event=None, build_id=None, pad=0, lost=0):
        """Writes FOLDER/perf.data, and returns that path.

        `stacks` gives the number of samples of each stack, such as "main;parse". A frame that is a
        number is that offset in a library that does not exist. `start` is in milliseconds, as is
        `wall`, the Unix time of the start. `pad` moves all named code. `lost` records follow
        the samples.
        """
        names = sorted({name for stack in stacks for name in stack.split(";")})
        starts = {name: LIBRARY + int(name) if name.isdigit() else CODE + 0x100 * (i + pad)
                  for i, name in enumerate(names)}
        event = event or synth.Event(rate=period)
        recording = synth.Recording(event.having("use_clockid") if wall else event)
        recording.features[3] = recording.string(host)
        if wall:
            recording.features[29] = recording.pack("IIQQ", 1, 0, wall * MS, start * MS)
        recording.comm(PID, thread)
        recording.mmap(PID, CODE, 0x10000, "//anon")
        recording.mmap(PID, LIBRARY, 0x1000, "/nowhere/libgone.so.1", build_id=build_id)
        time = start * MS
        for stack, count in stacks.items():
            chain = [USER] + [starts[name] + 0x10 for name in reversed(stack.split(";"))]
            for _ in range(count):
                recording.sample(PID, time, chain, period=period)
                time += period
        if lost:
            recording.lost(time, lost)
        (self.dir / folder).mkdir(parents=True)
        recording.write(self.dir / folder / "perf.data")
        (self.dir / folder / f"perf-{PID}.map").write_text(
            "".join(f"{starts[name]:x} 100 {name}\n" for name in names if not name.isdigit()))
        return f"{folder}/perf.data"

    def side(self, name, stacks, paces=(1, 1.01, 0.99), **options):
        """A run for each pace, by which its numbers of samples are multiplied."""
        return [self.one_run(f"{name}{i}", {stack: round(count * pace)
                                            for stack, count in stacks.items()}, **options)
                for i, pace in enumerate(paces)]

    def whole_report(self, *arguments, **options):
        self.result = self.spconvert(*arguments, "--report", "report.json", **options)
        return json.loads(self.read("report.json"))

    def compare(self, base, new, *arguments, **options):
        """Returns the report's comparison, with the messages of the warnings under their codes."""
        report = self.whole_report(*base, "--vs", *new, *arguments, **options)
        warnings = {}
        for warning in report["merged"]["warnings"]:
            warnings[warning["code"]] = warnings.get(warning["code"], "") + warning["message"]
        return {**report["comparison"], "warnings": warnings}


def changed(comparison):
    return [function["name"] for function in comparison["functions"] if function["significant"]]
