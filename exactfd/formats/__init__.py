"""Networks and tables, read from the files and objects that users have."""

from exactfd.formats.data.points import read_data, read_labels, read_points
from exactfd.formats.data.table import Table, read_table
from exactfd.formats.data.writing import write_table

__all__ = ["Table", "read_data", "read_labels", "read_points", "read_table", "write_table"]
