"""Says why Takt cannot be set up with the Python that runs this, if so. Any Python 3 can run it."""

import importlib.util
import platform
import sys
import sysconfig
from pathlib import Path


def problem() -> str:
    version = ".".join(platform.python_version_tuple()[:2])
    libc, libc_version = platform.libc_ver()
    library = f"libpython{version}.so.1.0"
    folders = (Path(sysconfig.get_config_var("LIBDIR") or ""), Path(sys.base_prefix, "lib"))

    if platform.system() != "Linux" or platform.machine() not in ("x86_64", "aarch64"):
        return (
            f"NVIDIA builds Triton for Linux on x86_64 or aarch64, and this is {platform.system()} on"
            f" {platform.machine()}. Use a Linux machine, a container or WSL 2."
        )
    if platform.python_implementation() != "CPython" or version not in ("3.11", "3.12"):
        return (
            f"this is {platform.python_implementation()} {version}, and Triton's Python backend needs"
            " NumPy 1, so Takt needs CPython 3.11 or 3.12."
        )
    if libc != "glibc" or [int(part) for part in libc_version.split(".")[:2]] < [2, 35]:
        return (
            "Triton's wheel needs glibc 2.35 or later (Debian 12, Ubuntu 22.04), and this system has"
            f" {libc or 'another C library'} {libc_version}."
        )
    if not any((folder / library).exists() for folder in folders):
        return (
            f"Triton needs {library}. Install it (Debian, Ubuntu: apt install libpython{version}), or use a"
            " Python built with --enable-shared."
        )
    if not importlib.util.find_spec("ensurepip"):
        return f"this Python cannot make a venv (Debian, Ubuntu: apt install python{version}-venv)."
    return ""


if __name__ == "__main__":
    sys.exit(problem() or 0)
