"""The robust Bayesian HMM, after Shah et al. (2006), fitted by MAP-EM instead of sampling."""

from dataclasses import replace
from typing import Annotated, ClassVar

import msgspec

from crfcnv_core.hmm.gaussian import GaussianHMM
from crfcnv_core.hmm.model import Model
from crfcnv_core.hmm.output import DecodingSetting


class RobustHMM(GaussianHMM, frozen=True, kw_only=True):
    """A Gaussian HMM in which any probe may be an outlier, without a change of state."""

    name: ClassVar[str] = "robust-hmm"

    decoding: DecodingSetting = "posterior"
    outliers: Annotated[
        float,
        msgspec.Meta(
            ge=0.001,
            le=0.2,
            title="Outlier fraction",
            description="The probability that a probe's value is unrelated to its copy number.",
        ),
    ] = 0.01

    def _add_outlier_component(self, model: Model) -> Model:
        return replace(model, outlier_probability=self.outliers)
