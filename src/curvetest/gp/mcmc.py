"""Integration over the hyperparameters by Markov chain Monte Carlo."""

from collections.abc import Callable
from dataclasses import dataclass

import emcee
import numpy as np

from curvetest.arrays import Floats
from curvetest.errors import InputError
from curvetest.gp.dense import DensePosterior, Normal
from curvetest.gp.dense_model import DenseModel
from curvetest.gp.optimum import maximise

_WALKERS_PER_PARAMETER = 4
_FIRST_STEPS = 500
_FEWEST_MEMORIES = 30  # a chain shorter than this many autocorrelation times cannot be trusted to estimate them
_LARGEST_R_HAT = 1.1
_JUMP_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Chain:
    """Draws from the posterior of a model's free parameters.

    Attributes
    ----------
    parameters
        The draws, by name, after warm-up and thinning.
    steps
        How many steps each walker took, the first third of them for warm-up.
    autocorrelation_time, r_hat
        The largest over the parameters. R-hat compares the halves of all walkers, and is 1 when they agree.
    converged
        Whether the kept chain is at least 30 autocorrelation times long and R-hat is below 1.1.
    """

    model: DenseModel
    parameters: dict[str, Floats]
    steps: int
    autocorrelation_time: float
    r_hat: float
    converged: bool

    def draws(
        self,
        curve: Callable[..., Normal],
        count: int = 200,
        rng: int | np.random.Generator | None = 0,
    ) -> Floats:
        """Draws of a curve with the hyperparameters integrated out, shape (count, points).

        `curve` takes one posterior for each set of data, as in `lambda posterior: posterior.slope(x)`.
        """
        generator = np.random.default_rng(rng)
        chosen = generator.integers(len(next(iter(self.parameters.values()))), size=count)
        return np.concatenate([curve(*self._posteriors(index)).draws(1, generator) for index in chosen])

    def _posteriors(self, index: int) -> list[DensePosterior]:
        return self.model.posteriors({name: float(values[index]) for name, values in self.parameters.items()})


def sample(model: DenseModel, *, most_steps: int = 8000, rng: int | np.random.Generator | None = 0) -> Chain:
    """Run emcee's ensemble sampler from the MAP until it converges or has taken `most_steps`. Check `converged`."""
    if most_steps < 12:
        raise InputError(f"most_steps must be at least 12, not {most_steps!r}")
    generator = np.random.default_rng(rng)
    size = len(model.priors)
    mode = np.log(list(maximise(model).values()))
    low, high = model.bounds.T
    start = generator.uniform(
        np.maximum(mode - 0.01, low), np.minimum(mode + 0.01, high), (_WALKERS_PER_PARAMETER * (size + 1), size)
    )

    def jump(points: Floats, random: np.random.RandomState) -> tuple[Floats, Floats]:
        """Redraw one parameter anywhere within its bounds, so that walkers can reach other modes."""
        proposed, which = points.copy(), random.randint(size, size=len(points))
        proposed[np.arange(len(points)), which] = random.uniform(low[which], high[which])
        return proposed, np.zeros(len(points))

    moves = [(emcee.moves.DEMove(), 1 - _JUMP_SHARE), (emcee.moves.MHMove(jump), _JUMP_SHARE)]
    sampler = emcee.EnsembleSampler(len(start), size, _log_density, args=(model,), moves=moves)
    state = emcee.State(start, random_state=np.random.MT19937(generator.integers(2**63)).state)
    while True:
        steps = min(max(_FIRST_STEPS, sampler.iteration // 2), most_steps - sampler.iteration)
        state = sampler.run_mcmc(state, steps)
        chain = _assessed(model, sampler.get_chain())
        if chain.converged or chain.steps >= most_steps:
            return chain


def _log_density(logs: Floats, model: DenseModel) -> float:
    """Of the logarithms, hence the Jacobian."""
    if (logs < model.bounds[:, 0]).any() or (logs > model.bounds[:, 1]).any():
        return -np.inf
    try:
        return model.log_joint(logs) + float(logs.sum())
    except np.linalg.LinAlgError:
        return -np.inf


def _assessed(model: DenseModel, walks: Floats) -> Chain:
    """`walks` has shape (steps, walkers, parameters)."""
    half = len(walks) // 3
    kept = walks[-2 * half :]
    halves = np.concatenate([kept[:half], kept[half:]], axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):  # a walker that never moved gives NaN, which fails the check
        memory = float(emcee.autocorr.integrated_time(kept, tol=0).max())
        r_hat = float(np.sqrt(kept.var(axis=(0, 1)) / halves.var(axis=0).mean(axis=0)).max())
    thinned = np.exp(kept[:: int(memory / 4) if memory > 4 else 1].reshape(-1, kept.shape[2]))
    converged = len(kept) >= _FEWEST_MEMORIES * memory and r_hat < _LARGEST_R_HAT
    return Chain(model, dict(zip(model.priors, thinned.T, strict=True)), len(walks), memory, r_hat, converged)
