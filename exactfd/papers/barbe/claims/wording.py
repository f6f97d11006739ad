"""Each mathematical claim with all its hypotheses, and the reading that is judged."""

from exactfd.papers.claim import Wording

_G = r"$G_{F,v,w}(x) = \exp \int_x^w \frac{\mathrm{ID}_F(v) - \mathrm{ID}_F(t)}{t} \, dt$"
_MODEL = r"$F_u(x) = \int a(\langle x, w \rangle) \, u(w) \, dw$"
_SMOOTH = (
    "The report states no hypotheses. We read it for functions that are differentiable and not 0 at the "
    "point, as its proof needs; at a kink it fails."
)
_WEIGHTED = (
    r"The report does not define the weighted ID. Its equations imply $\langle x, \nabla f(x) \rangle$."
)
_CHAIN_RULE = r"$$\mathrm{ID}_{f \circ g}(x) = \mathrm{ID}_g(x) \, \mathrm{ID}_f(g(x)).$$"
_PERTURBED = (
    r"For a unit vector $y$, let $F(\varepsilon) = F_u(x + \varepsilon y)$ and "
    r"$A_w(\varepsilon) = a(\langle x + \varepsilon y, w \rangle)$."
)

WORDINGS = {
    "barbe-def-1": Wording(
        r"If $F$ is positive and differentiable on an open interval about $r$, then $$\lim_{\varepsilon "
        r"\to 0^+} \frac{\ln F((1 + \varepsilon) r) - \ln F(r)}{\ln (1 + \varepsilon)} = \frac{r "
        "F'(r)}{F(r)}.$$"
    ),
    "barbe-1": Wording(
        r"Let $\mathrm{ID}_F(v)$ exist, and $x/w$ and $F(x)/F(w)$ be positive. Let $F$ be non-zero and "
        rf"continuously differentiable between $x$ and $w$, except perhaps at $v$. If {_G} exists, then "
        r"$$\frac{F(x)}{F(w)} = \left(\frac{x}{w}\right)^{\mathrm{ID}_F(v)} G_{F,v,w}(x).$$",
        r"The exception at $v$ is read as allowing a kink there, but no jump. With a jump it fails.",
    ),
    "barbe-eq-6": Wording(
        r"Under the hypotheses of Theorem 1, with $v \ne 0$ and a constant $c > 1$, $G_{F,v,w}(x) \to 1$ as "
        r"$w \to v$ with $|x - v| \le c \, |w - v|$.",
        r"The printed $w \to 0$ and $G_{F,0,w}(r)$ are read as misprints, carried over from equation 7. To "
        "the letter it fails.",
    ),
    "barbe-eq-7": Wording(
        r"Under the hypotheses of Theorem 1, with a constant $c > 1$, $G_{F,0,w}(x) \to 1$ as $w \to 0^+$ "
        r"with $w/c \le x \le c w$.",
        "The printed $r$ is read as $x$. The report's limit from the left has an empty window, and is not "
        "judged.",
    ),
    "barbe-eq-8": Wording(
        r"Informally, if $a$, $b$ and $c$ are close to each other, then "
        r"$$\frac{F(a)}{F(b)} \approx \left(\frac{a}{b}\right)^{\mathrm{ID}_F(c)}.$$",
        r"Read as agreement to first order, at a fixed $c$ where $F$ is differentiable and not 0.",
    ),
    "barbe-2": Wording(
        rf"For $g$ and $f$ from $\mathbb{{R}}$ to $\mathbb{{R}}$, {_CHAIN_RULE}",
        _SMOOTH,
    ),
    "barbe-3": Wording(
        r"For $g : \mathbb{R}^n \to \mathbb{R}$ and $f : \mathbb{R} \to \mathbb{R}$, " + _CHAIN_RULE, _SMOOTH
    ),
    "barbe-4": Wording(
        r"For $g : \mathbb{R} \to \mathbb{R}^m$ and $f : \mathbb{R}^m \to \mathbb{R}$, with $f_j$ for $f$ "
        r"as a function of its input $j$ alone, $$\mathrm{ID}_{f \circ g}(x) = \sum_{j=1}^m "
        r"\mathrm{ID}_{g_j}(x) \, \mathrm{ID}_{f_j}(g_j(x)).$$",
        _SMOOTH,
    ),
    "barbe-5": Wording(
        r"For $g : \mathbb{R}^n \to \mathbb{R}^m$ and $f : \mathbb{R}^m \to \mathbb{R}$, with $f_j$ for "
        r"$f$ as a function of its input $j$ alone, $$\mathrm{ID}_{f \circ g}(x) = \sum_{j=1}^m "
        r"\mathrm{ID}_{f_j \circ g_j}(x).$$",
        _SMOOTH + r" The printed domain $\mathbb{R}$ is read as $\mathbb{R}^n$, as in the proof.",
    ),
    "barbe-6": Wording(r"For real $a$ and $b$, the weighted ID of $f(x) = a x + b$ is $a x$.", _WEIGHTED),
    "barbe-7": Wording(
        r"For $a$ in $\mathbb{R}^n$ and real $b$, the weighted ID of $f(x) = \langle a, x \rangle + b$ is "
        r"$\langle a, x \rangle$, and that in input $j$ alone is $a_j x_j$.",
        _WEIGHTED,
    ),
    "barbe-8": Wording(
        r"The sigmoid $\sigma(x) = \frac{e^x}{1 + e^x}$ has $\sigma(x) = 1 - \sigma(-x)$ and "
        r"$\sigma' = \sigma (1 - \sigma)$, and its weighted ID is $x \, \sigma(x) \, \sigma(-x)$."
    ),
    "barbe-9": Wording(r"The weighted ID of $\max(0, x)$ is $\max(0, x)$, at 0 too."),
    "barbe-eq-23": Wording(
        f"For an activation $a$ and any continuous and integrable $u$, the infinite network {_MODEL} is "
        "defined.",
        "The report gives this as a definition, and proves nothing of it. What is refuted is that these "
        "hypotheses make the integral exist for the ReLU. For a bounded activation, such as the sigmoid, "
        "they do.",
    ),
    "barbe-eq-23-corrected": Wording(
        rf"If $a$ grows at most linearly and $\int (1 + |w|) \, |u(w)| \, dw$ is finite, then {_MODEL} "
        "exists."
    ),
    "barbe-eq-29": Wording(
        r"Let $U_+$ and $U_-$ be the masses of the positive and negative parts of $u$, and $\mu_+$ and "
        r"$\mu_-$ those parts as probability densities. Then $$F_u(x) = U_+ \, "
        r"\mathbb{E}_{\mu_+}[a(\langle x, w \rangle)] - U_- \, \mathbb{E}_{\mu_-}[a(\langle x, w "
        r"\rangle)].$$",
        "Read for $u$ with both signs, where the integral converges absolutely. A part without mass is "
        "omitted.",
    ),
    "barbe-6.3": Wording(
        r"Intuitively, for a non-negative increasing activation, $F_u(x)$ tends to be high where $\mu_+$ "
        r"is dense, and low where $\mu_-$ is, so that $F_u$ is a classifier of the two densities.",
        "The report offers an intuition, not a theorem. The reading refuted is that $F_u$ is non-negative "
        r"at the mode of $\mu_+$, when the masses are equal and $\mu_-$ vanishes near it.",
    ),
    "barbe-6.3-corrected": Wording(
        r"For a non-negative increasing activation, $F_u(x) \ge 0$ if $U_+ \ge U_-$ and "
        r"$\langle x, w \rangle$ is at least as large throughout $\mu_+$ as anywhere in $\mu_-$."
    ),
    "barbe-eq-30": Wording(
        r"If a weighting $v$ of the functions $u$ is chosen so that the integral is well defined, "
        r"$G_v(x) = \int a(F_u(x)) \, v(u) \, du$ models a network with two hidden layers.",
        "This is a definition, which the report leaves open for future study. There is nothing to compute.",
    ),
    "barbe-eq-34": Wording(
        rf"{_PERTURBED} For a suitable $u$, "
        r"$$\mathrm{wID}_F(\varepsilon) = \int \mathrm{wID}_{A_w}(\varepsilon) \, u(w) \, dw.$$",
        "The report puts no condition on the activation. The reading refuted is that any activation will "
        "do: a step fails. For the ReLU, which the report has in view, it holds.",
    ),
    "barbe-eq-34-corrected": Wording(
        rf"{_PERTURBED} If $a$ is Lipschitz, $u$ has a finite first moment and $x + \varepsilon y \ne 0$, "
        "then "
        r"$$\mathrm{wID}_F(\varepsilon) = \int \mathrm{wID}_{A_w}(\varepsilon) \, u(w) \, dw.$$"
    ),
    "barbe-eq-35": Wording(
        r"For $F(\varepsilon) = F_u(x + \varepsilon y)$ and small $\varepsilon_1$ and $\varepsilon_2$, "
        r"$$\frac{F(\varepsilon_1)}{F(\varepsilon_2)} \approx "
        r"\left(\frac{\varepsilon_1}{\varepsilon_2}\right)^{\mathrm{ID}_F(0)}.$$",
        "Read as a limit, as the two tend to 0 in a fixed ratio.",
    ),
    "barbe-6.4": Wording(
        rf"An open question: can the model {_MODEL} represent, or approximate, any continuous function?",
        "The report asks this and does not claim it, so the verdict only means that the answer is no. It "
        "is for the model as printed, with one hidden layer and no biases, under the ReLU or the sigmoid.",
    ),
    "barbe-6.4-corrected": Wording(
        r"With biases, the functions $\int \max(0, w x + b) \, u(w, b) \, dw \, db$ approximate each "
        "continuous function uniformly on a compact interval."
    ),
}
