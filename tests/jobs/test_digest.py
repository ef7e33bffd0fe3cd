import pytest

from fedtab.jobs.digest import OUTSIDE
from fedtab.layout import PACKAGE


@pytest.mark.parametrize("name", OUTSIDE)
def test_what_digests_leave_out_exists(name):
    assert (PACKAGE / name).is_dir() or (PACKAGE / f"{name}.py").is_file()
