"""Finds secrets by their format: tokens, JWTs, private keys, passwords in URLs and card numbers.

Every pattern runs in linear time: it is bounded, or cannot start again inside what it has scanned.
"""

import re
import string
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple


class SecretFormat(Enum):
    TOKEN = auto()
    CARD = auto()
    PRIVATE_KEY = auto()
    PASSWORD = auto()


class SecretSpan(NamedTuple):
    start: int
    end: int
    format: SecretFormat


_TOKEN_PREFIXES = (
    r"sk[rd]_",  # this registry's tokens and download links
    r"gh[pousr]_|github_pat_|gl(?:pat|ptt|rt|dt)-",  # GitHub, GitLab
    r"sk-|hf_|gsk_|xai-",  # OpenAI and Anthropic, Hugging Face, Groq, xAI
    r"sk_(?:live|test)_|rk_(?:live|test)_|whsec_|shp(?:at|ca|pa|ss)_",  # Stripe, Standard Webhooks, Shopify
    r"xox[abeprs]-|xapp-",  # Slack
    r"AIza|GOCSPX-|ya29\.",  # Google
    r"npm_|pypi-|dckr_pat_|do[opr]_v1_|hv[bs]\.|AGE-SECRET-KEY-",
)
_TOKEN = re.compile(
    r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))(?:"
    # Short lower-case words after a prefix make a name, such as `npm_package_version`.
    rf"(?:{'|'.join(_TOKEN_PREFIXES)})(?=[\w-]{{0,40}}?(?:[A-Z0-9]|[a-z]{{16}}))"
    r"[\w-]{16,}+(?:[+/][\w+/]{0,80}=)?=*"
    r"|(?:AKIA|ASIA|LTAI)[A-Za-z0-9]{16,20}\b"  # AWS, Alibaba Cloud
    r"|SG\.[\w-]{20,24}\.[\w-]{40,}"  # SendGrid
    r"|eyJ[\w-]{8,2000}+(?:\.[\w-]*+){2}(?:(?:\.[\w-]++){2})?"  # a JWT, signed or encrypted
    r")",
    re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----.*?(?:-----END [A-Z0-9 ]{0,40}-----|\Z)", re.DOTALL
)
# A password may hold `@` or `/` unescaped. Digits that end like a port are not one.
_URL_PASSWORD = re.compile(
    r"""://[^\s/?#:"\\\[]{0,200}+:(?!\d*+[?#]|\d++[/,])([^\s/"\\]{1,200}|[^\s@"\\]{1,200}+)@"""
)
_LONGEST_URL_PASSWORD = 405
_PART_LENGTH = 16 * 1024
# A token in place of the user, or in the path of a Slack webhook.
_URL_TOKEN = re.compile(
    r"://(?:(?=[\w-]{20,200}+@)|hooks\.slack\.com/services/\w++/\w++/)([\w-]{20,200})", re.ASCII
)
_URL_SIGNATURE = re.compile(
    r"[?&](?:sig|[Ss]ignature|X-(?:Amz|Goog)-Signature|key)=([\w%+/=.~-]{20,})", re.ASCII
)
# A lookahead, so that a number which fails the check does not hide one that overlaps it.
_CARD = re.compile(
    r"(?<![A-Za-z0-9])(?<![0-9]\.)(?=("
    r"\d{14,19}|\d{4}([ -])(?:\d{4}\2\d{4}\2\d{4}|\d{6}\2\d{4,5})"
    r")(?![A-Za-z0-9])(\2\d{3}\b)?)",
    re.ASCII,
)
_ISSUED = re.compile(
    r"4\d{15}(?:\d{3})?"  # Visa
    r"|(?:5\d|2[2-7])\d{14}"  # Mastercard, Maestro, Mir
    r"|3[47]\d{13}|3[0689]\d{12}(?:\d\d)?|35\d{14,17}"  # American Express, Diners Club, JCB
    r"|6\d{15,18}"  # Discover, UnionPay
)


def find_secrets(text: str) -> list[SecretSpan]:
    """Find the secrets that their format gives away, in order. The spans may overlap."""
    spans = [SecretSpan(*match.span(), SecretFormat.TOKEN) for match in _TOKEN.finditer(text)]
    spans += [SecretSpan(*match.span(1), SecretFormat.TOKEN) for match in _URL_SIGNATURE.finditer(text)]
    spans += [SecretSpan(*match.span(1), SecretFormat.TOKEN) for match in _URL_TOKEN.finditer(text)]
    spans += [SecretSpan(*match.span(), SecretFormat.PRIVATE_KEY) for match in _PRIVATE_KEY.finditer(text)]
    spans += [SecretSpan(*match.span(1), SecretFormat.PASSWORD) for match in _URL_PASSWORD.finditer(text)]
    return sorted([*spans, *_cards(text)], key=lambda span: span.start)


def url_passwords(text: str) -> Iterator[str]:
    """A long text is searched a part at a time, since no other thread runs during one search."""
    for start in range(0, len(text), _PART_LENGTH):
        for match in _URL_PASSWORD.finditer(text, start, start + _PART_LENGTH + _LONGEST_URL_PASSWORD):
            if match.start() < start + _PART_LENGTH:
                yield match[1]


def _cards(text: str) -> Iterator[SecretSpan]:
    for match in _CARD.finditer(text):
        # Three more digits may be the end of a 19-digit number, or a security code.
        for end in (match.end(3), match.end(1)):
            if end > 0 and _is_card(text[match.start() : end].replace(" ", "").replace("-", "")):
                yield SecretSpan(match.start(), end, SecretFormat.CARD)
                break


def _is_card(digits: str) -> bool:
    """Whether a card network issues such numbers, and it passes the Luhn check."""
    if not _ISSUED.fullmatch(digits):
        return False
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0


def _byte_table(characters: str, replacement: str) -> bytes:
    """For `bytes.translate`. All other bytes become a space."""
    replacements = dict(zip(characters.encode(), replacement.encode(), strict=True))
    return bytes(replacements.get(byte, ord(" ")) for byte in range(256))


_WORD_CHARACTERS = string.ascii_letters + string.digits + "_-.%"
_ONLY_WORDS = _byte_table(_WORD_CHARACTERS, _WORD_CHARACTERS)
_CHARACTER_KINDS = _byte_table(string.digits + string.ascii_letters + ".", "0" * 10 + "a" * 52 + ".")
_CARD_LAYOUTS = (b" 00000000000000", b" 0000 0000 0000 0000 ", b" 0000 000000 0000")
_SHORTEST_TOKEN = 19
# Each alternative starts with a fixed character, which lets the search skip ahead.
_TOKEN_START = re.compile("|".join([*_TOKEN_PREFIXES, r"AKIA|ASIA|LTAI|SG\.|eyJ"]).encode())


def has_secret_format(encoded: bytes) -> bool:
    """Whether `find_secrets` would find any. A pattern runs only if a byte search shows that it could match."""
    text = encoded.decode()
    long_words = [word for word in encoded.translate(_ONLY_WORDS).split() if len(word) >= _SHORTEST_TOKEN]
    return bool(
        (long_words and _TOKEN_START.search(b" ".join(long_words)) and _TOKEN.search(text))
        or (long_words and "://" in text and _URL_TOKEN.search(text))
        or ("=" in text and _URL_SIGNATURE.search(text))
        or ("@" in text and _URL_PASSWORD.search(text))
        or "PRIVATE KEY" in text
        or (_has_card_layout(encoded) and any(_cards(text)))
    )


def _has_card_layout(encoded: bytes) -> bool:
    kinds = encoded.translate(_CHARACTER_KINDS)
    if kinds.count(b"0") < 14:
        return False
    # The digits of a fraction are not a card number.
    kinds = b" %b " % kinds.replace(b"0.0", b"0 a").replace(b".", b" ")
    return any(kinds.find(layout) >= 0 for layout in _CARD_LAYOUTS)
