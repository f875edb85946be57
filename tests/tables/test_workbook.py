import openpyxl
import pytest

from asc_index import InputError
from asc_index.tables import read_label_table


def test_a_stray_cell_far_from_the_table_is_an_error_that_says_so(tmp_path):
    book = openpyxl.Workbook()
    for row in (["path", "person"], ["a.jpg", "Ann"]):
        book.active.append(row)
    book.active["CP1048576"] = "x"
    book.save(path := tmp_path / "names.xlsx")
    with pytest.raises(InputError, match=r"names\.xlsx: .* of memory; delete any stray cell"):
        read_label_table(path)
