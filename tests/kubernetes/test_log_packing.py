"""A pod's logs fit into a Secret, whatever it has printed, and what is kept reads as before."""

import io
import random
import zipfile

import pytest

from appmaster.engines.kubernetes.log_packing import MOST_PER_POD, pack
from appmaster.host.logs import TIME_RECORD, LogId
from appmaster.link.log_chunks import LogQuery
from appmaster.link.logs import read_fetched


@pytest.mark.parametrize(("attempts", "lines"), [(2, 10), (3, 8000), (1000, 30)])
def test_each_attempt_keeps_its_last_lines_with_their_times(tmp_path, attempts, lines):
    noise, printed = random.Random(1), {}
    for serial in range(attempts):
        log = LogId("job", serial, 1, serial)
        printed[serial] = b"".join(b"%s\n" % noise.randbytes(50).hex().encode()[:99] for _ in range(lines))
        (tmp_path / log.segment(0)).write_bytes(printed[serial])
        (tmp_path / log.times(0)).write_bytes(
            b"".join(TIME_RECORD % (100 * at, 1000 * (at + 1)) for at in range(lines))
        )

    packed = pack(tmp_path)

    assert len(packed) <= MOST_PER_POD
    archive, kept = zipfile.ZipFile(io.BytesIO(packed)), {}
    sizes = {each.filename: each.file_size for each in archive.infolist()}
    for chunk in read_fetched(sizes, archive.read, LogQuery(timed=True)):
        assert printed[chunk.serial].startswith(chunk.data, chunk.offset)
        assert chunk.time == chunk.offset // 100 + 1
        kept[chunk.serial] = kept.get(chunk.serial, b"") + chunk.data
    assert attempts - 1 in kept and (attempts > 100 or len(kept) == attempts)
    assert all(printed[serial].endswith(data) and len(data) >= 1000 for serial, data in kept.items())
