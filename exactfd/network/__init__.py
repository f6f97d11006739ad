"""Networks with exact parameters, and the domains that they are studied on."""

from exactfd.network.box import Box
from exactfd.network.layer import Layer
from exactfd.network.model import Network, Normalisation

__all__ = ["Box", "Layer", "Network", "Normalisation"]
