"""Plain text as TeX: how to spell it without packages, and how wide it will be."""

import re
import unicodedata
from functools import reduce

lazy from pylatexenc.latexencode import get_builtin_uni2latex_dict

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
# What goes around a letter for each accent. Those of mathematics sit on anything, even on another accent.
_ABOVE = _pairs("\u0300grave \u0301acute \u0302hat \u0303tilde \u0304bar \u0306breve \u0307dot \u0308ddot \u030ccheck")
_AROUND = {mark: rf"\ensuremath{{\{name}{{\mbox{{%s}}}}}}" for mark, name in _ABOVE.items()}
_AROUND |= {"\u0323": r"\d{%s}", "\u0326": r"\textcommabelow{%s}", "\u0327": r"\c{%s}", "\u0331": r"\b{%s}"}
_AROUND |= {"\u031b": r"\mbox{%s\kern-.1em'}", "\u0309": r"\ensuremath{\stackrel{\mbox{\tiny?}}{\mbox{%s}}}"}
_NEEDS_T1 = re.compile(r"\\(k|TH|th|DH|dh|DJ|dj|NG|ng)\b")  # LaTeX has this encoding, but does not start in it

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
    text = re.sub(r"(?<!\{)-", "$-$", text).replace("inf", r"$\infty$").replace("<", "$<$").replace("$$", "")
    return re.sub(f"{PAD}+", lambda match: rf"\phantom{{{'0' * len(match[0])}}}", text)


def ems(text: str) -> float:
    """The width of the text once set, erring on the wide side."""
    return sum(_EMS.get(char) or _guess_ems(char) for char in text)


def number_ems(text: str) -> float:
    return ems(text) + 0.28 * text.count("-") + 0.85 * text.count("e")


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
    if spelt := _latin(char):
        return spelt
    base, *accents = list(unicodedata.normalize("NFD", char))
    if accents and set(accents) <= _AROUND.keys() and (spelt := _spell(base)).isascii():
        return reduce(lambda inner, accent: _AROUND[accent] % inner, accents, spelt)
    if (plain := unicodedata.normalize("NFKC", char)) != char:
        script = re.match("<(super|sub)>", unicodedata.decomposition(char[0]))
        return rf"\text{script[1]}script{{{escape(plain)}}}" if script else escape(plain)
    # Another script is left for the author's fonts. pdflatex would stop at a Latin letter that it does not know.
    is_other_script = not unicodedata.name(char[0], "").startswith(("LATIN", "MODIFIER", "COMBINING"))
    if is_other_script and unicodedata.category(char[0])[0] in "LM":
        return char
    return "".join(part if part.isascii() else f"[U+{ord(part):04X}]" for part in char)


def _latin(char: str) -> str | None:
    if len(char) > 1 or not unicodedata.name(char, "").startswith("LATIN"):
        return None
    spelt = get_builtin_uni2latex_dict().get(ord(char))
    if spelt is None or re.search(r"\\(?!(?:ss|ae|AE|oe|OE|DH|dh|DJ|dj|TH|th|NG|ng|AA|aa)\b)[A-Za-z]{2}", spelt):
        return None  # any longer command belongs to a package
    return rf"{{\fontencoding{{T1}}\selectfont{spelt}}}" if _NEEDS_T1.search(spelt) else f"{{{spelt}}}"
