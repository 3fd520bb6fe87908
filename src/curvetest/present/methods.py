"""A paragraph for the methods section of a paper."""

from collections.abc import Sequence
from importlib.metadata import version

from curvetest.present.text import level_text

_CURVE = "a Gaussian process, with its smoothness and a range of noise models integrated out"
_DEFAULT = {
    "fit": f"The curve was modelled as {_CURVE}.",
    "equality": (
        f"Each group's curve was modelled as {_CURVE}. The groups were compared by a score test against a mixture of "
        "constant, linear and curved differences."
    ),
    "rhythms": (
        "Each group was modelled by a level, a drift and harmonics of the period. The groups were compared by a score "
        "test, averaged over a range of noise models, in which a cycle that they share may have any shape."
    ),
    "potency": (
        f"A common curve was modelled as {_CURVE}, and each group's doses were scaled by its potency. Any further "
        "difference was sought by a score test."
    ),
    "proportionality": (
        f"Each log rate was modelled as {_CURVE}. A constant ratio was tested by a score test against a mixture of "
        "smooth departures."
    ),
    "monotonicity": (
        f"The curve was modelled as {_CURVE}. A steady direction was judged by its posterior probability, and a "
        "reversal by a scan of rises and falls over windows of all widths."
    ),
    "convexity": (
        f"The curve was modelled as {_CURVE}. Bending one way was judged by its posterior probability, and bending "
        "both ways by a scan over windows of all widths."
    ),
    "trend": (
        "A linear trend was fitted beside any seasons, and its posterior was averaged over a range of noise models: "
        "first over stationary ones, and then over random walks as well."
    ),
    "periodicity": (
        "A cycle of one or more harmonics was tested by a score test that was averaged over a range of noise models, "
        "and that allows for any search for the period."
    ),
    "change": (
        "Steps and bends were tested by a score test against a line and any seasons, averaged over a range of noise "
        "models that includes random walks and smooth curves."
    ),
    "proportional hazards": "Each hazard ratio was tested for a change by a score test with Gaussian-process priors.",
    "equal hazards": "Restricted means are areas under the Kaplan-Meier curves.",
}


def methods_text(question: str, method: str, alpha: float, notes: Sequence[str]) -> str:
    own = _DEFAULT[question]
    if method != "default":
        source = "Salomond's threshold test" if method == "salomond" else "the method of Benavoli and Mangili (2015)"
        own = f"{question.capitalize()} was assessed by {source}."
    level = f"Claims were made at alpha = {alpha:.3g}, and intervals and bands have level {level_text(alpha)}."
    return " ".join([f"The data were analysed with curvetest {version('curvetest')}.", own, *notes, level])
