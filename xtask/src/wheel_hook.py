"""Fills the wheel with the product: bin/zluda, and lib/zluda beside the libraries of Intel's wheels."""

import os
import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: "dict[str, Any]") -> None:
        self.scratch = tempfile.TemporaryDirectory()
        # `cargo xtask dist` has the product ready. pip has only the sources.
        product = Path(os.environ.get("ZLUDA_WHEEL_FROM") or self.build_product())
        build_data["shared_scripts"] = {str(product / "bin/zluda"): "zluda"}
        libraries = (file for file in product.glob("lib/**/*") if file.is_file())
        build_data["shared_data"] = {str(file): str(file.relative_to(product)) for file in libraries}
        build_data["pure_python"] = False
        glibc = platform.libc_ver()[1].replace(".", "_")
        build_data["tag"] = f"py3-none-manylinux_{glibc}_{platform.machine()}"

    def build_product(self) -> str:
        command = ["cargo", "xtask", "install", "--without-cpu-runtime", self.scratch.name]
        subprocess.run(command, cwd=self.root, check=True)
        return self.scratch.name
