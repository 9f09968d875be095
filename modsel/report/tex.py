"""Plain text as TeX: how to spell it without packages, and how wide it will be."""

import re
import unicodedata

from modsel.report.cells import PAD
from modsel.report.lines import display_width


def _pairs(listing: str) -> dict[str, str]:
    return {entry[0]: entry[1:] for entry in listing.split()}


_MATH = _pairs(
    r"""α\alpha β\beta γ\gamma δ\delta ε\varepsilon ϵ\epsilon ζ\zeta η\eta θ\theta ϑ\vartheta ι\iota κ\kappa λ\lambda
    μ\mu ν\nu ξ\xi οo π\pi ρ\rho σ\sigma ς\varsigma τ\tau υ\upsilon φ\varphi ϕ\phi χ\chi ψ\psi ω\omega
    Γ\Gamma Δ\Delta Θ\Theta Λ\Lambda Ξ\Xi Π\Pi Σ\Sigma Υ\Upsilon Φ\Phi Ψ\Psi Ω\Omega ∆\Delta ℓ\ell
    ~\sim ∼\sim ×\times ÷\div ·\cdot ⋅\cdot •\bullet ±\pm ∓\mp −- ≤\leq ≥\geq ≠\neq ≈\approx ≡\equiv ∝\propto ∞\infty
    →\rightarrow ←\leftarrow ↔\leftrightarrow ↑\uparrow ↓\downarrow ⇒\Rightarrow √\surd ∑\Sigma ∏\Pi ∂\partial ∇\nabla
    ∈\in ∩\cap ∪\cup ∧\wedge ∨\vee ¬\neg ⊗\otimes ⊥\perp °^\circ ′' ⁄/ «\ll »\gg ★\star ✓\surd"""
)
# The default font encoding has other glyphs in the places of < > | and ".
_TEXT = _pairs(
    r"""#\# $\$ %\% &\& _\_ {\{ }\} \\textbackslash{} ^\textasciicircum{} <\textless{} >\textgreater{} |\textbar{}
    "\texttt{\char34} `\textasciigrave{} –\textendash{} —\textemdash{} …\dots{} ‘{`} ’{'} “{``} ”{''} ‐{-}
    €\texteuro{} £\pounds{} ¥\textyen{} ¢\textcent{} §\S{} ¶\P{} †\dag{} ‡\ddag{} ‰\textperthousand{}
    ©\copyright{} ®\textregistered{} ™\texttrademark{} ¿\textquestiondown{} ¡\textexclamdown{}
    ΑA ΒB ΕE ΖZ ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΧX"""
)
_ACCENTS = {"\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0307": "dot", "\u0308": "ddot"}

# In ems of Computer Modern, rounded up. Other capitals and symbols count as 0.8, and other small letters as 0.56.
_WIDTHS = {" .,:;!'|[]ijl·": 0.34, "()frstI²": 0.4, "0123456789aceogz*/-^_$`" + PAD: 0.5, "LSEFP": 0.69, "m%Δ": 0.84}
_EMS = {
    char: width
    for chars, width in (_WIDTHS | {"MW": 1.03, "w": 0.73, "…—→←↔⇒∞≪≫«»©®™‰": 1.2}).items()
    for char in chars
}
BOLD = 1.16  # how much wider bold type is


def escape(text: str) -> str:
    """ASCII, apart from letters that only the author's own fonts can set."""
    spelt = "".join(map(_spell, re.findall(".[\u0300-\u036f]*", text)))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", spelt)  # doubled, these would join in a ligature


def number(text: str) -> str:
    """A numeric cell, with true minus signs and powers of ten."""
    text = re.sub(r"e([-+]\d+)", lambda match: rf"${{\times}}10^{{{int(match[1])}}}$", text)
    text = re.sub(r"(?<!\{)-", "$-$", text).replace("inf", r"$\infty$").replace("$$", "")
    return re.sub(f"{PAD}+", lambda match: rf"\phantom{{{'0' * len(match[0])}}}", text)


def ems(text: str) -> float:
    """The width of the text once set, erring on the wide side."""
    return sum(_EMS.get(char) or _guess_ems(char) for char in text)


def number_ems(text: str) -> float:
    return ems(text) + 0.28 * text.count("-") + 0.7 * text.count("e")


def _guess_ems(char: str) -> float:
    if not char.isascii() and (spelt := _spell(char)).startswith("[U+"):
        return ems(spelt)
    return display_width(char) * (0.56 if char.islower() and char.isascii() else 0.8)


def _spell(char: str) -> str:
    """One character, with any accents that follow it."""
    if char in _TEXT:
        return _TEXT[char]
    if char in _MATH:
        return rf"\ensuremath{{{_MATH[char]}}}"
    if char.isascii():
        return char
    base, *accents = list(unicodedata.normalize("NFD", char))
    # LaTeX knows é, but neither an accented Greek letter nor the x-bar that has no code point of its own.
    if accents and accents[0] in _ACCENTS and (base in _MATH or base in _TEXT or len(char) > 1):
        letter = _MATH.get(base) or rf"\mbox{{{_spell(base)}}}"
        return rf"\ensuremath{{\{_ACCENTS[accents[0]]}{{{letter}}}}}"
    if (plain := unicodedata.normalize("NFKC", char)) != char:
        script = re.match("<(super|sub)>", unicodedata.decomposition(char[0]))
        return rf"\text{script[1]}script{{{escape(plain)}}}" if script else escape(plain)
    return char if unicodedata.category(char[0])[0] in "LM" else f"[U+{ord(char[0]):04X}]"
