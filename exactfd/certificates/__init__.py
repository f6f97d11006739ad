"""Writes certificates, which `exactfd.checker` checks. The format is specified in docs/certificates.md."""

from exactfd.certificates.architecture import architecture_certificate, write_architecture
from exactfd.certificates.dimension import dimension_certificate, write_dimension
from exactfd.certificates.document import write
from exactfd.certificates.equality import comparison_certificate, write_comparison
from exactfd.certificates.networks import points_certificate, regions_certificate, write_points, write_regions
from exactfd.certificates.relations import relations_certificate, write_relations

__all__ = [
    "architecture_certificate",
    "comparison_certificate",
    "dimension_certificate",
    "points_certificate",
    "regions_certificate",
    "relations_certificate",
    "write",
    "write_architecture",
    "write_comparison",
    "write_dimension",
    "write_points",
    "write_regions",
    "write_relations",
]
