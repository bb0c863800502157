"""Tells English content words from function words."""

_FUNCTION_WORDS = frozenset(
    """a an the this that these those some any each every another such i me my mine we us our ours you your
    yours he him his she her hers it its they them their theirs himself herself itself themselves who whom
    whose which what when where why how there here am is are was were be been being do does did done have has
    had having can could may might must shall should will would and or but if because as while than so then
    nor of at by for with about into onto through during to from in on upon also very just too not n't 's 'm
    'd 're 've 'll""".split()  # noqa: SIM905
)


def is_content(word: str) -> bool:
    return word.lower().replace("’", "'") not in _FUNCTION_WORDS and any(map(str.isalnum, word))
