/* Which runtime generated some code, so that advice can name its flags. */
#ifndef SPC_SYMBOLS_JIT_RUNTIME_H
#define SPC_SYMBOLS_JIT_RUNTIME_H

#include "spool/model.h"

typedef enum spc_runtime {
    SPC_RUNTIME_UNKNOWN,
    SPC_RUNTIME_JAVA,
    SPC_RUNTIME_NODE,
    SPC_RUNTIME_PYTHON,
    SPC_RUNTIME_DOTNET
} spc_runtime;

/* By the name of a runtime's program or main library. */
spc_runtime spc_runtime_of_path(const char *path);

/* By its program, or else by its name. */
spc_runtime spc_runtime_of_process(const spc_model *model, const spc_process_def *process);

/* The runtime that all the recording's libraries of runtimes belong to, or SPC_RUNTIME_UNKNOWN. */
spc_runtime spc_runtime_of_libraries(const spc_model *model);

/* Whether the recorded command shows that the runtime was told to write each of these. */
bool spc_runtime_was_told_to_write_map(const spc_recording_def *recording, spc_runtime runtime);
bool spc_runtime_was_told_to_write_dump(const spc_recording_def *recording, spc_runtime runtime);

/* Whether the recorded command runs java, and shows all its options, none for frame pointers. */
bool spc_java_was_run_without_frame_pointers(const spc_recording_def *recording);

/* Says how to make it write a perf map. */
const char *spc_runtime_map_advice(spc_runtime runtime);

#endif
