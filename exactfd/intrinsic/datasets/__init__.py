"""Data to measure: users' files, and the image sets of Barbe's report."""

from exactfd.intrinsic.datasets.images import Images, load_images
from exactfd.intrinsic.datasets.reading import Data, read_data, read_labels

__all__ = ["Data", "Images", "load_images", "read_data", "read_labels"]
