"""The sizes past which a network is refused."""

from exactfd.errors import InputError

MAX_PARAMETERS = 50_000_000  # 400 MB as float64
MAX_PRODUCTS = 50_000_000  # in one forward pass: each is an entry of a layer, which takes some 20 bytes
MAX_VALUES = 1 << 22  # in one block; a file can declare any number for free
MAX_LAYERS = 500
MAX_STEPS = 5000
MAX_EXPANDED = 1 << 23  # entries of a sparse layer written out as a dense matrix of exact numbers


class TooLarge(InputError):
    """This method cannot take on the network, whatever the budget."""
