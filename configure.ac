AC_PREREQ([2.69])
AC_INIT([spconvert], [0.2.0])
AC_CONFIG_SRCDIR([include/spconvert/spconvert.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar dist-xz -Wall])
AM_SILENT_RULES([yes])

has_own_cflags=${CFLAGS+yes}
AC_PROG_CC
AC_PROG_AWK
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

PKG_CHECK_MODULES([DEPS], [libelf libdw >= 0.181 zlib libzstd >= 1.4 libtraceevent])
AC_SEARCH_LIBS([exp], [m])

# SPC_OPTIONAL(name, MACRO, purpose, test): the test sets `found`, and OPTIONAL_LIBS if needed.
AC_DEFUN([SPC_OPTIONAL], [
  AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1], [$3 (default: when found)])])
  found=no
  AS_IF([test "x$with_$1" != xno], [$4])
  AS_IF([test "$found" = yes],
    [AC_DEFINE([HAVE_$2], [1], [Define for $3.])
     FEATURES="${FEATURES:+$FEATURES }$1"],
    [test "x$with_$1" = xyes], [AC_MSG_ERROR([--with-$1 was given, but it was not found])])
])

SPC_OPTIONAL([libiberty], [LIBIBERTY], [C++ and Rust demangling], [
  AC_CHECK_HEADERS([libiberty/demangle.h demangle.h], [
    AC_CHECK_LIB([iberty], [rust_demangle_callback],
      [found=yes OPTIONAL_LIBS="$OPTIONAL_LIBS -liberty"])
    break])])
SPC_OPTIONAL([lzma], [LZMA], [MiniDebugInfo], [
  PKG_CHECK_MODULES([LZMA], [liblzma], [found=yes OPTIONAL_LIBS="$OPTIONAL_LIBS $LZMA_LIBS"], [:])])
# The static command has only the features up to here.
AC_DEFINE_UNQUOTED([SPC_STATIC_FEATURES], ["$FEATURES"], [The optional features of `make static`.])
# Loaded at run time, and only under --debuginfod: it and libcurl would slow every start.
SPC_OPTIONAL([debuginfod], [DEBUGINFOD], [fetching debug files], [
  AC_CHECK_HEADER([elfutils/debuginfod.h], [AC_SEARCH_LIBS([dlopen], [dl], [found=yes])])])
AC_SUBST([OPTIONAL_LIBS])
AC_DEFINE_UNQUOTED([SPC_FEATURES], ["$FEATURES"], [The optional features of this build.])

# libdw lists bzip2 for a part of it that is not used, so that need not be installed.
STATIC_LIBS=`$PKG_CONFIG --static --libs libdw libelf libtraceevent libzstd zlib | sed 's/-lbz2//g'`
AC_SUBST([STATIC_LIBS], ["$STATIC_LIBS $OPTIONAL_LIBS"])
AC_MSG_CHECKING([whether the libraries can be linked statically])
saved_LIBS=$LIBS
LIBS="-static -pthread $STATIC_LIBS $LIBS"
AC_LINK_IFELSE([AC_LANG_CALL([], [dwarf_begin_elf])], [can_link_static=yes], [can_link_static=no])
LIBS=$saved_LIBS
# A sanitizer's runtime may link statically, but does not run then.
AS_CASE(["$CC $CFLAGS"], [*-fsanitize=*], [can_link_static=no])
AC_MSG_RESULT([$can_link_static])
AM_CONDITIONAL([CAN_LINK_STATIC], [test "$can_link_static" = yes])

# Only an example and tests use libperf. `./bootstrap check` builds it into build-libperf.
AC_ARG_WITH([libperf], [AS_HELP_STRING([--with-libperf@<:@=DIR@:>@],
  [the live recording example and its tests (default: when found)])])
AS_CASE([$with_libperf], [""|yes|no], [libperf_dir=$srcdir/build-libperf], [libperf_dir=$with_libperf])
LIBPERF_LIBS=-lperf
have_libperf=no
AS_IF([test "x$with_libperf" != xno], [
  AS_IF([test -d "$libperf_dir/lib"], [
    libperf_dir=`CDPATH= cd "$libperf_dir" && pwd`
    LIBPERF_CFLAGS="-isystem $libperf_dir/include" LIBPERF_LIBS="-L$libperf_dir/lib -lperf"])
  AC_MSG_CHECKING([for libperf])
  saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS
  CPPFLAGS="$CPPFLAGS $LIBPERF_CFLAGS" LIBS="$LIBPERF_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <perf/evlist.h>]], [[perf_evlist__new();]])],
    [have_libperf=yes])
  CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS
  AC_MSG_RESULT([$have_libperf])
  AS_IF([test -n "$with_libperf" && test "$have_libperf" = no],
    [AC_MSG_ERROR([--with-libperf was given, but it was not found; examples/build-libperf builds it])])])
AC_SUBST([LIBPERF_CFLAGS])
AC_SUBST([LIBPERF_LIBS])
AM_CONDITIONAL([HAVE_LIBPERF], [test "$have_libperf" = yes])

PKG_CHECK_MODULES([CUNIT], [cunit], [have_cunit=yes], [have_cunit=no])
AM_CONDITIONAL([HAVE_CUNIT], [test "$have_cunit" = yes])
AC_ARG_VAR([PYTHON], [Python 3.9 or later, for the tests])
AC_CHECK_PROGS([PYTHON], [python3], [false])
AM_CONDITIONAL([HAVE_PYTHON], [$PYTHON -c 'import sys; sys.exit(sys.version_info < (3, 9))'])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
for flag in -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
    -Wpointer-arith -Wundef -Wvla -Wwrite-strings -Wno-missing-field-initializers; do
  saved_CFLAGS=$CFLAGS
  CFLAGS="$CFLAGS -Werror $flag"
  AC_COMPILE_IFELSE([AC_LANG_SOURCE([[extern int probe;]])], [WARNING_CFLAGS="$WARNING_CFLAGS $flag"])
  CFLAGS=$saved_CFLAGS
done
AS_IF([test "x$enable_werror" = xyes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

# Link-time optimization saves about a tenth of a conversion's time. Whoever sets CFLAGS decides
# for themselves, and a static library must not hold one compiler's intermediate code.
AS_IF([test -z "$has_own_cflags" && test "$enable_static" = no], [
  AC_MSG_CHECKING([whether gcc's link-time optimization works through an archive])
  printf '#ifdef __clang__\n#error\n#endif\nint main(void) { return 0; }\n' >conftest.c
  AS_IF([{ $CC -flto=auto -c conftest.c && $AR cr conftest.a conftest.$OBJEXT &&
           $CC -flto=auto $LDFLAGS -o conftest$EXEEXT conftest.a; } >&AS_MESSAGE_LOG_FD 2>&1],
    [CFLAGS="$CFLAGS -flto=auto"
     # Across files, gcc no longer sees that an output is set whenever no error is returned.
     LDFLAGS="$LDFLAGS -Wno-maybe-uninitialized"
     AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
  rm -f conftest*])

AC_CONFIG_FILES([Makefile spconvert.pc])
AC_OUTPUT
AC_MSG_NOTICE([optional features: ${FEATURES:-none}])
