/*
 * A recorder with no perf binary: libperf samples a command with DWARF stacks, and its ring
 * buffers feed the importer. The output may be a spool or any other format.
 *
 *     live-record out.spool COMMAND [ARGUMENT]...
 *
 * Parts of libperf are under the GPL, version 2, and so is a binary that links it.
 */
#include <spconvert/spconvert.h>

#include <errno.h>
#include <linux/perf_event.h>
#include <perf/cpumap.h>
#include <perf/evsel.h>
#include <perf/threadmap.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
#define USER_REGISTERS 0xff0fff /* All but four segment registers, which the kernel refuses. */
#elif defined(__aarch64__)
#define USER_REGISTERS 0x1ffffffff
#else
#define USER_REGISTERS 0 /* Elsewhere the kernel follows frame pointers. */
#endif

enum {
    BUFFER_SIZE = 512 * 1024, /* What any user may lock for each CPU. */
    STACK_COPY_SIZE = 8192,
    PAUSE_US = 5000 /* A buffer takes 60 ms to fill. */
};

static void check(spc_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "live-record: %s\n", spc_error_message(error));
    spc_error_destroy(error);
    exit(1);
}

static _Noreturn void die(const char *what, int number)
{
    fprintf(stderr, "live-record: %s: %s\n", what, strerror(number));
    exit(1);
}

/* Forks a child that runs the command once a byte is written to `gate`, or else ends. */
static pid_t start_child(char **command, int *gate)
{
    int ends[2];
    pid_t child = pipe(ends) ? -1 : fork();
    if (child < 0)
        die("cannot start a process", errno);
    if (child == 0) {
        char byte;
        close(ends[1]);
        if (read(ends[0], &byte, 1) != 1)
            _exit(1);
        close(ends[0]);
        execvp(command[0], command);
        fprintf(stderr, "live-record: %s: %s\n", command[0], strerror(errno));
        _exit(127);
    }
    close(ends[0]);
    *gate = ends[1];
    return child;
}

/* Sampling starts at the exec, so the kernel reports every thread and mapping by itself. */
static struct perf_event_attr cpu_clock(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .freq = 1,
        .sample_freq = 999,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                       PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
                       (USER_REGISTERS ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0),
        .sample_regs_user = USER_REGISTERS,
        .sample_stack_user = STACK_COPY_SIZE,
        .exclude_callchain_user = USER_REGISTERS != 0,
        .disabled = 1,
        .enable_on_exec = 1,
        .inherit = 1,
        .sample_id_all = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .mmap = 1,
        .mmap2 = 1,
    };
}

/* Opens the event on every CPU, with a ring buffer for each, and declares it to the importer. */
static struct perf_evsel *open_event(pid_t child, struct perf_cpu_map *cpus, spc_importer *importer)
{
    struct perf_event_attr wanted = cpu_clock();
    struct perf_evsel *event = perf_evsel__new(&wanted);
    struct perf_thread_map *threads = perf_thread_map__new_dummy();
    if (!event || !cpus || !threads)
        die("cannot set up the event", ENOMEM);
    perf_thread_map__set_pid(threads, 0, child);

    struct perf_event_attr *attr = perf_evsel__attr(event);
    int result = perf_evsel__open(event, cpus, threads);
    if (result == -EACCES) {
        attr->exclude_kernel = attr->exclude_callchain_kernel = attr->exclude_hv = 1;
        result = perf_evsel__open(event, cpus, threads);
    }
    perf_thread_map__put(threads);
    if (result < 0)
        die("cannot open cpu-clock; see /proc/sys/kernel/perf_event_paranoid", -result);
    if (perf_evsel__mmap(event, BUFFER_SIZE / getpagesize()) < 0)
        die("cannot map the ring buffers", errno);
    check(spc_importer_add_event(importer, attr, sizeof *attr, NULL, NULL, 0));
    return event;
}

/*
 * perf_mmap__read_event() would do this, but in libperf 6.1 it copies only the first 4 kB of a
 * record that wraps around the end of the buffer, which spoils one stack copy in sixty.
 */
static void drain(struct perf_event_mmap_page *ring, spc_importer *importer)
{
    static char joined[UINT16_MAX];
    const char *data = (const char *)ring + ring->data_offset;
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = ring->data_tail; tail != head;) {
        size_t offset = tail % ring->data_size, before_end = ring->data_size - offset;
        const void *record = data + offset;
        size_t size = ((const struct perf_event_header *)record)->size;
        if (size > before_end) {
            memcpy(joined, record, before_end);
            memcpy(joined + before_end, data, size - before_end);
            record = joined;
        }
        check(spc_importer_add_record(importer, record, size));
        tail += size;
        __atomic_store_n(&ring->data_tail, tail, __ATOMIC_RELEASE);
    }
}

/* Returns the command's exit status, as a shell would give it. */
static int record(char **command, spc_importer *importer)
{
    int gate, status;
    pid_t child = start_child(command, &gate), ended;
    struct perf_cpu_map *cpus = perf_cpu_map__new(NULL);
    struct perf_evsel *event = open_event(child, cpus, importer);
    signal(SIGINT, SIG_IGN); /* Ctrl-C ends the command, and the profile is still written. */
    if (write(gate, "", 1) != 1)
        die("cannot start the command", errno);
    close(gate);
    do {
        usleep(PAUSE_US);
        ended = waitpid(child, &status, WNOHANG);
        if (ended < 0)
            die("cannot wait for the command", errno);
        for (int cpu = 0; cpu < perf_cpu_map__nr(cpus); cpu++)
            drain(perf_evsel__mmap_base(event, cpu, 0), importer);
        check(spc_importer_end_round(importer));
    } while (!ended);
    signal(SIGINT, SIG_DFL);
    perf_evsel__munmap(event);
    perf_evsel__close(event);
    perf_evsel__delete(event);
    perf_cpu_map__put(cpus);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
    if (argc < 3 || !spc_format_of_path(argv[1])) {
        fputs("usage: live-record OUTPUT.spool COMMAND [ARGUMENT]...\n", stderr);
        return 2;
    }
    libperf_init(NULL);
    spc_importer *importer;
    spc_spool *spool;
    check(spc_importer_create(NULL, &importer));
    int status = record(argv + 2, importer);
    check(spc_importer_finish(importer, &spool));
    spc_importer_destroy(importer);
    check(spc_spool_export(spool, argv[1], NULL));

    const spc_warning *warning;
    for (uint32_t i = 0; (warning = spc_spool_warning(spool, i)); i++)
        fprintf(stderr, "live-record: %s\n", warning->message);
    fprintf(stderr, "live-record: wrote %llu samples to %s\n",
            (unsigned long long)spc_spool_summary(spool)->samples, argv[1]);
    spc_spool_close(spool);
    return status;
}
