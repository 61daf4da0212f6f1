/* Runs the unit tests whose names contain the argument, if any, and reports in TAP. */
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct unit_test *tests, **last_link = &tests;

void unit_register(struct unit_test *test)
{
    *last_link = test;
    last_link = &test->next;
}

void unit_stop(const char *message, const char *file, unsigned line)
{
    CU_assertImplementation(CU_FALSE, line, message, file, "", CU_TRUE);
    abort();
}

void unit_expect_code(spc_error *error, spc_code code, const char *file, unsigned line)
{
    char message[512];
    snprintf(message, sizeof message, "expected %s, got %s: %s", spc_code_name(code),
             spc_code_name(spc_error_code(error)), spc_error_message(error));
    bool matches = spc_error_code(error) == code;
    spc_error_destroy(error);
    if (!matches)
        unit_stop(message, file, line);
}

int main(int argc, char **argv)
{
    if (CU_initialize_registry() != CUE_SUCCESS)
        return EXIT_FAILURE;
    CU_pSuite suite = CU_add_suite("unit", NULL, NULL);
    unsigned count = 0, failed = 0;
    for (const struct unit_test *test = tests; test; test = test->next) {
        if (argc > 1 && !strstr(test->name, argv[1]))
            continue;
        bool passed =
            CU_run_test(suite, CU_add_test(suite, test->name, test->run)) == CUE_SUCCESS &&
            !CU_get_failure_list();
        printf("%s %u - %s\n", passed ? "ok" : "not ok", ++count, test->name);
        for (CU_pFailureRecord failure = CU_get_failure_list(); failure; failure = failure->pNext)
            printf("# %s:%u: %s\n", failure->strFileName, failure->uiLineNumber,
                   failure->strCondition);
        fflush(stdout);
        failed += !passed;
    }
    printf("1..%u\n", count);
    CU_cleanup_registry();
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
