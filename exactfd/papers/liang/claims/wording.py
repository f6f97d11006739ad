"""Each claim with all its hypotheses, and the reading that is judged."""

from exactfd.papers.claim import Wording

_SEQUENCE = (
    r"Let $s_1, \ldots, s_{n+1}$ be the hidden patterns of a generic $(1,n,1)$ network from left to right, "
    r"and $|s_i|$ the number of 1s in $s_i$."
)
_TRIVIAL = "The trivial relation, that a zero pattern is 0, is not counted: the thesis does not count it."
_BIAS_FREE = Wording(
    r"For a $(1,n,1)$ network without biases and with random weights, the expected functional dimension is "
    r"at most $n$.",
    "The thesis names no law for the weights. We take them independent, continuous and symmetric about 0, "
    "as its proof does, and check the bound with and without the output ReLU.",
)
_SMOOTH_POINTS = r"and take parametrically smooth points with patterns $s_z$ and slopes $m_z$."

WORDINGS = {
    "liang-fig-1.1": Wording(
        r"In architecture $(1,3,3,1)$ with the pattern 010,101,1, the open paths have the monomials "
        r"$w^3_{11} w^2_{21} w^1_{12}$ and $w^3_{31} w^2_{23} w^1_{12}$.",
        "Read as the paths from the input. The thesis's definition also admits paths from biases.",
    ),
    "liang-1.3.10": Wording(
        r"Let a network be generic and transversal. A decisive set has $n_0 + 1$ affinely independent points "
        r"inside each region of full dimension. Its batch dimension is the full functional dimension."
    ),
    "liang-2.1.1": Wording(
        r"For any architecture $(n_0, \ldots, n_m)$ and any parameters, the functional dimension is at most "
        r"$$n_m + \sum_{i=0}^{m-1} n_i n_{i+1}.$$",
        "The thesis quotes this from Grigsby, Lindsey, Meyerhoff and Wu.",
    ),
    "liang-2.1.2": Wording(
        "In the Jacobian of a generic, transversal $(1,n,1)$ network, the column of each second-layer "
        "weight $w^2_{j1}$ is a linear combination of those of $w^1_{1j}$ and $b^1_j$.",
        "The thesis takes the second layer's parameters positive. It is enough that its weights are not 0.",
    ),
    "liang-2.1.3": _BIAS_FREE,
    "liang-2.1.4": Wording(
        r"The patterns $s_1, \ldots, s_7$ of a $(1,6,1)$ network that begins with $s_1 = 011011$ satisfy "
        r"$s_1 + s_7 - s_5 + s_4 = s_2$."
    ),
    "liang-2.1.5": Wording(
        "In any architecture, at a point where no neuron is 0, the derivative of an output by $w^l_{ij}$ "
        "is the sum of the monomials of the open paths that end at the vertex $z^{l-1}_i$, times that of "
        "the open paths from $z^l_j$ to the output.",
        r"The printed $z^{l-1}_j$ is read as $z^{l-1}_i$, as the proof has it.",
    ),
    "liang-2.1.6": Wording(
        r"In $(1,3,3,3,1)$ with every neuron on, $$\frac{\partial F}{\partial w^2_{32}} = (w^1_{13} x + "
        "b^1_3) (w^4_{11} w^3_{21} + w^4_{21} w^3_{22} + w^4_{31} w^3_{23}).$$"
    ),
    "liang-2.1.7": Wording(
        rf"Let a $(1,n,1)$ network be generic and transversal, {_SMOOTH_POINTS} If $s_z = \sum_y s_y$ over "
        "some "
        r"of the points $y$, then $m_z = \sum_y m_y$.",
        "Refuted for the thesis's own model, which has a ReLU on the output, whether or not a pattern "
        "includes the output's bit. For networks with no such ReLU the lemma is true.",
    ),
    "liang-2.1.7-corrected": Wording(
        "In any $(1,n,1)$ network, among points where the output is on or has no ReLU, each integer "
        "relation among the hidden patterns holds among the slopes."
    ),
    "liang-2.1.8": Wording(
        rf"Conjecture. Let a $(1,n,1)$ network be generic and supertransversal, {_SMOOTH_POINTS} If "
        r"$m_z = \sum_y m_y$ over some of the points $y$, then $s_z = \sum_y s_y$.",
        "Refuted with the thesis's output ReLU, on an open set of parameters. With the output on it fails "
        "only on a null set, which the thesis's sense of generic does not exclude.",
    ),
    "liang-2.1.8-corrected": Wording(
        r"For almost all parameters of $(1,n,1)$, among points where the output is on or has no ReLU, each "
        r"integer relation among the slopes holds among the hidden patterns."
    ),
    "liang-2.1.11": Wording(
        f"{_SEQUENCE} If $|s_i|$ only ascends, only descends, or descends and then only ascends, the "
        "patterns "
        "have no integer relation.",
        _TRIVIAL,
    ),
    "liang-2.1.12": Wording(
        rf"{_SEQUENCE} If $|s_i|$ only ascends or only descends, the patterns have no integer relation.",
        _TRIVIAL,
    ),
    "liang-2.1.13": Wording(
        rf"{_SEQUENCE} If $|s_i|$ is not monotone, the pattern with the most 1s is a linear combination of "
        "exactly one pair of the others.",
        "As the thesis's proof does, we leave out a first descent and a last ascent, so the sequence has "
        "a peak. What is refuted is that a pair suffices. A relation does always exist, and with one peak "
        "it is a pair's.",
    ),
    "liang-2.1.13-corrected": Wording(
        rf"{_SEQUENCE} If $|s_i|$ has a peak, the one relation is that the patterns at the peaks add up to "
        "those in the valleys. An end can be a valley, but not a peak."
    ),
    "liang-2.1.14": Wording(
        r"The hidden patterns of a generic $(1,n,1)$ network have at most one integer relation.",
        "Relations are counted up to multiples.",
    ),
    "liang-2.1.15": Wording(
        r"For $n > 1$, the hidden patterns of a random $(1,n,1)$ network have an integer relation with "
        r"probability $$1 - \frac{n+1}{4^n}.$$",
        "As in the thesis's proof, all $2^n$ first patterns are equally likely, and the trivial relation "
        "is not counted. If it were, the probability would be 1. Only the formula is refuted, not the "
        "count of cases.",
    ),
    "liang-2.1.15-corrected": Wording(
        r"If all $2^n$ first patterns are equally likely, the hidden patterns of a generic $(1,n,1)$ network "
        r"have a nontrivial relation with probability $$1 - \frac{n+1}{2^n}.$$"
    ),
    "liang-2.1.16": Wording(
        r"For a $(1,n,1)$ network, when only considering hidden symmetries coming from the collection of "
        r"activation patterns, the upper bound on the functional dimension is $2n$ with probability "
        r"$1 - \frac{n+1}{4^n}$: that is, whenever the patterns have a relation.",
        "The reading refuted is that $2n$ bounds the functional dimension of a network whose patterns "
        "have a relation. Further hidden symmetries could only lower the dimension, so leaving them out "
        "does not save that bound. Read as a mere tally, $2n + 1$ less one for the relation, it bounds "
        "nothing, and is not judged. The probability is that of Lemma 2.1.15.",
    ),
    "liang-2.1.16-corrected": Wording(
        "Let a $(1,n,1)$ network have biases, $n$ distinct breakpoints and no outgoing weight 0. If its "
        "output has no ReLU, or is on somewhere in each interval, its dimension is $2n + 1$, whether its "
        "relation is trivial or not."
    ),
    "liang-2.2.1": Wording(
        "In $(1,3,3,1)$, the open paths of the pattern 110,011,1 are the sum of those of the four "
        "patterns with 010 or 100 in the first layer and 001 or 010 in the second.",
        "Read, as the thesis means it, for the paths from the input. On a network of yours: each such "
        "relation among its regions' paths holds among its slopes.",
    ),
    "liang-3.1": Wording(
        "If the weights and biases of a $(1,n,1)$ network are independent and standard normal, each "
        "breakpoint $-b/w$ is standard Cauchy."
    ),
    "liang-3.2.1": Wording(
        r"Conjecture. Draw $n$ breakpoints independently from a density that has a global maximum, and let "
        r"$Z_{(i)}$ be the $i$-th order statistic of their gaps. Then for some $\alpha$ and $\beta$, and all "
        r"$i \le n/2$, $$\mathbb{E}[Z_{(i)}] = \alpha \, i^{\beta}.$$",
        "The reading refuted is the exact equality, with the gaps in ascending order as defined or in "
        "descending order as fitted. As an approximation for Cauchy breakpoints and large $n$, which is "
        "how the thesis uses it, it is good: see the corrected form, and Figure 3.1.",
    ),
    "liang-3.2.1-corrected": Wording(
        "For $n$ standard Cauchy breakpoints, the share of the gaps that exceed $t/n$ tends to "
        r"$e^{-t/2\pi} I_0(t/2\pi)$. So the $i$-th largest gap is near a multiple of $n/i^2$, for $i$ far "
        "from both 1 and $n$."
    ),
    "liang-3.3.4": Wording(
        r"Fix a region of probability at least $\varepsilon$. The probability that $m$ independent points "
        r"all miss it is at most $(1 - \varepsilon)^m$.",
        "Read for one fixed region. The thesis calls that region ineffective, but takes it from the "
        "effective ones.",
    ),
    "liang-3.3-sandwich": Wording(
        r"For any network, measure and batch, let $h$ be the batch dimension, $h_e$ that of the points in "
        r"effective regions, and $\eta$ the rank of the other points' rows. Then $h_e \le h \le h_e + \eta$.",
        r"The thesis's $\eta$ is the rank that those rows add, which makes the second inequality an "
        "equality.",
    ),
    "liang-4.1.1": Wording(
        r"The expected functional dimension of a random $(1,2,1)$ network is at most $\frac{57}{16}$.",
        "The lemma names no law. We take the thesis's model, with the output ReLU, and standard normal "
        "parameters.",
    ),
    "liang-4.1.2": _BIAS_FREE,
}

_UNSTATED = (
    "The thesis leaves part of its set-up unstated, so several readings are run. The verdict speaks of our "
    "runs, by the criterion shown."
)
_HISTOGRAM = r"For random $(1,11,1)$ networks with no output ReLU, whose dimension is 23, the"

EXPERIMENT_WORDINGS = {
    "liang-fig-2.3": Wording(r"A generic $(1,n,1)$ network bends $n$ times.", "Read with no output ReLU."),
    "liang-fig-3.1": Wording(
        r"For $(1,10000,1)$ with standard normal parameters, the logarithm of the $i$-th gap between "
        r"breakpoints is linear in $\log i$ up to a turning point, with slope $-1.905$.",
        "Read with the largest gap first, as the slope's sign demands.",
    ),
    "liang-fig-3.2": Wording(
        r"For $(1,n,1)$ with standard normal parameters and $n$ from 1,000 to 20,000, the logarithm of the "
        r"sorted gaps first strays by 0.5 from the fitted line at about $i = 0.48 \, n$.",
        _UNSTATED,
    ),
    "liang-3.2-any-density": Wording(
        "For breakpoints from any density with a global maximum, the sorted gaps follow a power law over a "
        "significant share of their indices.",
        r"Read with the tolerance of Figure 3.2, for $i \le n/2$ as in Conjecture 3.2.1.",
    ),
    "liang-fig-3.3": Wording(
        r"For $(1,n,1)$ with large $n$ and small $\varepsilon$, the $\varepsilon$-effective regions hold "
        "about 40% of the measure.",
        _UNSTATED,
    ),
    "liang-fig-3.4": Wording(
        r"For $(1,n,1)$ with large $n$ and enough input points, about 40% of the regions are "
        r"$\varepsilon$-effective.",
        _UNSTATED,
    ),
    "liang-fig-3.5": Wording(
        r"For $(1,n,1)$ and $\varepsilon = 0.05$, at most 82 of 100 sample points lie in effective regions.",
        _UNSTATED,
    ),
    "liang-3.3-share": Wording(
        "If about 40% of the regions of $(1,n,1)$ are effective, the effective dimension is about 40% of "
        "the true one.",
        r"Read at the $\varepsilon$ that makes 40% of the regions effective.",
    ),
    "liang-fig-3.6": Wording(
        rf"{_HISTOGRAM} effective dimension at $\varepsilon = 0.1$ is much smaller.", _UNSTATED
    ),
    "liang-fig-3.7": Wording(
        rf"{_HISTOGRAM} effective dimension at $\varepsilon = 0.01$ is nearer to it than at 0.1.", _UNSTATED
    ),
    "liang-fig-3.8": Wording(
        _HISTOGRAM + r" effective dimension at $\varepsilon = 10^{-13}$ reaches it.", _UNSTATED
    ),
    "liang-fig-3.9": Wording(
        r"The batch dimension exceeds the $\varepsilon$-effective batch dimension most at 4,642 points, by "
        r"about 1.8, and by nearly the same amounts for each $\varepsilon$ from 0.01 to 0.26.",
        _UNSTATED,
    ),
    "liang-4.1-experiment": Wording(
        r"In experiments, the mean dimension of $(1,n,1)$ is 3.74 at $n = 2$, and near $n$ for large $n$.",
        _UNSTATED,
    ),
}
