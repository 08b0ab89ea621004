# scripts/package-rpm unpacks the archive as %%{tree}, and defines %%{package_version}.
Name: rocetop
Version: %{package_version}
Release: 1
Summary: Passive RDMA flow accounting for Linux
License: See /usr/share/licenses/rocetop for the bundled libraries

# The bundled libraries are neither asked of the system nor offered to it.
AutoReqProv: no
Requires: libc.so.6(GLIBC_2.28)(64bit)
Requires(pre): /usr/sbin/groupadd
# It has the providers too.
Recommends: libibverbs

# The files are already stripped and compressed. Build ids would clash with other copies of the libraries.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w3.zstdio

%description
Says which RoCE or iWARP connection is slow or losing packets, live or from
a capture. It has the daemon roced, the command rocectl, and the live view.
They bring all libraries but glibc and libibverbs, in /usr/lib/rocetop.

%install
cp -a "%{tree}" "%{buildroot}/usr"

%pre
groupadd --system --force rocetop

%post
# rocectl edits the settings, so rpm does not own them, and they stay after a removal.
[ -e /etc/rocetop/rocetop.toml ] || install -D -m 644 /usr/share/rocetop/rocetop.toml /etc/rocetop/rocetop.toml
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
fi

%preun
# On an upgrade the programs stay attached and go on counting.
if [ "$1" = 0 ]; then
    if [ -d /run/rocetop ]; then
        rocectl shutdown || true
    fi
    if [ -d /run/systemd/system ]; then
        systemctl stop 'rocetop-attach@*.service' roced.service || true
    fi
    rm -f /etc/systemd/system/*.wants/roced.service /etc/systemd/system/*.wants/rocetop-attach@*.service
fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
    [ "$1" = 0 ] || systemctl try-restart roced.service || true
fi

%files
%defattr(-, root, root)
/usr/bin/*
/usr/lib/rocetop
/usr/lib/systemd/system/*
/usr/share/bash-completion/completions/*
/usr/share/rocetop
%doc /usr/share/doc/rocetop
%doc /usr/share/man/man*/*
%license /usr/share/licenses/rocetop
