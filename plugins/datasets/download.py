"""Finding a data set's files: the user's own copy, or a checked download."""

from pathlib import Path
from typing import Any

import attrs

from ite.core.bench.store import cache_folder
from ite.core.errors import IteError


@attrs.frozen
class Remote:
    """A file that belongs at `name` under the data folder. Without `sha256` it is never fetched."""

    name: str
    url: str
    sha256: str | None = None


def locate(remote: Remote, folder: Path | None) -> Path:
    """The file in `folder` if one is given, taken on trust; otherwise the cached download."""
    import pooch

    remedy = f"Get it from {remote.url}{', unpack it' * remote.url.endswith('.zip')} and save it as"
    if folder is not None:
        for path in (folder / remote.name, folder / Path(remote.name).name):
            if path.is_file():
                return path
        raise IteError(f"{folder} has no {remote.name}. {remedy} {folder / remote.name}.")
    elsewhere = f"{remedy} DIR/{remote.name}; then give --data-dir DIR or set ITE_DATA_DIR."
    if remote.sha256 is None:
        raise IteError(f"{remote.name} is not downloaded automatically. {elsewhere}")
    try:
        path = pooch.retrieve(
            remote.url,
            known_hash=f"sha256:{remote.sha256}",
            fname=Path(remote.name).name,
            path=cache_folder(),
            downloader=_fetch_csv if remote.name.endswith(".csv") else None,
        )
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise IteError(f"Could not download {remote.name} ({cause}). {elsewhere}") from error
    return Path(path)


def _fetch_csv(url: str, output: str, cache: Any) -> None:
    """The checksums are of files with CRLF line ends, which git may have changed."""
    import pooch

    pooch.HTTPDownloader()(url, output, cache)
    path = Path(output)
    path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
