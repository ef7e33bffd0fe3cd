import gzip
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from fedtab.data.table import read_table
from fedtab.errors import FedtabError
from fedtab.ingest.preprocess import preprocess
from fedtab.ingest.readers import femnist, mnist
from fedtab.ingest.readers.synthetic import generate
from fedtab.study.datasets import resolve_datasets

CATALOGUE = resolve_datasets({}, Path())


def load(dataset, folder):
    preprocess(dataset.spec(), dataset.own_files, folder, {})
    return read_table(folder)[0]


def test_synthetic_has_the_numbers_of_leaf():
    table = generate(**CATALOGUE["synthetic"].settings.options)
    assert len(table) == 151_186
    assert np.bincount(table.task)[:6].tolist() == [86, 33, 52, 6, 11, 784]
    assert table.iloc[0, :3].tolist() == pytest.approx([3.2929377, -0.2425493, -2.0148220])
    assert table.label[:5].tolist() == [25, 7, 7, 29, 29]
    assert table.label.value_counts().agg(["max", "min", "count"]).tolist() == [29_804, 218, 30]


@pytest.mark.parametrize("name", ["cancer", "diabetes", "digits", "synthetic-small"])
def test_sets_without_a_download_have_their_stated_shape(name, tmp_path):
    table, shape = load(CATALOGUE[name], tmp_path), CATALOGUE[name].settings.shape
    assert table.rows.features.shape == (shape.rows, shape.columns)
    assert len(table.schema.classes) == shape.classes


def test_every_entry_gives_credit_and_downloads_by_https():
    for dataset in CATALOGUE.values():
        assert dataset.settings.credit
        assert dataset.settings.licence
        for file in dataset.downloads.values():
            assert all(url.startswith("https://") for url in file.urls)


def test_adult_is_read_despite_its_quirks(tmp_path):
    row = "39, {}, 77516, HS-grad, 9, Divorced, Sales, Husband, White, Male, 0, 0, 40, Peru, {}\n"
    (tmp_path / "a").write_text(row.format("Private", "<=50K") * 6 + "\n")
    (tmp_path / "b").write_text("|1x3 Cross validator\n" + row.format("?", ">50K.") * 5 + "\n")
    table = load(resolve_datasets({"adult": {"path": ["a", "b"]}}, tmp_path)["adult"], tmp_path)
    assert table.schema.classes == ("<=50K", ">50K")
    assert table.rows.target.tolist() == [0] * 6 + [1] * 5
    assert np.isnan(table.rows.features[:, 1]).tolist() == [False] * 6 + [True] * 5


def test_femnist_joins_a_writers_images_from_both_members(tmp_path):
    with tarfile.open(tmp_path / "digits.tar.bz2", "w:bz2") as archive:
        for member, writers in {
            "train.h5": {"w2": [1, 2]},
            "test.h5": {"w1": [3], "w2": [4]},
        }.items():
            with h5py.File(tmp_path / member, "w") as file:
                for writer, labels in writers.items():
                    file[f"examples/{writer}/label"] = labels
                    file[f"examples/{writer}/pixels"] = [np.full((28, 28), n / 8) for n in labels]
            archive.add(tmp_path / member, member)
    table = femnist.read([tmp_path / "digits.tar.bz2"], {})
    assert table.writer.tolist() == ["w1", "w2", "w2", "w2"]
    assert table.digit.tolist() == (table.pixel783 * 8).tolist() == [3, 1, 2, 4]
    with pytest.raises(FedtabError, match=r"test\.h5 is not a tar archive"):
        femnist.read([tmp_path / "test.h5"], {})


def test_mnist_gets_its_writers_from_qmnist(tmp_path):
    details = np.array([[7, 0, 300, *[0] * 5], [2, 0, 12, *[0] * 5], [9] * 8], ">i4")
    contents = [bytes(16) + bytes([0] * 784 + [255] * 784), bytes(8) + bytes([7, 2])]
    paths = [tmp_path / name for name in "abc"]
    for path, content in zip(paths, [*contents, bytes(12) + details.tobytes()], strict=True):
        path.write_bytes(gzip.compress(content))
    table = mnist.read(paths, {})
    assert table[["pixel783", "digit", "writer"]].to_numpy().tolist() == [[0, 7, 300], [255, 2, 12]]
    with pytest.raises(FedtabError, match="in threes"):
        mnist.read(paths[:2], {})
