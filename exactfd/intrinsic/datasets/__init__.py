"""The image sets of Barbe's report."""

from exactfd.intrinsic.datasets.images import Images, load_images

__all__ = ["Images", "load_images"]
