"""The certificate of the greatest dimension of an architecture."""

from dataclasses import replace

from exactfd.certificates.dimension import dimension_certificate
from exactfd.certificates.document import Json, document, write
from exactfd.core.files import PathLike
from exactfd.symbolic.maxima import MaximalDimension


def write_architecture(path: PathLike, result: MaximalDimension, note: str | None = None) -> None:
    """Write the certificate of a result of `maximal_dimension`."""
    write(path, architecture_certificate(result), note)


def architecture_certificate(result: MaximalDimension) -> Json:
    """The proof of `result.upper`, and of `result.lower` if the witness's dimension was computed."""
    claim: Json = {
        "widths": list(result.architecture),
        "biases": result.biases,
        "output_relu": result.output_relu,
        "lower": 0,
        "upper": result.upper,
    }
    proof: Json = {"rewrites": [{"rule": step.rule, "layer": step.layer} for step in result.rewrites]}
    if result.computed is not None:
        # The witness's own upper bound is not needed, and would have the checker list its regions.
        from_below = dimension_certificate(replace(result.computed, upper=result.architecture_bound))
        claim["lower"] = result.lower
        proof["witness"] = {"network": from_below["claim"]["network"], "lower": from_below["proof"]["lower"]}
    return document("architecture", claim, proof)
