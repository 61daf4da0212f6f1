"""The title of a profile."""
from report_case import APP, OTHER, ReportCase, Script
from synth import Recording


class Title(ReportCase):
    def test_a_command_that_only_times_the_recording_gives_way_to_the_busiest_process(self):
        for arguments, title in (("-a sleep 10", "other"), ("-p 7 -- /bin/sleep 0.5", "other"),
                                 ("sleeper 10", "sleeper 10"), ("app ./sleep 1", "app ./sleep 1")):
            script = Script()
            script.features.update(Recording(command=f"perf record {arguments}").features)
            for now, thread in enumerate((APP, OTHER, OTHER)):
                script.work(thread, now, ["main"])
            text = self.spconvert(script.write(self.dir / "perf.data"), "-f", "text", "-o", "-").out
            self.assertEqual(text.splitlines()[0], title)
