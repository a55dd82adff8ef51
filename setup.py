from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

extension = Extension(
    "kmcore._native.engine",
    ["src/engine.pyx", *sorted(glob("src/*/*.c"))],
    include_dirs=["src"],
    depends=sorted(glob("src/*/*.h")),
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    py_limited_api=True,
    extra_compile_args=["-std=c11", "-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv", "-fvisibility=hidden", "-fopenmp"],
    extra_link_args=["-fopenmp"],
)
setup(name="kmcore", packages=["kmcore"], ext_modules=cythonize([extension], build_dir="build", include_path=["src"]))
