"""Compiles gates to a sentential decision diagram with PySDD. A program: JSON in, and JSON out.

It has a process of its own, since PySDD's C code cannot be interrupted, and exits when memory runs out. It
imports nothing of Foreword's, so that it starts at once.
"""

import faulthandler
import json
import os
import sys
import threading
from collections import Counter
from typing import Any

from pysdd.sdd import SddManager, Vtree  # type: ignore[import-not-found]

_QUICK = 50_000  # the size up to which each order is tried first
_DEEP = 64  # variables. Each is a layer under a right-linear vtree, so beyond this a balanced one is tried.
# PySDD recurses once for each variable. Windows refuses a stack of 256 MiB or more.
_STACK = (255 if sys.platform == "win32" else 512) << 20


class _TooLarge(Exception):
    pass


def compiled(gates: list[list[Any]], named: list[int], size: int) -> list[object] | None:
    """`named` are the entries in the order that the constraint names them. None if nothing fits `size`."""
    attempts = [(named, "right", min(size, _QUICK)), (sorted(named), "right", min(size, _QUICK))]
    attempts += [(named, "right", size), (named, "search", size)]
    for at, (order, kind, most) in enumerate(attempts):
        if attempts[at] in attempts[:at] or not (root := _attempt(gates, order, kind, most)):
            continue
        if kind == "right" and len(order) > _DEEP and root.size() < _QUICK:
            root = _attempt(gates, order, "balanced", min(4 * root.size() + 1_000, size)) or root
        return _exported(root, order)
    return None


def _attempt(gates: list[list[Any]], order: list[int], kind: str, most: int) -> Any:
    manager = SddManager.from_vtree(Vtree(len(order), vtree_type="right" if kind == "right" else "balanced"))
    if kind == "search":
        manager.auto_gc_and_minimize_on()
    variables, nodes = {entry: at for at, entry in enumerate(order, 1)}, dict[int, Any]()
    readers = Counter([len(gates) - 1])
    for number, (name, *parts) in reversed(list(enumerate(gates))):
        readers.update(parts if readers[number] and name != "entry" else ())

    def checked(node: Any) -> Any:
        if manager.live_size() > most:
            raise _TooLarge
        if manager.dead_size() > max(2 * manager.live_size(), _QUICK):
            manager.garbage_collect()
        return node

    try:
        for number, (name, *parts) in enumerate(gates):
            if not readers[number]:
                continue
            if name == "entry":
                nodes[number] = manager.literal(variables[parts[0]])
                continue
            if name == "if":
                condition, then, otherwise = (nodes[part] for part in parts)
                node = checked((condition & then) | (~condition & otherwise))
            else:
                node = manager.true() if name == "and" else manager.false()
                for part in sorted((nodes[part] for part in parts), key=_height):
                    node = checked(node & part if name == "and" else node | part)
            nodes[number] = node
            for part in parts:
                readers[part] -= 1
                if not readers[part]:
                    del nodes[part]
    except _TooLarge:
        return None
    return nodes[len(gates) - 1]


def _height(node: Any) -> tuple[int, int]:
    """Parts are joined from the vtree's bottom up, so that each touches little of what is there."""
    if node.is_true() or node.is_false():
        return 0, 0
    return node.vtree().var_count(), -node.vtree().position()


def _exported(root: Any, order: list[int]) -> list[object]:
    """Children come first. A node is a constant, `{entry, positive}`, or a list of (prime, sub) numbers."""
    numbers, nodes, waiting = dict[int, int](), list[object](), [root]
    while waiting:
        node = waiting.pop()
        if node.id in numbers:
            continue
        if node.is_decision():
            pairs = [pair for pair in node.elements() if not pair[1].is_false()]
            if missing := [child for pair in pairs for child in pair if child.id not in numbers]:
                waiting += [node, *missing]
                continue
            nodes.append([[numbers[child.id] for child in pair] for pair in pairs])
        elif node.is_literal():
            nodes.append({"entry": order[abs(node.literal) - 1], "positive": node.literal > 0})
        else:
            nodes.append(bool(node.is_true()))
        numbers[node.id] = len(numbers)
    return nodes


def _answer(request: dict[str, Any]) -> None:
    # Should the parent be killed, this still ends. Its timer needs no GIL, which PySDD holds.
    faulthandler.dump_traceback_later(request.pop("seconds") + 5, exit=True)
    json.dump(compiled(**request), sys.stdout, separators=(",", ":"))
    sys.stdout.flush()
    os._exit(0)  # freeing a large diagram takes long


if __name__ == "__main__":
    threading.stack_size(_STACK)
    threading.Thread(target=_answer, args=[json.load(sys.stdin)]).start()
