"""Puts every block of each repeat back into the tree, for a reader who can open them."""

from dataclasses import replace

from opscope.analysis.hierarchy.tree import Group, Item, walk

_MOST_BLOCKS = 48
_BLOCKS_IN_A_RUN = 32


def unfold_repeats(root: Group, opened: set[Group]) -> dict[Group, Group]:
    """Make each repeat a group of its blocks. An open first block stays in front of it.

    Returns:
        The first block of each later one's repeat.
    """
    firsts: dict[Group, Group] = {}
    groups = [item for item in walk([root], copies=True) if isinstance(item, Group)]
    for group in reversed(groups):
        children: list[Item] = []
        for child in group.children:
            if not isinstance(child, Group):
                children.append(child)
                continue
            firsts |= dict.fromkeys(child.copies, child)
            blocks, child.copies = [child, *child.copies], []
            for number, block in enumerate(blocks, 1):
                block.name = f"{number:,}" if block.kind == "block" else block.name
            variations, child.variations = child.variations, None
            if variations:
                whole = replace(child, copies=blocks[1:], variations=variations)
                children.append(repeat := Group("repeat", group.scope, [*blocks], folded=whole))
                opened |= {repeat} if child in opened else set()
                continue
            if child in opened:
                children.append(blocks.pop(0))
            if blocks:
                children.append(_repeat(blocks, group.scope))
        group.children = children
    return firsts


def _repeat(blocks: list[Group], scope: int) -> Group:
    """Group the blocks, in nested runs if they are so many that opening would flood the page."""
    runs = [([block], block) for block in blocks]
    while len(runs) > 1:
        size = _BLOCKS_IN_A_RUN if len(runs) > _MOST_BLOCKS else len(runs)
        runs = [_joined(runs[at : at + size], scope) for at in range(0, len(runs), size)]
    return runs[0][1]


def _joined(runs: list[tuple[list[Group], Group]], scope: int) -> tuple[list[Group], Group]:
    if len(runs) == 1:
        return runs[0]
    blocks = [block for its_blocks, _ in runs for block in its_blocks]
    folded = replace(blocks[0], copies=blocks[1:])
    return blocks, Group("repeat", scope, [group for _, group in runs], folded=folded)
