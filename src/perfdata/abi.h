/*
 * The numbers in perf's records. <linux/perf_event.h> would give only those of the build machine's
 * kernel, and none of the perf tool's own.
 */
#ifndef SPC_PERFDATA_ABI_H
#define SPC_PERFDATA_ABI_H

#include <stdint.h>

enum {
    SPC_PERF_HEADER_SIZE = 8,
    SPC_PERF_MAX_RECORD = 65535
};

enum {
    SPC_PERF_MMAP = 1,
    SPC_PERF_LOST = 2,
    SPC_PERF_COMM = 3,
    SPC_PERF_EXIT = 4,
    SPC_PERF_THROTTLE = 5,
    SPC_PERF_UNTHROTTLE = 6,
    SPC_PERF_FORK = 7,
    SPC_PERF_SAMPLE = 9,
    SPC_PERF_MMAP2 = 10,
    SPC_PERF_LOST_SAMPLES = 13,
    SPC_PERF_SWITCH = 14,
    SPC_PERF_SWITCH_CPU_WIDE = 15,
    SPC_PERF_KSYMBOL = 17,
    SPC_PERF_CALLCHAIN_DEFERRED = 22,
    SPC_PERF_LAST_KERNEL_RECORD = 22,

    SPC_PERF_ATTR = 64,
    SPC_PERF_EVENT_TYPE = 65,
    SPC_PERF_TRACING_DATA = 66,
    SPC_PERF_BUILD_ID = 67,
    SPC_PERF_FINISHED_ROUND = 68,
    SPC_PERF_AUXTRACE = 71,
    SPC_PERF_THREAD_MAP = 73,
    SPC_PERF_STAT = 76,
    SPC_PERF_EVENT_UPDATE = 78,
    SPC_PERF_TIME_CONV = 79,
    SPC_PERF_FEATURE = 80,
    SPC_PERF_COMPRESSED = 81,
    SPC_PERF_COMPRESSED2 = 83,
    SPC_PERF_LAST_USER_RECORD = 86
};

/* A header's misc field. The high bits mean one thing for each record type. */
enum {
    SPC_MISC_CPUMODE = 7,
    SPC_MISC_MMAP_DATA = 1 << 13,
    SPC_MISC_COMM_EXEC = 1 << 13,
    SPC_MISC_FORK_SYNTHESIZED = 1 << 13,
    SPC_MISC_SWITCH_OUT = 1 << 13,
    SPC_MISC_SWITCH_PREEMPT = 1 << 14,
    SPC_MISC_MMAP_BUILD_ID = 1 << 14,
    SPC_MISC_BUILD_ID_SIZE = 1 << 15,
    SPC_MISC_LOST_BY_FILTER = 1 << 15
};

enum {
    SPC_TYPE_HARDWARE = 0,
    SPC_TYPE_SOFTWARE = 1,
    SPC_TYPE_TRACEPOINT = 2,
    SPC_TYPE_CACHE = 3,
    SPC_TYPE_RAW = 4,
    SPC_TYPE_BREAKPOINT = 5
};

enum {
    SPC_SOFTWARE_CPU_CLOCK = 0,
    SPC_SOFTWARE_TASK_CLOCK = 1,
    SPC_SOFTWARE_CONTEXT_SWITCHES = 3,
    SPC_SOFTWARE_DUMMY = 9,
    SPC_SOFTWARE_BPF_OUTPUT = 10
};

/* attr.sample_type, as far as the user stack. The fields after it are of no use in a profile. */
enum {
    SPC_SAMPLE_IP = 1 << 0,
    SPC_SAMPLE_TID = 1 << 1,
    SPC_SAMPLE_TIME = 1 << 2,
    SPC_SAMPLE_ADDR = 1 << 3,
    SPC_SAMPLE_READ = 1 << 4,
    SPC_SAMPLE_CALLCHAIN = 1 << 5,
    SPC_SAMPLE_ID = 1 << 6,
    SPC_SAMPLE_CPU = 1 << 7,
    SPC_SAMPLE_PERIOD = 1 << 8,
    SPC_SAMPLE_STREAM_ID = 1 << 9,
    SPC_SAMPLE_RAW = 1 << 10,
    SPC_SAMPLE_BRANCH_STACK = 1 << 11,
    SPC_SAMPLE_REGS_USER = 1 << 12,
    SPC_SAMPLE_STACK_USER = 1 << 13,
    SPC_SAMPLE_IDENTIFIER = 1 << 16
};

enum {
    SPC_READ_TIME_ENABLED = 1 << 0,
    SPC_READ_TIME_RUNNING = 1 << 1,
    SPC_READ_ID = 1 << 2,
    SPC_READ_GROUP = 1 << 3,
    SPC_READ_LOST = 1 << 4
};

enum {
    SPC_BRANCH_CALL_STACK = 1 << 11,
    SPC_BRANCH_HW_INDEX = 1 << 17,
    SPC_BRANCH_COUNTERS = 1 << 19,
    SPC_BRANCH_ENTRY_SIZE = 24
};

enum {
    SPC_REGS_ABI_NONE = 0,
    SPC_REGS_ABI_32 = 1,
    SPC_REGS_ABI_64 = 2
};

/* Call chain entries from SPC_CONTEXT_FIRST up say whose frames follow. */
#define SPC_CONTEXT_HYPERVISOR ((uint64_t)-32)
#define SPC_CONTEXT_KERNEL ((uint64_t)-128)
#define SPC_CONTEXT_USER ((uint64_t)-512)
#define SPC_CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define SPC_CONTEXT_GUEST_KERNEL ((uint64_t)-2176)
#define SPC_CONTEXT_GUEST_USER ((uint64_t)-2560)
#define SPC_CONTEXT_FIRST ((uint64_t)-4095)

enum {
    SPC_FEATURE_TRACING_DATA = 1,
    SPC_FEATURE_BUILD_ID = 2,
    SPC_FEATURE_HOSTNAME = 3,
    SPC_FEATURE_OS_RELEASE = 4,
    SPC_FEATURE_VERSION = 5,
    SPC_FEATURE_ARCH = 6,
    SPC_FEATURE_CPU_COUNT = 7,
    SPC_FEATURE_CPU_NAME = 8,
    SPC_FEATURE_COMMAND = 11,
    SPC_FEATURE_EVENT_DESC = 12,
    SPC_FEATURE_GROUP_DESC = 17,
    SPC_FEATURE_STAT = 19,
    SPC_FEATURE_DIR_FORMAT = 24,
    SPC_FEATURE_CLOCK_DATA = 29,
    SPC_FEATURE_LAST = 36,
    SPC_FEATURE_BITS = 256
};

#endif
