"""How a file stores its text, so that an edit can put back every byte that it did not change."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

_BOMS = {  # UTF-32 first: its little-endian mark begins with that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_BINARY_SAMPLE = 8192
_DECLARATION = re.compile(rb"""(?m)^[ \t]*(?:#|<\?xml|<meta).*?(?:coding|charset)[:=] *["']?([\w.-]+)""")
_NON_LATIN_WORD = re.compile(rb"[\x80-\xff]{4}|(?:[\x81-\x9f][\x40-\xfc]){3}")
_NON_LATIN_CODECS = ["cp932", "euc_jp", "gb18030", "big5", "cp949", "cp1251", "koi8_r", "cp1253", "cp1255", "cp1256"]
_PRINTABLE_ASCII = bytes(range(32, 127)) + b"\t\r\n"


@dataclass(frozen=True)
class Encoding:
    codec: str = "utf-8"
    bom: bytes = b""
    newline: str = "\n"
    """What separates lines: `\\n`, with or without `\\r` before it, or `\\r` alone."""

    def decode(self, data: bytes) -> str:
        """The text, with bytes that the codec does not know kept as lone surrogates."""
        return data[len(self.bom) :].decode(self.codec, self._errors).replace(self.newline, "\n")

    def encode(self, text: str) -> bytes:
        return self.bom + text.replace("\n", self.newline).encode(self.codec, self._errors)

    @property
    def _errors(self) -> str:
        return "surrogatepass" if self.codec.startswith(("utf-16", "utf-32")) else "surrogateescape"


def detect(data: bytes) -> Encoding | None:
    """The encoding of a file that is, or begins with, `data`. `None` if it is binary."""
    bom = next((bom for bom in _BOMS if data.startswith(bom)), b"")
    codec = _BOMS.get(bom) or (_unmarked_utf16(data) if b"\0" in data[:_BINARY_SAMPLE] else _narrow_codec(data))
    if codec is None:
        return None
    only_returns = "\n".encode(codec) not in data and "\r".encode(codec) in data
    return Encoding(codec, bom, "\r" if only_returns else "\n")


def legible(text: str) -> str:
    """`text` with each undecoded byte as a replacement character, so that it can be sent and stored."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def _unmarked_utf16(data: bytes) -> str | None:
    sample = data[:_BINARY_SAMPLE]
    for codec, high_bytes in ("utf-16-le", sample[1::2]), ("utf-16-be", sample[::2]):
        mostly_latin = high_bytes.count(0) * 4 > len(sample)
        if mostly_latin and not re.search("[\0-\x08\x0e-\x1a]", sample.decode(codec, "replace")):
            return codec
    return None


def _narrow_codec(data: bytes) -> str:
    if data.isascii():
        return next(_declared(data), "utf-8")
    text, _ = codecs.utf_8_decode(data, "replace")  # which allows a last character that is cut off
    stray = text.count("\ufffd") - data.count("\ufffd".encode())
    if text.isascii():  # the only high byte is the last one
        return "cp1252"
    if not stray or stray * 2 <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"
    whole_lines = data[: data.rfind(b"\n") + 1] or data
    candidates = (codec for source in (_declared, _guessed) for codec in source(whole_lines))
    return next((codec for codec in candidates if _round_trips(whole_lines, codec)), "cp1252")


def _declared(data: bytes) -> Iterator[str]:
    """The codec that a `coding:` line, an XML declaration or the like names at the top."""
    if named := _DECLARATION.search(b"\n".join(data[:400].split(b"\n")[:2])):
        with suppress(LookupError, UnicodeError):
            codec = codecs.lookup(named[1].decode()).name
            keeps_ascii = _PRINTABLE_ASCII.decode().encode(codec) == _PRINTABLE_ASCII
            if keeps_ascii and codec != "ascii" and _round_trips(data[:_BINARY_SAMPLE], codec):
                yield codec


def _guessed(data: bytes) -> Iterator[str]:
    """A statistical guess, made only for other alphabets: on a few accented letters it is worse than Windows-1252."""
    if word := _NON_LATIN_WORD.search(data):
        from charset_normalizer import from_bytes

        lines = data[data.rfind(b"\n", 0, word.start()) + 1 :][:65536].splitlines()
        sample = b"\n".join(line for line in lines[:-1] or lines if not line.isascii())
        yield from (guess.encoding for guess in from_bytes(sample, cp_isolation=_NON_LATIN_CODECS))


def _round_trips(data: bytes, codec: str) -> bool:
    with suppress(UnicodeError):
        return data.decode(codec, "surrogateescape").encode(codec, "surrogateescape") == data
    return False
