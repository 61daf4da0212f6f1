/* Errors. A function that can fail returns NULL on success, or an error that the caller owns. */
#ifndef SPCONVERT_ERROR_H
#define SPCONVERT_ERROR_H

#if defined(__GNUC__)
#define SPC_API __attribute__((visibility("default")))
#else
#define SPC_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct spc_error spc_error;

/** Later versions may add codes. */
typedef enum spc_code {
    SPC_OK = 0,
    SPC_ERROR_NO_MEMORY = 1,
    SPC_ERROR_IO = 2,           /**< The system refused; see spc_error_errno(). */
    SPC_ERROR_ARGUMENT = 3,     /**< The caller passed an unknown name or a bad value. */
    SPC_ERROR_UNRECOGNIZED = 4, /**< The input is neither a recording nor a spool. */
    SPC_ERROR_UNSUPPORTED = 5,  /**< The input or request needs something this build lacks. */
    SPC_ERROR_CORRUPT = 6,      /**< The input is damaged beyond use. */
    SPC_ERROR_LIMIT = 7,        /**< The input exceeds a documented limit. */
    SPC_ERROR_EMPTY = 8,        /**< There are no samples, or the filters select none. */
    SPC_ERROR_CANCELLED = 9     /**< The cancel callback asked to stop. */
} spc_code;

/** Returns the error's code, or SPC_OK for NULL. */
SPC_API spc_code spc_error_code(const spc_error *error);

/** Returns a stable name for a code, such as "corrupt". The string is static. */
SPC_API const char *spc_code_name(spc_code code);

/**
 * Returns one line of the form "FILE: what happened; what to do", valid until the error is
 * destroyed. Errors that concern no file, and running out of memory, have no "FILE: ".
 */
SPC_API const char *spc_error_message(const spc_error *error);

/** Returns the errno value behind an SPC_ERROR_IO, or 0. */
SPC_API int spc_error_errno(const spc_error *error);

/** Frees an error. Accepts NULL. */
SPC_API void spc_error_destroy(spc_error *error);

#ifdef __cplusplus
}
#endif

#endif
