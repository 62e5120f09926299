"""Reading parts of a large file, each of which is checked to be what it was when the file was opened."""

import zlib
from pathlib import Path

import pyarrow as pa

from explain.errors import UnreadableTable

BLOCK_BYTES = 2**15
# CRC-32 finds every fault within 32 adjacent bits, and misses one in four billion of the others.
CHECKSUM_BYTES = 4


class DamagedTable(UnreadableTable):
    def __init__(self, message: str = "The table's file is damaged. Save it again.") -> None:
        super().__init__(message)


class CheckedFile:
    """It reads the file once through, and notes the running checksum at each block. Threads may share it.

    A memory map would show whatever happens to the file later, and crash the process if the file were cut short.
    """

    def __init__(self, path: Path) -> None:
        self._file = pa.OSFile(str(path))
        self._size = self._file.size()
        self._checksums = [0]
        for start in range(0, self._size, BLOCK_BYTES):
            self._checksums.append(zlib.crc32(self._file.read_at(BLOCK_BYTES, start), self._checksums[-1]))
        self.has_changed = False
        """Whether a read has found other bytes than those that the file had at first."""

    @property
    def checksum(self) -> int:
        return self._checksums[-1]

    @property
    def ends_with_own_checksum(self) -> bool:
        # Any bytes that are followed by their CRC-32 have the same CRC-32 in all, so no bytes at all serve as a model.
        return self.checksum == zlib.crc32(bytes(CHECKSUM_BYTES))

    def read(self, start: int, size: int) -> pa.Buffer:
        first_block = start // BLOCK_BYTES
        end_block = (start + size + BLOCK_BYTES - 1) // BLOCK_BYTES
        try:
            blocks = self._file.read_at((end_block - first_block) * BLOCK_BYTES, first_block * BLOCK_BYTES)
        except OSError:
            blocks = b""
        if zlib.crc32(blocks, self._checksums[first_block]) != self._checksums[end_block]:
            self.has_changed = True
            raise DamagedTable
        return pa.py_buffer(blocks).slice(start % BLOCK_BYTES, size)


def append_checksum(path: Path) -> None:
    checksum = CheckedFile(path).checksum
    with path.open("ab") as file:
        file.write(checksum.to_bytes(CHECKSUM_BYTES, "little"))
