import pytest


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        ("ns.read_fixations(path)", 2 * 2**30),
        ("read_regions(path, ['a.png'])", 2 * 2**30),
        ("ns.load_model(path)", 16 * 2**20),
    ],
)
def test_too_large_a_file_is_refused_unread(tmp_path, refusals_under_memory_cap, call, limit):
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(3 * 2**30)
    output = refusals_under_memory_cap(call, tmp_path / "sparse")
    assert f"3,221,225,472 bytes; the limit is {limit:,}" in output
