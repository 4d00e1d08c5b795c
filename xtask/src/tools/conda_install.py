"""Installs conda-forge packages: conda_install.py PREFIX DOWNLOADS all|alone SPEC..."""

import asyncio
import sys
from pathlib import Path

from rattler import Gateway, GenericVirtualPackage, MatchSpec, PackageName, Version, VirtualPackage
from rattler import install, solve
from rattler.package.build_string import BuildString

# CUDA builds ask for a driver, which will be ours.
DRIVER = GenericVirtualPackage(PackageName("__cuda"), Version("13.5"), BuildString("0"))


async def main(prefix: Path, downloads: Path, alone: bool, specs: list[str]) -> None:
    gateway = Gateway(cache_dir=downloads / "index", show_progress=True)
    machine = [package.into_generic() for package in VirtualPackage.detect()]
    machine = [package for package in machine if package.name != DRIVER.name] + [DRIVER]
    records = await solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
    if alone:
        records = [record for record in records if any(MatchSpec(spec).matches(record) for spec in specs)]
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Installing {len(records)} packages ({megabytes:.0f} MB) for {' '.join(specs)}", flush=True)
    await install(records, prefix, cache_dir=downloads / "packages", execute_link_scripts=False)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] == "alone", sys.argv[4:]))
