from contextlib import closing

import pytest

from tests.slurm.support import SlurmHome


@pytest.fixture
def home(slurm):
    with closing(SlurmHome(slurm)) as home:
        yield home
