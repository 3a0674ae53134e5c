"""The keyed masking functions, written again in Python, and a key to compare them under."""

import itertools
import re
import uuid
from pathlib import Path
from typing import Callable, Iterator

from harness.database import Session

KEY = bytes(range(16))
WORD_LISTS = Path(__file__).resolve().parents[2] / "src/masks/word_lists.c"
WORDS = {name: re.findall(r'"(\w+)"', body) for name, body
         in re.findall(r"(\w+)_array\[\] = \{(.*?)\}", WORD_LISTS.read_text(), re.S)}


def install(db: Session) -> None:
    """Creates the extension, with KEY."""
    db(f"""CREATE EXTENSION filterdecode;
           ALTER USER MAPPING FOR PUBLIC SERVER filterdecode_masks
               OPTIONS (SET key '{KEY.hex()}')""")


def siphash(key: bytes, message: bytes) -> bytes:
    """SipHash-2-4 with 128 bits of output."""
    k0, k1 = int.from_bytes(key[:8], "little"), int.from_bytes(key[8:], "little")
    v = [int.from_bytes(word, "big") ^ k for word, k in
         zip([b"somepseu", b"dorandom", b"lygenera", b"tedbytes"], [k0, k1 ^ 0xee, k0, k1])]

    def rotated(word: int, bits: int) -> int:
        return (word << bits | word >> 64 - bits) % 2**64

    def rounds(count: int) -> None:
        for a, b, bits, swap in [(0, 1, 13, 32), (2, 3, 16, 0), (0, 3, 21, 0),
                                 (2, 1, 17, 32)] * count:
            v[a] = (v[a] + v[b]) % 2**64
            v[b] = rotated(v[b], bits) ^ v[a]
            v[a] = rotated(v[a], swap)

    padded = message + bytes(7 - len(message) % 8) + bytes([len(message) % 256])
    for at in range(0, len(padded), 8):
        word = int.from_bytes(padded[at:at + 8], "little")
        v[3] ^= word
        rounds(2)
        v[0] ^= word
    result = b""
    for index, constant in (2, 0xee), (1, 0xdd):
        v[index] ^= constant
        rounds(4)
        result += (v[0] ^ v[1] ^ v[2] ^ v[3]).to_bytes(8, "little")
    return result


class Source:
    """The pseudorandom bytes of one function and input."""

    def __init__(self, function: str, value: str) -> None:
        self.value = value
        self.digest = siphash(siphash(KEY, function.encode()), value.encode())
        self.bytes = self._stream()

    def _stream(self) -> Iterator[int]:
        yield from self.digest
        for counter in itertools.count():
            yield from siphash(self.digest, counter.to_bytes(8, "little"))

    def draw(self, size: int) -> int:
        return int.from_bytes(bytes(itertools.islice(self.bytes, size)), "big")

    def pick(self, count: int) -> int:
        return self.draw(2) % count

    def word(self, name: str) -> str:
        return WORDS[name][self.pick(len(WORDS[name]))]


def _handle(source: Source, separator: str) -> str:
    bits = source.draw(8)
    token = "".join("abcdefghijklmnopqrstuvwxyz234567"[bits >> shift & 31]
                    for shift in range(60, -1, -5))
    return source.word("first_names").lower() + separator + token


def _city(source: Source) -> str:
    return source.word("place_stems") + source.word("place_endings")


def _phone(source: Source) -> str:
    area = 200 + source.pick(600)
    return f"+1{area + (area % 100 == 11)}55501{source.pick(100):02}"


def passes_luhn(number: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10))
               for place, digit in enumerate(reversed(number))) % 10 == 0


def _card(source: Source) -> str:
    start = "9999" + "".join(str(source.pick(10)) for _ in range(11))
    return next(filter(passes_luhn, (start + digit for digit in "0123456789")))


def _ip(source: Source) -> str:
    if ":" in source.value:
        return "2001:db8" + "".join(f":{1 + source.pick(65535):x}" for _ in range(6))
    return f"198.{18 + source.pick(2)}.{source.pick(256)}.{1 + source.pick(254)}"


def _text(source: Source) -> str:
    text = ""
    while len(text) < len(source.value):
        text += " ".join(source.word("filler_words") for _ in range(9)).capitalize() + ". "
    return re.sub(" $", ".", text[:len(source.value)])


def _scramble(source: Source) -> str:
    def replacement(match: "re.Match[str]") -> str:
        first, count = (("0", 10) if "0" <= match[0] <= "9" else
                        ("A", 26) if "A" <= match[0] <= "Z" else ("a", 26))
        return chr(ord(first) + source.pick(count))
    return re.sub(r"[0-9A-Za-z]|[^\0-\x7f]", replacement, source.value)


FUNCTIONS: dict[str, Callable[[Source], str]] = {
    "fake_card": _card,
    "fake_city": _city,
    "fake_company": lambda s: f"{_city(s)} {s.word('company_trades')} {s.word('company_forms')}",
    "fake_email": lambda s: _handle(s, ".") + "@example.com",
    "fake_first_name": lambda s: s.word("first_names"),
    "fake_ip": _ip,
    "fake_last_name": lambda s: s.word("last_names"),
    "fake_name": lambda s: f"{s.word('first_names')} {s.word('last_names')}",
    "fake_phone": _phone,
    "fake_street": lambda s: f"{1 + s.pick(999)} {_city(s)} {s.word('street_kinds')}",
    "fake_text": _text,
    "fake_username": lambda s: _handle(s, "_"),
    "fake_uuid": lambda s: str(uuid.UUID(bytes=s.digest, version=4)),
    "pseudonym": lambda s: s.digest.hex(),
    "scramble": _scramble,
}


def fake(function: str, value: str) -> str:
    """What a keyed function gives under KEY."""
    return FUNCTIONS[function](Source(function, value)) if value else ""


def days_shifted(days: int, seed: object) -> int:
    """By how many days shift_date() moves a value under KEY."""
    drawn = Source("shift_date", str(seed)).draw(8) % (2 * days) - days
    return drawn if drawn < 0 else drawn + 1
