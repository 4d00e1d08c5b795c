"""Installs conda-forge packages: conda_install.py PREFIX DOWNLOADS SPEC..."""

import asyncio
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(prefix: Path, downloads: Path, specs: list[str]) -> None:
    gateway = Gateway(cache_dir=downloads / "index", show_progress=True)
    records = await solve(["conda-forge"], specs, gateway=gateway, virtual_packages=VirtualPackage.detect())
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Installing {len(records)} packages ({megabytes:.0f} MB) for {' '.join(specs)}", flush=True)
    await install(records, prefix, cache_dir=downloads / "packages", execute_link_scripts=False)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
