"""Each sample sees the names and mappings of its own process and moment."""
import synth
from harness import Case
from synth import KERNEL, MS, USER, Recording

TEXT = 0xffffffff81000000


class Processes(Case):
    def setUp(self):
        super().setUp()
        self.recording = Recording()
        self.recording.comm(10, "shell")
        self.recording.mmap(10, 0x1000, 0x4000, "/shell")

    def sample(self, thread, step, address=0x1010):
        self.recording.sample(thread, step * MS, [USER, address])

    def leaves(self):
        return [sample.stack[-1] for sample in self.samples(self.recording)]

    def test_samples_outside_all_mappings_get_a_warning(self):
        for step in range(1, 11):
            self.sample(10, step, 0x1010 if step <= 4 else 0x9000)
        warnings = self.warnings(self.recording.write(self.dir / "perf.data"))
        self.assertRegex(warnings["missing-mappings"], "^60% of samples .* -p or -a")

    def test_a_fork_inherits_and_then_goes_its_own_way(self):
        self.recording.fork(20, 10, MS)
        self.recording.mmap(10, 0x1000, 0x1000, "/parent", time=2 * MS)
        self.recording.mmap(20, 0x2000, 0x1000, "/child", time=2 * MS)
        for step, (pid, address) in enumerate(((20, 0x1010), (20, 0x2010), (10, 0x1010),
                                               (10, 0x2010)), 3):
            self.sample(pid, step, address)
        self.assertEqual(self.leaves(), ["shell+0x10", "child+0x10", "parent+0x10", "shell+0x1010"])
        self.assertEqual({sample.thread.name for sample in self.samples(self.recording)}, {"shell"})

    def test_threads_share_mappings(self):
        self.recording.fork((10, 11), 10, MS)
        self.recording.mmap((10, 11), 0x8000, 0x1000, "/plugin", time=2 * MS)
        self.sample(10, 3, 0x8010)
        self.assertEqual(self.leaves(), ["plugin+0x10"])

    def test_a_made_up_fork_copies_no_mappings(self):
        self.recording.fork(20, 10, 0, misc=1 << 13)
        self.sample(20, 1)
        self.assertEqual(self.leaves(), ["0x1010"])

    def test_exec_resets_mappings_and_renames(self):
        self.sample(10, 1)
        self.recording.comm(10, "compiler", 2 * MS, is_exec=True)
        self.sample(10, 3)
        self.assertEqual(self.folded(self.recording.write(self.dir / "perf.data")),
                         {("shell", "shell+0x10"): MS, ("compiler", "0x1010"): MS})

    def test_a_rename_keeps_mappings(self):
        self.recording.comm(10, "worker", MS)
        self.sample(10, 2)
        self.assertEqual(self.leaves(), ["shell+0x10"])

    def test_the_leaders_exit_does_not_end_the_process(self):
        self.recording.fork((10, 11), 10, MS)
        self.recording.exit(10, 2 * MS)
        self.sample((10, 11), 3)
        self.assertEqual(self.leaves(), ["shell+0x10"])

    def test_a_reused_pid_is_another_process(self):
        self.recording.comm(5, "init")
        self.recording.mmap(5, 0x1000, 0x1000, "/init")
        self.sample(10, 1)
        self.recording.exit(10, 2 * MS)
        self.recording.fork(10, 5, 3 * MS)
        self.sample(10, 4)
        first, second = self.samples(self.recording)
        self.assertEqual((first.module, first.thread.end), ("/shell", 2 * MS))
        self.assertEqual((second.module, second.thread.start, second.thread.name),
                         ("/init", 3 * MS, "init"))

    def test_a_mapping_splits_the_one_beneath_it(self):
        self.recording.mmap(10, 0x2000, 0x1000, "/patch", time=MS, offset=0x7000)
        for step, address in enumerate((0x1fff, 0x2000, 0x2fff, 0x3000, 0x4fff, 0x5000), 2):
            self.sample(10, step, address)
        self.assertEqual(self.leaves(), ["shell+0xfff", "patch+0x7000", "patch+0x7fff",
                                         "shell+0x2000", "shell+0x3fff", "0x5000"])

    def test_a_return_address_belongs_to_the_mapping_of_its_call(self):
        self.recording.mmap(10, 0x5000, 0x1000, "/next")
        self.recording.sample(10, MS, [USER, 0x5000, 0x5000])
        self.assertEqual(self.samples(self.recording)[0].stack, ("shell+0x4000", "next+0x0"))

    def test_kernel_modules_and_bpf_programs_come_and_go(self):
        self.recording.kernel(TEXT, 0x1000)
        self.recording.mmap(-1, TEXT + 0x4000, 0x1000, "/lib/modules/a.ko", mode=synth.IN_KERNEL)
        self.recording.ksymbol(TEXT + 0x8000, 0x100, "bpf_prog_1_filter", time=MS)
        self.recording.ksymbol(TEXT + 0x8000, 0x100, "bpf_prog_1_filter", 9 * MS, removed=True)
        for step, offset in ((2, 0x10), (3, 0x4010), (4, 0x8010), (10, 0x8010)):
            self.recording.sample(10, step * MS, [KERNEL, TEXT + offset])
        self.assertEqual(self.leaves(), ["[kernel.kallsyms]+0x10", "a.ko+0x10", "bpf_prog_1_filter",
                                         "[kernel.kallsyms]+0x8010"])

    def test_idle_reaped_and_foreign_tasks_are_kept_apart(self):
        for step, (thread, chain) in enumerate(((0, [KERNEL, TEXT]), (-1, [KERNEL, TEXT]),
                                                (0, [KERNEL, TEXT, USER, 0x1010])), 1):
            self.recording.sample(thread, step * MS, chain)
        self.assertEqual([sample.thread.name for sample in self.samples(self.recording)],
                         ["swapper", ":-1", ":-1"])
