"""Builds the native modules. docs/internals/building.md describes the options."""

import logging
import os
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError, OptionError, PlatformError

# Each NAME.pyx under src/ becomes kmcore._native.NAME. The engine alone links the C files.
MODULES = {path.stem: [] for path in sorted(Path("src").glob("*/*.pyx"))} | {"engine": ["**/*.c"]}
# Free-threaded Python has no stable ABI before 3.15, so there a build serves one version.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

# These follow the user's CFLAGS, and so win.
GNU_FLAGS = [
    "-std=c11",
    "-O3",
    "-fno-fast-math",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-wrapv",
    "-fvisibility=hidden",
]
# Linking with any form of fast math makes the whole process flush subnormal numbers to zero.
GNU_LINK_FLAGS = ["-O3", "-fno-fast-math", "-fno-unsafe-math-optimizations", "-lm"]
# From Visual Studio 2022 on, /fp:precise does not contract.
MSVC_FLAGS = ["/std:c11", "/O2", "/fp:precise"]

# Compiler and linker flags to try in turn. Apple's clang takes only the second form.
GNU_OPENMP = [(["-fopenmp"], ["-fopenmp"]), (["-Xpreprocessor", "-fopenmp"], ["-lomp"])]
MSVC_OPENMP = [(["/openmp"], [])]
# Where the engine's own thread pool is the default. On macOS, LLVM's OpenMP ends the process
# if another package has started a copy. On Windows, a runtime is one more DLL to ship.
AVOIDS_OPENMP = sys.platform in ("darwin", "win32")
PLAIN_PROBE = "#include <stdlib.h>\nint probe(void) { return rand(); }\n"
OPENMP_PROBE = "#include <omp.h>\nint probe(void) { return _OPENMP + omp_get_max_threads(); }\n"


class BuildExtensions(build_ext):
    def build_extensions(self):
        if self.compiler.compiler_type == "msvc":
            if not self.compiler.initialized:  # The first use would do it, on racing threads.
                self.compiler.initialize()
            compile_flags, link_flags, forms = MSVC_FLAGS, [], MSVC_OPENMP
        else:
            compile_flags, link_flags, forms = GNU_FLAGS, GNU_LINK_FLAGS, GNU_OPENMP
        if not self.builds(PLAIN_PROBE, compile_flags, link_flags):
            raise PlatformError(
                "The C compiler cannot build a small library; its own message is above. Check that "
                "it is installed, and check CC, CFLAGS and LDFLAGS."
            )
        threads_compile, threads_link = self.find_threads(forms)
        for extension in self.extensions:
            extension.extra_compile_args = compile_flags + threads_compile
            extension.extra_link_args = link_flags + threads_link
        self.compiler.compile = partial(compile_in_parallel, self.compiler.compile)
        self.parallel = True  # The modules, like the files of each, compile side by side.
        self.force = True  # File times do not show a change of compiler or flags.
        super().build_extensions()

    def get_ext_filename(self, fullname):
        # A cross-build for Windows would otherwise get the suffix of its host.
        name = super().get_ext_filename(fullname)
        return name.replace(".abi3.so", ".pyd") if self.plat_name.startswith("win") else name

    def find_threads(self, forms):
        """Return the compiler and linker flags of OpenMP, or else of the engine's own pool."""
        wish = os.environ.get("KMCORE_OPENMP") or "auto"
        if wish not in ("auto", "require", "off"):
            raise OptionError(f"KMCORE_OPENMP is {wish!r}. Set it to auto, require or off.")
        tries_openmp = wish == "require" or (wish == "auto" and not AVOIDS_OPENMP)
        for form in forms if tries_openmp else []:
            if self.builds(OPENMP_PROBE, *form):
                return form
        if wish == "require":
            raise PlatformError("KMCORE_OPENMP is 'require', but the compiler has no OpenMP.")
        self.announce("building without OpenMP: kmcore will use its own thread pool", logging.INFO)
        return [], ["-pthread"] if os.name == "posix" else []

    def builds(self, code, compile_flags, link_flags):
        with tempfile.TemporaryDirectory() as folder:
            source, library = Path(folder, "probe.c"), str(Path(folder, "probe.so"))
            source.write_text(code)
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=compile_flags)
                self.compiler.link_shared_object(objects, library, extra_postargs=link_flags)
            except (CompileError, LinkError):
                return False
        return True


def compile_in_parallel(compile_files, sources, **options):
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(cpus) as pool:
        return list(pool.map(lambda source: compile_files([source], **options)[0], sources))


def files(*patterns):
    return [path.as_posix() for pattern in patterns for path in sorted(Path("src").glob(pattern))]


extensions = [
    Extension(
        f"kmcore._native.{name}",
        files(f"*/{name}.pyx", *patterns),
        include_dirs=["src"],
        depends=files("**/*.h"),
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )
    for name, patterns in MODULES.items()
]
setup(
    ext_modules=cythonize(
        extensions, build_dir="build", include_path=["src/bindings", "src/constrained", "."]
    ),
    cmdclass={"build_ext": BuildExtensions},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
