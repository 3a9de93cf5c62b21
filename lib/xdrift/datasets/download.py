"""Files that are fetched once, checked against their SHA-256 and kept."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from xdrift.errors import MissingData
from xdrift.replacing import checksum

TIMEOUT = 4, 30
"""Seconds to wait for a connection, and then for each piece of the file."""


def data_folder() -> Path:
    """Where datasets are kept: ``XDRIFT_DATA``, or else the user's cache."""
    if folder := os.environ.get("XDRIFT_DATA"):
        return Path(folder).expanduser().absolute()
    import pooch

    return pooch.os_cache("xdrift") / "data"


def fetch(name: str, address: str, sha256: str) -> Path:
    """The path of a checked copy, downloaded if need be. ``XDRIFT_OFFLINE`` forbids downloads.

    A file without a checksum may not be redistributed, and the user must fetch it.
    """
    path = data_folder() / name
    remedy = f"Get it from {address} and put it in {path.parent}"
    if path.exists():
        if sha256 and checksum(path.resolve()) != sha256:
            raise MissingData(f"The file {name} has the wrong checksum, so it was not read. {remedy}")
        return path
    if not sha256 or os.environ.get("XDRIFT_OFFLINE"):
        raise MissingData(f"The file {name} is missing. {remedy}")
    import pooch
    import requests

    try:
        # pooch downloads to a temporary name, and moves the file into place only if its checksum is right.
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT)
        pooch.retrieve(address, sha256, path.name, path.parent, downloader=downloader)
    except (requests.ConnectionError, requests.Timeout):
        cause = f"{urlsplit(address).netloc} could not be reached"
    except OSError as error:
        cause = f"could not be downloaded ({error.strerror or type(error).__name__})"
    except ValueError:
        cause = "its download had the wrong checksum"
    else:
        return path
    raise MissingData(f"The file {name} is missing, and {cause}. {remedy}")
