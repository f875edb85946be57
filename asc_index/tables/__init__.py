"""Tables as people and spreadsheets save them, and CSV that is safe to open in one."""

from asc_index.display import normalise_name
from asc_index.tables.attributes import AttributeTable, read_attribute_table
from asc_index.tables.encoding import table_encoding
from asc_index.tables.labels import LabelTable, read_label_list, read_label_table
from asc_index.tables.reading import Table
from asc_index.tables.writing import write_csv

__all__ = [
    "AttributeTable",
    "LabelTable",
    "Table",
    "normalise_name",
    "read_attribute_table",
    "read_label_list",
    "read_label_table",
    "table_encoding",
    "write_csv",
]
