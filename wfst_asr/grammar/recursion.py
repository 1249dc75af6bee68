"""Recursive rules: finding them, and turning left or right recursion into loops."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter

from wfst_asr.grammar.rules import NULL, Choice, Expansion, Jump, Reference, Repeat, Series, leaves
from wfst_asr.grammar.tags import Op, Tag


def dependency_groups(uses: Mapping[str, Collection[str]]) -> list[list[str]]:
    """Rules grouped with those they are mutually recursive with, each group after all that it uses."""
    try:
        return [[name] for name in TopologicalSorter(uses).static_order()]
    except CycleError:
        from scipy.sparse import coo_array, csgraph

    number = {name: index for index, name in enumerate(uses)}
    pairs = [(number[name], number[used]) for name in uses for used in uses[name]]
    graph = coo_array(([1] * len(pairs), tuple(zip(*pairs, strict=True))), shape=(len(number), len(number)))
    count, group_of = csgraph.connected_components(graph, connection="strong")
    groups: list[list[str]] = [[] for _ in range(count)]
    order = TopologicalSorter[int]()
    for name, group in zip(uses, group_of.tolist(), strict=True):
        groups[group].append(name)
        order.add(group, *(other for used in uses[name] if (other := int(group_of[number[used]])) != group))
    return [groups[group] for group in order.static_order()]


def callees_first(start: str, bodies: Mapping[str, Expansion]) -> list[str]:
    """The rules of a group in the order that a depth-first walk from `start` leaves them."""
    order, seen, stack = [], {start}, [(start, leaves(bodies[start]))]
    while stack:
        unseen = (
            leaf.name
            for leaf in stack[-1][1]
            if isinstance(leaf, Reference) and leaf.name in bodies and leaf.name not in seen
        )
        if (name := next(unseen, None)) is None:
            order.append(stack.pop()[0])
        else:
            seen.add(name)
            stack.append((name, leaves(bodies[name])))
    return order


def as_loop(expansion: Expansion, group: Collection[str], right: bool, tags: tuple[Tag, ...] = ()) -> Expansion | None:
    """Replace each reference into `group` by a `Jump`, or return None unless all stand at the one edge.

    `tags` are those that stood between `expansion` and that edge.
    """

    def outwards(*items: Expansion) -> Series:
        return Series(items if right else items[::-1])

    if not _mentions(expansion, group):
        return outwards(expansion, Series(tags))
    match expansion:
        case Reference():
            return outwards(Tag(Op.DEFER if right else Op.HOIST, "", tags) if tags else NULL, Jump(expansion.name))
        case Repeat(most=0):
            return Series(tags)
        case Repeat(most=1):
            options = (expansion.body, NULL)[: 2 - expansion.least]
            return as_loop(Choice(options, [0.0] * len(options)), group, right, tags)
        case Choice():
            loops = [as_loop(option, group, right, tags) for option in expansion.options]
            found = [loop for loop in loops if loop is not None]
            return Choice(found, expansion.costs) if len(found) == len(loops) else None
        case Series():
            items = list(expansion.items if right else expansion.items[::-1])
            while (more := _tags_alone(items[-1])) is not None:
                items.pop()
                tags = more + tags if right else tags + more
            edge = items.pop()
            if (
                not any(_mentions(item, group) for item in items)
                and (loop := as_loop(edge, group, right, tags)) is not None
            ):
                return outwards(*items, loop)
    return None


def _mentions(expansion: Expansion, group: Collection[str]) -> bool:
    return any(isinstance(leaf, Reference) and leaf.name in group for leaf in leaves(expansion))


def _tags_alone(expansion: Expansion) -> tuple[Tag, ...] | None:
    """The tags of an expansion that can match nothing but silence."""
    if isinstance(expansion, Tag):
        return None if expansion.op == Op.PART else (expansion,)
    if not isinstance(expansion, Series):
        return None
    parts = [_tags_alone(item) for item in expansion.items]
    return None if None in parts else tuple(tag for part in parts if part for tag in part)
