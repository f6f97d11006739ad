"""Networks and tables, read from the files and objects that users have."""

from exactfd.formats.loading import load
from exactfd.formats.points import read_points
from exactfd.formats.table import Table, read_table, write_table

__all__ = ["Table", "load", "read_points", "read_table", "write_table"]
