"""Human genome builds: their names, and their pseudoautosomal regions."""

import re
from typing import NamedTuple

# Each alias, in lower case, with its UCSC name.
HUMAN_BUILDS = {
    **dict.fromkeys(["hg18", "ncbi36"], "hg18"),
    **dict.fromkeys(["hg19", "grch37", "b37", "hs37d5"], "hg19"),
    **dict.fromkeys(["hg38", "grch38"], "hg38"),
    **dict.fromkeys(["hs1", "chm13", "t2t-chm13"], "hs1"),
}
CYTOBAND_BUILDS = ("hg19", "hg38", "hs1")


class XLayout(NamedTuple):
    """The X of one build, in 0-based, half-open coordinates."""

    par1_end: int
    par2_start: int
    length: int


X_LAYOUTS = {
    "hg18": XLayout(2_709_520, 154_584_237, 154_913_754),
    "hg19": XLayout(2_699_520, 154_931_043, 155_270_560),
    "hg38": XLayout(2_781_479, 155_701_382, 156_040_895),
    "hs1": XLayout(2_394_410, 153_925_834, 154_259_566),
}


def normalise_build_name(build: str) -> str:
    """Return the UCSC name of a human `build`, and any other name unchanged."""
    return HUMAN_BUILDS.get(build.lower(), build)


def find_stated_build(text: str) -> str | None:
    """Return the UCSC name of the human build that `text` mentions, if it mentions exactly one."""
    words = re.split(r"[^a-z0-9]+", text.lower())
    builds = {HUMAN_BUILDS[word] for word in words if word in HUMAN_BUILDS}
    return builds.pop() if len(builds) == 1 else None
