import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fedtab.nets.stack import products


@given(st.integers(1, 70), st.integers(1, 9), st.sampled_from([(2,), (2, 3)]), st.booleans())
def test_a_product_in_pieces_is_the_whole_one(rows, inner, stack, is_turned):
    left, right = torch.rand(*stack, rows, inner), torch.rand(*stack, inner, 5)
    left = left.mT.contiguous().mT if is_turned else left
    flat = torch.zeros(*stack, rows * 5 + 1)  # as gradients are columns of a wider matrix
    out = flat[..., 1:].view(*stack, rows, 5)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "_SMALL", 400)
        patch.setattr(torch, "get_num_threads", lambda: 1)
        products.Product(left, right, out)()
    np.testing.assert_allclose(out, left @ right, rtol=1e-5)
