/* For parsers that read a descriptor. */
#ifndef SPC_FUZZ_MEMORY_FILE_H
#define SPC_FUZZ_MEMORY_FILE_H

#include "base/file.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline int memory_file(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || spc_file_write(fd, data, size) != 0 || lseek(fd, 0, SEEK_SET) != 0)
        abort();
    return fd;
}

#endif
