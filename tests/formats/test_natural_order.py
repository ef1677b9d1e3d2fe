from hypothesis import given
from hypothesis import strategies as st

from highbeam.formats.natural_order import natural_key


@given(st.lists(st.tuples(st.integers(0, 10**30), st.integers(0, 6), st.sampled_from("fF"))))
def test_names_sort_by_their_number_whatever_its_padding_and_their_case(frames):
    numbers = {f"{f}_{number:0{width}d}.png": number for number, width, f in frames}
    assert [numbers[name] for name in sorted(numbers, key=natural_key)] == sorted(numbers.values())
