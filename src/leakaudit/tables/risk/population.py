"""The share of a population that is unique, estimated from a simple random sample's classes."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import optimize, special

from leakaudit.findings import Estimate
from leakaudit.tables.coding import Floats

Estimator = Callable[[Floats, Floats, float], float]
RESAMPLES = 60
SMALLEST_ALPHA, LARGEST_THETA = 0.01, 1e11


def population_uniques(class_sizes: Mapping[int, int], population: float) -> dict[str, Estimate]:
    """Return each estimator's result. One that fails has no value, and is never zero."""
    sizes, classes = np.array(sorted(class_sizes.items()), dtype=np.float64).T
    estimators = {"pitman": pitman, "zayatz": zayatz}
    return {name: _estimate(fit, sizes, classes, population) for name, fit in estimators.items()}


def pitman(sizes: Floats, classes: Floats, population: float) -> float:
    """Hoshino's (2001) maximum-likelihood fit of Pitman's sampling formula."""
    n, u = sizes @ classes, classes.sum()

    def rising(start: float | Floats, steps: float | Floats) -> Floats:
        # The log of start (start + 1) ... without the cancellation of two large log-gammas.
        return np.asarray(special.gammaln(steps) - special.betaln(start, steps))

    def best_theta(alpha: float) -> float:
        def slope(log_total: float) -> float:
            theta = np.exp(log_total) - alpha
            new = special.digamma(theta / alpha + u) - special.digamma(theta / alpha + 1)
            return float(new / alpha - special.digamma(theta + n) + special.digamma(theta + 1))

        return float(np.exp(optimize.brentq(slope, -20, np.log(LARGEST_THETA), xtol=1e-12)) - alpha)

    def loss(alpha: float) -> float:
        theta, repeated = best_theta(alpha), sizes > 1
        new = (u - 1) * np.log(alpha) + rising(theta / alpha + 1, u - 1)
        within = classes[repeated] @ rising(1 - alpha, sizes[repeated] - 1)
        return float(rising(theta + 1, n - 1) - new - within)

    try:
        alpha = optimize.minimize_scalar(loss, bounds=(1e-4, 1 - 1e-6), options={"xatol": 1e-8}).x
        theta = best_theta(alpha)
    except ValueError:
        return np.nan
    # The likelihood then has no peak within the model, and the estimate would be far too low.
    if alpha < SMALLEST_ALPHA:
        return np.nan
    exact = np.exp(rising(theta + alpha, population - 1) - rising(theta + 1, population - 1))
    limit = special.poch(theta + alpha, 1 - alpha) * population ** (alpha - 1)
    # Hoshino's limit for a large population is too high, and can pass 1, unless theta is small.
    return float(limit if limit < min(1, 1.02 * exact) else exact)


def zayatz(sizes: Floats, classes: Floats, population: float) -> float:
    """Zayatz (1991): Bayes' rule, with the sample's class sizes as the prior."""
    n = sizes @ classes
    if n >= population:
        return float(classes[0] / n)
    possible = sizes <= population - n + 1
    sizes, classes = sizes[possible], classes[possible]
    unsampled = special.gammaln(population - n + 1) - special.gammaln(population - n - sizes + 2)
    everyone = special.gammaln(population + 1) - special.gammaln(population - sizes + 1)
    once = classes * sizes * np.exp(unsampled - everyone)
    return float(classes[0] * once[0] / once.sum() / n)


def _estimate(fit: Estimator, sizes: Floats, classes: Floats, population: float) -> Estimate:
    n = int(sizes @ classes)
    failed = Estimate(None, None, None, n, "the fit failed")
    # With no uniques or no repeats, a sample can't show how the two trade off.
    if sizes[0] != 1 or len(sizes) == 1:
        return failed
    value = fit(sizes, classes, population)
    rng = np.random.default_rng(0)
    # Each class gets a random weight, and the sampling fraction is held as it was.
    resampled = rng.gamma(classes, size=(RESAMPLES, len(sizes)))
    others = [fit(sizes, each, population * (sizes @ each) / n) for each in resampled]
    if not 0 < value <= 1 or np.isnan(others).mean() > 0.1:
        return failed
    margin = float(special.stdtrit(RESAMPLES - 1, 0.975) * np.nanstd(others, ddof=1))
    method = "bootstrap over classes; it leaves out the model's own error"
    return Estimate(value, max(0, value - margin), min(1, value + margin), n, method)
