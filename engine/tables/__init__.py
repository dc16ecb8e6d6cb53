"""The one reader of users' tables: CSV, TSV, xlsx, xls, and tables in memory."""

from engine.tables.read import TableSource, read_table
from engine.tables.table import Table

__all__ = ["Table", "TableSource", "read_table"]
