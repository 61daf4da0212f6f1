/* Short names, and the parts of JavaScript names. */
#include "unit.h"

#include "analysis/script_names.h"
#include "analysis/short_names.h"

static void expect_text(spc_buffer *text, const char *expected)
{
    spc_buffer_byte(text, 0);
    REQUIRE_OK(spc_buffer_check(text));
    if (strcmp((const char *)text->data, expected) != 0)
        CU_assertImplementation(CU_FALSE, __LINE__, (const char *)text->data, __FILE__, "",
                                CU_FALSE);
    spc_buffer_free(text);
}

/* A pair without a second name stays as it is. */
static void expect_short(const char *const (*pairs)[2], size_t count, spc_frame_kind kind,
                         const char *file)
{
    for (size_t i = 0; i < count; i++) {
        spc_buffer text = {0};
        spc_append_short_name(&text, pairs[i][0], kind, file);
        expect_text(&text, pairs[i][1] ? pairs[i][1] : pairs[i][0]);
    }
}

UNIT_TEST(short_names_of_c_cxx_and_rust)
{
    static const char *const pairs[][2] = {
        {"parse.constprop.0.isra.12.cold", "parse"},
        {"parse.llvm.1234567890123", "parse"},
        {"table.0"},
        {"std::vector<int, std::allocator<int> >::push_back(int const&)", "std::vector::push_back"},
        {"A::f(void (*)(int)) const && [clone .isra.0] [clone .cold]", "A::f"},
        {"(anonymous namespace)::name[abi:cxx11]()", "(anonymous namespace)::name"},
        {"f(int)::{lambda(char)#2}::operator()(char) const", "f::{lambda#2}::operator()"},
        {"std::operator<< <char>(std::ostream&, char)", "std::operator<<"},
        {"operator< <int>(A<int>, A<int>)", "operator<"},
        {"A<(1>2)>::operator->() const", "A::operator->"},
        {"Box<'>', '('>::go", "Box::go"},
        {"A::operator[](int)", "A::operator[]"},
        {"A::operator+=(int)", "A::operator+="},
        {"A::operator bool() const", "A::operator bool"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"operator delete(void*)@plt", "operator delete@plt"},
        {"unclosed<int"},
        {"<alloc::vec::Vec<T,A> as core::ops::Drop>::drop",
         "<alloc::vec::Vec as core::ops::Drop>::drop"},
        {"core::ptr::drop_in_place::<Box<dyn Fn(u8) -> u8>>", "core::ptr::drop_in_place"},
        {"core::slice::<impl [T]>::sort"},
        {"app::main::{{closure}}::h0123456789abcdef", "app::main::{{closure}}"},
        {"libc.so.6+0x1a40"},
    };
    expect_short(pairs, SPC_COUNT(pairs), SPC_FRAME_NATIVE, "");
}

UNIT_TEST(short_names_of_go)
{
    static const char *const pairs[][2] = {
        {"main.(*List[go.shape.int]).Push", "main.(*List).Push"},
        {"runtime.goexit.abi0", "runtime.goexit"},
        {"main.cold"},
    };
    expect_short(pairs, SPC_COUNT(pairs), SPC_FRAME_NATIVE, "main.go");
}

UNIT_TEST(short_names_of_jit_code)
{
    static const char *const pairs[][2] = {
        {"JS:*parse /app/read.js:12:7", "parse"},
        {"JS:o+'get size /my app/read.js:12:7", "get size"},
        {"LazyCompile:~open node:fs:20", "open"},
        {"JS:^ /app/read.js:40:9", "(anonymous) read.js:40:9"},
        {"JS:crc-12-turbofan", "crc-12"},
        {"RegExp:a.b(c)"},
        {"void app.Main.<init>(int, java.lang.String[])", "app.Main.<init>"},
        {"void app.Main$$Lambda$7/0x0000000801000a08.run()", "app.Main$$Lambda.run"},
        {"StubRoutines (1)"},
    };
    expect_short(pairs, SPC_COUNT(pairs), SPC_FRAME_JIT, "");
}

UNIT_TEST(javascript_names_have_a_script_a_line_and_a_tier)
{
    spc_script_name name;
    REQUIRE(spc_script_name_parse("JS:+run node:internal/timers:512:25", &name));
    CU_ASSERT(name.tier == SPC_TIER_MAGLEV && name.line == 512);
    CU_ASSERT(name.function.length == 3 && name.script.length == strlen("node:internal/timers"));
    CU_ASSERT_FALSE(spc_script_name_parse("Builtin:ArrayPush", &name));
    CU_ASSERT_FALSE(spc_script_name_parse("JS:", &name));
}

UNIT_TEST(module_names_lose_their_versions)
{
    static const char *const pairs[][2] = {
        {"/lib/libssl.so.3.0.1", "libssl.so"},
        {"/lib/libc-2.31.so", "libc.so"},
        {"/lib/ld-linux-x86-64.so.2", "ld-linux-x86-64.so"},
        {"/deps/bench-0123456789abcdef", "bench"},
        {"/lib/libpython3.11.so.1.0", "libpython3.so"},
        {"/lib/libLLVM-14.so.1", "libLLVM.so"},
        {"/site/_j.cpython-311-x86_64-linux-gnu.so", "_j.so"},
        {"/site/libopenblas-r0-11edc3fa.3.15.so", "libopenblas-r0.so"},
        {"/site/libgfortran-040039e1.so.5.0.0", "libgfortran.so"},
        {"/lib/libstd-0123456789abcdef.so", "libstd.so"},
        {"/lib/libSystem.Native.so", "libSystem.Native.so"},
        {"/lib/libxcb-dri3.so.0", "libxcb-dri3.so"},
        {"/bin/python3", "python3"},
    };
    for (size_t i = 0; i < SPC_COUNT(pairs); i++) {
        spc_buffer text = {0};
        spc_append_module_name(&text, &(spc_module_def){SPC_MODULE_FILE, pairs[i][0]});
        expect_text(&text, pairs[i][1]);
    }
}
