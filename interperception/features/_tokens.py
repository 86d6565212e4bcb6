"""The one tokeniser behind all text cues."""

import re
import unicodedata
import warnings
from collections.abc import Callable
from functools import cache, lru_cache

import regex

_EVENTS = (
    r"laugh(?:s|ing|ter)?|chuckl(?:es?|ing)|giggl(?:es?|ing)|sigh(?:s|ing)?|cough(?:s|ing)?"
    r"|clears throat|(?:long |short )?pause|silence|noise|crosstalk|inaudible|unintelligible"
    r"|indistinct|unclear|sic|sp|lacht|lachen|seufzt|hustet|unverständlich|unv\.?|笑"
)
# Typed chat puts real words in round brackets, and CHAT and Jefferson transcripts put them in
# angle brackets, so only tags and known marks go from those.
_MARKS = regex.compile(
    rf"""
      \[ [^][\n]* \] | \{{ [^{{}}\n]* \}} | \(\( [^()\n]* \)\)
    | </? \p{{L}} [^<>\s]* (?: \s*/ | \s [\w:-]+ = [^<>\n]* )? >
    | [(（*<] (?-x:{_EVENTS}) (?: \? | \s \d+ (?: :\d+ )+ )? [)）*>]
    | \( (?: [.?]+ | \d*\.\d+ ) \)
    """,
    regex.VERBOSE | regex.IGNORECASE,
)
# Japanese corpora wrap fillers and fragments, as in "(F えー)". Those were spoken; the tag was not.
_TAGGED_SPEECH = regex.compile(r"\([A-Z?]\d? ([^()\n]*[\p{Han}\p{Hira}\p{Kana}][^()\n]*)\)")
_OPENS_MARK = re.compile(r"[\[{(（*<]")

_APOSTROPHES = regex.compile("[’‘ʼ´`＇]")
# Vowel signs and joiners belong to their word, which is what `\w` of the standard library misses.
_LETTERS = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}\u200c\u200d]*"
_WORD = regex.compile(rf"{_LETTERS}(?:(?:'|(?<=\d)[.,](?=\d)){_LETTERS})*")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hira}\p{Kana}\p{Thai}\p{Laoo}\p{Khmr}\p{Mymr}]")


def strip_marks(text: str) -> str:
    """Replace each transcription mark with a space.

    >>> strip_marks("Well[laughs]no (not today)")
    'Well no (not today)'
    """
    if not _OPENS_MARK.search(text):
        return text
    return _MARKS.sub(" ", _TAGGED_SPEECH.sub(r" \1 ", text))


def normalize(text: str) -> str:
    """Return ``text`` in lower case, with one form of each character and one apostrophe."""
    lower = unicodedata.normalize("NFKC", _APOSTROPHES.sub("'", text)).lower()
    return lower.replace("i\u0307", "i")  # The Turkish capital İ leaves its dot behind.


@lru_cache(maxsize=64)
def word_list(name: str, entries: tuple[str, ...]) -> frozenset[str]:
    """Return a user's words as the tokeniser spells them, and warn of those it never gives."""
    words = frozenset(normalize(entry).strip() for entry in entries) - {""}
    if unusable := sorted(word for word in words if _words(word) != [word]):
        warnings.warn(
            f"{len(unusable)} entries of {name} are not single words and never match, such as "
            f"{unusable[0]!r}. Spell out wildcards, and split phrases and hyphenated words.",
            stacklevel=2,
        )
    return words


def tokenize(text: str, language: str | None = None) -> list[list[str]]:
    """Return the lower-case words of each line, as lemmas if ``language`` is given.

    >>> tokenize("I don’t [laughs] know.\\n私は好きです")
    [['i', "don't", 'know'], ['私', 'は', '好き', 'です']]
    """
    lines = [_words(line) for line in normalize(strip_marks(text)).split("\n")]
    return lines if language is None else [lemmas(line, language) for line in lines]


def lemmas(words: list[str], language: str | None) -> list[str]:
    """Return the words' lemmas, or the words themselves where a language has no dictionary."""
    if language is None or language not in _lemma_languages():
        return words
    return list(map(_lemmatizer(language), words))


def split_unspaced(letters: str) -> list[str]:
    """Return the words in a run of letters: several, if its script has no spaces."""
    if letters.isascii() or not _UNSPACED.search(letters):
        return [letters]
    from icu4py.breakers import WordBreaker  # Maps 30 MB of dictionaries.

    return [word for word in WordBreaker(letters, "") if _WORD.match(word)]


def check_language(language: str | None) -> None:
    """Raise unless ``language`` is None or has lemmas or a stop list."""
    if language is None:
        return
    import stopwordsiso

    known = _lemma_languages() | stopwordsiso.langs()
    if language not in known:
        raise ValueError(
            f"language={language!r} is not known. Leave it None to count words as they are "
            f"written, in any language, or use one of {', '.join(sorted(known))}."
        )


def _words(line: str) -> list[str]:
    words = _WORD.findall(line)
    if line.isascii() or not _UNSPACED.search(line):
        return words
    return [part for word in words for part in split_unspaced(word)]


@cache
def _lemma_languages() -> frozenset[str]:
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return frozenset(SUPPORTED_LANGUAGES)


@cache
def _lemmatizer(language: str) -> Callable[[str], str]:
    import simplemma

    @lru_cache(maxsize=2**16)
    def lemma(word: str) -> str:
        # simplemma turns "don't", "dont" and "n'est" into the bare verb, which reverses the sense.
        if "'" in word or word == "dont":
            return word
        found = simplemma.lemmatize(word, language).lower()
        return found if _WORD.fullmatch(found) else word

    return lemma
