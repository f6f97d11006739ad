"""Version 1, respelled as version 2. A migration only proposes: the rules of version 2 verify the result."""

from exactfd.checker.migration.certificate import to_version_2
from exactfd.checker.migration.network import network_to_version_2

__all__ = ["network_to_version_2", "to_version_2"]
