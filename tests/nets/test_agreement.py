import pytest

from fedtab.errors import FedtabError
from fedtab.nets.agreement import agree_on_batch_size
from tests.nets.cases import asking, federation_of


@pytest.mark.parametrize(
    ("sizes", "wanted", "expected"),
    [
        ([100, 5], 32, 32),
        ([30, 12, 0], 1024, 30),
        ([1, 1], 32, 2),
        ([20, 10], "auto", 20),
        ([1535, 1536], "auto", 32),
        ([72, 3000, 0], "auto", 64),
        ([3072], "auto", 128),
        ([50_000], "auto", 128),
    ],
)
def test_batch_size(sizes, wanted, expected):
    assert agree_on_batch_size(asking(federation_of(sizes)), wanted) == (expected, sum(sizes))


def test_a_federation_without_training_rows_is_refused():
    with pytest.raises(FedtabError, match="No client has a training row"):
        agree_on_batch_size(asking(federation_of([0, 0])), 32)
