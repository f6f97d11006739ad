"""The parameter Jacobian with the gates frozen: its rows, its kernel, and the relations among its rows."""

from exactfd.jacobian.space import RowSpace

__all__ = ["RowSpace"]
