from fedtab.jobs.stamps import Stamp, read_stamp, write_stamp


def test_files_that_differ_only_in_their_suffix_have_their_own_stamps(tmp_path):
    stamps = {tmp_path / name: Stamp(name, "code") for name in ("adult.data", "adult.test")}
    for path, stamp in stamps.items():
        path.touch()
        write_stamp(path, stamp)
    assert {path: read_stamp(path) for path in stamps} == stamps
