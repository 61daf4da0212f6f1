/* Unit tests register themselves: write UNIT_TEST(name) { ... } with CUnit's assertions. */
#ifndef SPC_TESTS_UNIT_H
#define SPC_TESTS_UNIT_H

#include "base/error.h"

#include <CUnit/CUnit.h>
#include <stdbool.h>

struct unit_test {
    const char *name;
    void (*run)(void);
    struct unit_test *next;
};

void unit_register(struct unit_test *test);

#define UNIT_TEST(name)                                                                            \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        static struct unit_test test = {#name, name, NULL};                                        \
        unit_register(&test);                                                                      \
    }                                                                                              \
    static void name(void)

/* Fails the running test and leaves it. */
_Noreturn void unit_stop(const char *message, const char *file, unsigned line);

/* Consumes the error, and stops the test unless it has that code. */
void unit_expect_code(spc_error *error, spc_code code, const char *file, unsigned line);

#define REQUIRE(condition) ((condition) ? (void)0 : unit_stop(#condition, __FILE__, __LINE__))
#define REQUIRE_CODE(call, code) unit_expect_code(call, code, __FILE__, __LINE__)
#define REQUIRE_OK(call) REQUIRE_CODE(call, SPC_OK)

#endif
