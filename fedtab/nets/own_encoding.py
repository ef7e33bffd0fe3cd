"""An encoding from one client's rows alone, in a shape that the public schema decides.

Clients that exchange nothing can then still be simulated in one stack. Inputs that a client's own
encoding lacks are always 0.
"""

import numpy as np

from fedtab.data.schema import Schema
from fedtab.nets.encoding import MOST_CATEGORIES, Encoding

_NO_VALUE = -2  # neither a category nor a gap


def in_common_shape(own: Encoding, schema: Schema) -> Encoding:
    numeric = np.flatnonzero([not column.is_categorical for column in schema.columns])
    mean, deviation = np.zeros(len(numeric)), np.full(len(numeric), np.inf)
    known = np.searchsorted(numeric, own.number_columns)
    mean[known], deviation[known] = own.mean, own.deviation

    # A flag for each category and for a gap. As in any encoding, numeric columns come first.
    slots = np.array([min(len(c.categories or ()) + 1, MOST_CATEGORIES) for c in schema.columns])
    columns = np.argsort([column.is_categorical for column in schema.columns], kind="stable")
    flag_columns = np.repeat(columns, slots[columns])
    flag_values = np.full(len(flag_columns), _NO_VALUE)
    for column in np.unique(own.flag_columns):
        values = own.flag_values[own.flag_columns == column]
        flag_values[np.flatnonzero(flag_columns == column)[: len(values)]] = values
    return Encoding(numeric, mean, deviation, flag_columns, flag_values, own.target_scale)
