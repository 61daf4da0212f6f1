Name:           spconvert
Version:        0.2.0
Release:        1%{?dist}
Summary:        Converter from perf recordings to profile viewers
License:        MIT
Source0:        %{name}-%{version}.tar.xz

BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  binutils-devel
BuildRequires:  pkgconfig(libdebuginfod)
BuildRequires:  pkgconfig(libdw) >= 0.181
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(liblzma)
BuildRequires:  pkgconfig(libtraceevent)
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  pkgconfig(zlib)
# For the tests.
BuildRequires:  pkgconfig(cunit)
BuildRequires:  python3
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description
spconvert converts perf.data files for Perfetto, the Firefox Profiler, pprof
and flame graph tools, or into a report in HTML, SVG, text or Markdown. It
unwinds DWARF stacks and resolves names, inline frames and source lines itself.
It also merges profiles, and compares two versions of a program.

%package libs
Summary:        Library that converts perf recordings
# libiberty's demanglers are linked statically.
License:        MIT AND LGPL-2.1-or-later
Provides:       bundled(libiberty)
Suggests:       elfutils-debuginfod-client

%description libs
libspconvert imports perf recordings and live perf records, walks their samples
and stacks, and exports them for profile viewers.

%package devel
Summary:        Headers for libspconvert
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
The headers and the pkg-config file of libspconvert.

%prep
%autosetup

%build
%configure --with-libiberty --with-lzma --with-debuginfod --without-libperf
%make_build

%install
%make_install
rm %{buildroot}%{_libdir}/libspconvert.la

%check
%make_build check

%files
%doc README.md doc/*.md doc/*.png
%{_bindir}/spconvert
%{_datadir}/bash-completion/
%{_datadir}/zsh/
%{_mandir}/man1/spconvert.1*
%{_mandir}/man5/spconvert-spool.5*

%files libs
%license LICENSE
%{_libdir}/libspconvert.so.0*

%files devel
%{_includedir}/spconvert/
%{_libdir}/libspconvert.so
%{_libdir}/pkgconfig/spconvert.pc

%changelog
* Sat Dec 26 2026 The spconvert authors <maintainers@users.noreply.spconvert.example> - 0.2.0-1
- Add reports in HTML, SVG, text and Markdown.
- Merge profiles, and compare two versions.
- Name code in containers, stripped Go programs and simpleperf recordings.
- Import on all cores.
- Add the symbol version SPCONVERT_0.2.

* Fri Dec 25 2026 The spconvert authors <maintainers@users.noreply.spconvert.example> - 0.1.0-1
- Initial release.
