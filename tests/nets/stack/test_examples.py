import os

import numpy as np
import pytest
import torch

from fedtab.data.schema import Rows
from fedtab.errors import FedtabError
from fedtab.features.encoding import Encoding
from fedtab.nets.stack.examples import Examples


def test_inputs_that_cannot_fit_in_memory_are_refused_with_their_cause(monkeypatch):
    none, flags = np.zeros(0, int), np.arange(100)
    encoding = Encoding(none, none, none, 0 * flags, flags, np.array([0.0, 1.0]))
    rows = Rows(np.zeros((30, 1), np.float32), np.zeros(30, int), np.arange(30))
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 3, "SC_PAGE_SIZE": 4000}.get)
    assert Examples([rows], [encoding], "classification", torch.zeros(1)).inputs.shape == (30, 100)
    with pytest.raises(FedtabError, match=r"60 rows by 100 inputs, of which 100 .*`drop`"):
        Examples([rows] * 2, [encoding] * 2, "classification", torch.zeros(1))
