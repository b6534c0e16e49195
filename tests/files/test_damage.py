"""Every format and archive, cut and corrupted: a clear error or, without a checksum, a value. Never anything else."""

import random

import made
import numpy as np
import pytest
from specimens import FLOW, specimens

import flowscore as fs

FILES = specimens()
UNCHECKED = {"a.flo", "a.pfm", "a.npy", "a.flo5", "a.tar"}


def read(tmp_path, name, data):
    """The flow, or None if it is refused."""
    path = made.put(tmp_path / name, data)
    try:
        if ".tar" not in name and ".zip" not in name:
            return fs.read(path)
        # Unlike reading one member, scoring goes on to the checksum at the end of a stream.
        return FLOW if fs.evaluate(path, made.flo(tmp_path / "gt/a.flo", FLOW).parent).metrics["aee"] == 0 else -FLOW
    except fs.FlowscoreError as error:
        message = str(error)
    assert message.startswith(str(path))
    assert "\n" not in message
    return None


def is_whole(flow):
    return np.array_equal(flow, FLOW, equal_nan=True)


@pytest.mark.parametrize("name", FILES)
def test_cut_at_many_offsets(tmp_path, name):
    data = FILES[name]
    assert is_whole(read(tmp_path, name, data))
    for length in range(0, len(data), 1 + len(data) // 400):
        flow = read(tmp_path, name, data[:length])
        assert flow is None or (name == "a.tar" and length >= 1536 and is_whole(flow)), length


@pytest.mark.parametrize("name", FILES)
def test_corrupted_at_many_offsets(tmp_path, name):
    chance, refused = random.Random(name), 0
    for _ in range(400):
        data = bytearray(FILES[name])
        for _ in range(chance.choice([1, 1, 1, 4])):
            at = chance.randrange(min(len(data), chance.choice([40, 1024, len(data)])))
            data[at] = chance.choice([0, 255, data[at] ^ 1 << chance.randrange(8), chance.randrange(256)])
        flow = read(tmp_path, name, bytes(data))
        refused += flow is None
        assert flow is None or name in UNCHECKED or is_whole(flow), bytes(data)
    assert refused
