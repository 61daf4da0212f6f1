#include "binaries/host.h"

#include "base/file.h"
#include "binaries/elf_file.h"

#include <link.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

static bool is_text(const char *recorded, const char *text)
{
    return recorded && *recorded && strcmp(recorded, text) == 0;
}

bool spc_host_recorded(const spc_recording_def *recording)
{
    struct utsname host;
    return uname(&host) == 0 && is_text(recording->hostname, host.nodename);
}

bool spc_host_may_have_recorded(const spc_recording_def *recording)
{
    return !recording->hostname || !*recording->hostname || spc_host_recorded(recording);
}

bool spc_host_runs_release(const spc_recording_def *recording)
{
    struct utsname host;
    return uname(&host) == 0 && is_text(recording->hostname, host.nodename) &&
           is_text(recording->os_release, host.release);
}

void spc_host_kernel_build_id(spc_build_id *id)
{
    *id = (spc_build_id){0};
    struct stat status;
    int fd = spc_file_open_regular("/sys/kernel/notes", &status);
    if (fd < 0)
        return;
    uint8_t notes[4096];
    ssize_t size = read(fd, notes, sizeof notes);
    close(fd);
    if (size > 0)
        spc_build_id_from_notes(spc_cursor_make(notes, (size_t)size, SPC_HOST_BIG_ENDIAN), 4, id);
}

const char *spc_host_kernel_start(uint64_t *address)
{
    const char *name = NULL;
    char line[1024];
    FILE *table = fopen("/proc/kallsyms", "re");
    while (table && !name && fgets(line, sizeof line, table)) {
        *address = strtoull(line, NULL, 16);
        name = strstr(line, " _text\n") ? "_text" : strstr(line, " _stext\n") ? "_stext" : NULL;
    }
    if (table)
        fclose(table);
    return name;
}

spc_error *spc_host_vdso(spc_cached_file **out)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number. */
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    *out = NULL;
    if (!header)
        return NULL;
    /* The kernel maps the whole file, which ends with its section headers. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return spc_cached_file_create("[vdso]", header, size, out);
}

bool spc_host_inode_generation(const spc_cached_file *file, uint32_t *generation)
{
    struct stat status;
    int fd = spc_file_open_regular(file->path, &status);
    if (fd < 0)
        return false;
    /* The request is declared with a long, but file systems store an int. */
    uint32_t value[2] = {0};
    bool is_known = ioctl(fd, FS_IOC_GETVERSION, value) == 0;
    close(fd);
    *generation = value[0];
    return is_known;
}
