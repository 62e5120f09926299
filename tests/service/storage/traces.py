"""Damaging stored files, and searching folders byte by byte."""

from contextlib import suppress

from tests.service.dask_cluster import open_store
from tests.service.processes import eventually


def flipped(content):
    """The content with one bit changed, in the middle."""
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def flip_bit(path):
    """Change a file where it lies, as a failing disk would, so that whoever has it open sees the change."""
    content = flipped(path.read_bytes())
    with path.open("r+b") as file:
        file.write(content)


def local_copies(server, name):
    """Wherever the server and any workers have a stored file on their own disks."""
    return list(server.folder.glob(f"**/data/*/{name}"))


def damage_everywhere(server, name):
    if server.settings.get("storage_url"):
        store, root = open_store(server.settings["storage_url"])
        store.pipe_file(f"{root}/{name}", flipped(store.cat_file(f"{root}/{name}")))
    for path in local_copies(server, name):
        flip_bit(path)


def remove_everywhere(server, name):
    if server.settings.get("storage_url"):
        store, root = open_store(server.settings["storage_url"])
        store.rm_file(f"{root}/{name}")
    for path in local_copies(server, name):
        path.unlink(missing_ok=True)


def files_holding(marker, folder):
    """The names of the files under the folder that have this text among their bytes."""
    names = []
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            if path.is_file() and marker.encode() in path.read_bytes():
                names.append(path.name)
    return names


def await_erasure(marker, folder):
    eventually(lambda: not files_holding(marker, folder))
