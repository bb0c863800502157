"""For each `format`, regexes that all match the strings that Foreword writes. They allow the usual forms."""

_LEAP_YEAR = r"(\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)"
_DAY = r"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_DATE = rf"(([1-9]\d\d\d|0[1-9]\d\d|00[1-9]\d|000[1-9])-{_DAY}|{_LEAP_YEAR}-02-29)"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d"
_TIME = rf"{_CLOCK}:[0-5]\d(\.\d{{1,9}})?(Z|[+-]{_CLOCK})"
_N = r"\d{1,6}"
_HOURS = f"T({_N}H({_N}M({_N}S)?)?|{_N}M({_N}S)?|{_N}S)"
_DURATION = f"P(({_N}Y({_N}M({_N}D)?)?|{_N}M({_N}D)?|{_N}D)({_HOURS})?|{_HOURS}|{_N}W)"

_HEX = "[0-9a-fA-F]"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_GROUP = _HEX + "{1,4}"


def _groups(least: int, most: int) -> str:
    return f"({_GROUP}(:{_GROUP}){{{max(least - 1, 0)},{most - 1}}}){'' if least else '?'}" if most else ""


_IPV6 = "|".join([_groups(8, 8), *(f"{_groups(n, n)}::{_groups(0, 7 - n)}" for n in range(8))])
_LABEL = "[a-zA-Z0-9]+(-[a-zA-Z0-9]+)*"
_HOST = rf"({_LABEL}\.)*[a-zA-Z]({_LABEL})?", r"[^.]{1,40}(\.[^.]{1,40}){0,5}"  # so at most 253 characters
_EMAIL = rf"[\w%+-]+(\.[\w%+-]+)*@({_LABEL}\.)+[a-zA-Z]{{2,}}"

_ESCAPED = f"%{_HEX}{_HEX}"
_SEGMENT = rf"([\w.~!$&'()*+,;=:@-]|{_ESCAPED})"
_QUERY = rf"(\?({_SEGMENT}|[/?])*)?(#({_SEGMENT}|[/?])*)?"
_PATH = f"(/{_SEGMENT}*)*"
_ROOTLESS = f"{_SEGMENT}+{_PATH}"
# Given any scheme, a model that meant to write a plain word would never come to the colon.
_URI = (
    rf"((https?|ftps?|wss?|ssh|git|s3)://{_LABEL}(\.{_LABEL})*(:\d{{1,4}})?{_PATH}"
    rf"|file:///{_ROOTLESS}|(mailto|urn|tel|data):{_ROOTLESS}){_QUERY}"
)
_REFERENCE = rf"{_URI}|([\w.~-]+{_PATH}|/({_ROOTLESS})?)?{_QUERY}"
_POINTER = "(/([^/~]|~[01])*)*"

FORMATS: dict[str, tuple[str, ...]] = {
    "date": (_DATE,),
    "time": (_TIME,),
    "date-time": (f"{_DATE}T{_TIME}",),
    "duration": (_DURATION,),
    "email": (_EMAIL,),
    "idn-email": (_EMAIL,),
    "hostname": _HOST,
    "idn-hostname": _HOST,
    "ipv4": (rf"{_OCTET}(\.{_OCTET}){{3}}",),
    "ipv6": (_IPV6,),
    "uri": (_URI,),
    "iri": (_URI,),
    "uri-reference": (_REFERENCE,),
    "iri-reference": (_REFERENCE,),
    "uri-template": (rf"([\w.~!$&()*+,;=:@/?#-]|{_ESCAPED}|\{{[+#./;?&]?[a-zA-Z]\w*(,[a-zA-Z]\w*)*\}})*",),
    "uuid": (f"{_HEX}{{8}}(-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",),
    "json-pointer": (_POINTER,),
    "relative-json-pointer": (f"[0-9](#|{_POINTER})",),
}
