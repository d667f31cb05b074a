"""The compiled steps of Wardrop's equilibrium, on bushes as in Dial's Algorithm B.

A bush is the flow of one class of driver to one destination, with an order of the nodes in which
each link that it uses leads to an earlier one. The fullest link out of each node makes a tree. Any
other link closes a cycle with that tree: two segments between the same nodes, as in TAPAS.

Flows are whole numbers of a tiny unit. So they are conserved exactly, and a link that has been
emptied keeps no rounding error that would pass for traffic.
"""

import math

import numpy as np

from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array, Indices
from stackelberg.traffic.delays import LEAST_RATIO
from stackelberg.traffic.demand import UNITS

BUSH, START, MIDDLE, END, USED = range(5)
"""A cycle's columns: its bush, where its segments lie among the members, and if both are in use."""
_ROUNDING = 1e-15
_NEGLIGIBLE = 0.3
"""A difference of cost is left alone below this share of what the wanted gap allows a trip."""
_OVERSHOOT = 0.7
"""A shift is halved if it leaves the other segment dearer by this share of the first difference."""
_RIDGE = 1e-10
"""Keeps the adjoint finite where cycles combine to one on which no time depends on the flow."""


@kernel(writes="orders flows cycles members")
def survey(
    starts: Indices,
    exits: Indices,
    tail: Indices,
    head: Indices,
    costs: Array,
    kinds: Indices,
    sizes: Indices,
    demand: Indices,
    empty: bool,
    orders: Indices,
    flows: Indices,
    cycles: Indices,
    members: Indices,
) -> tuple[float, int, int]:
    """Mend each bush's order, and list its cycles. ``empty`` bushes are loaded on shortest routes.

    Return the cost of everyone's shortest route, and the room that cycles and members need.
    """
    nodes = len(starts) - 1
    along, longest, shortest = np.empty(nodes), np.empty(nodes), np.empty(nodes)
    tree, place = np.empty(nodes, np.uint32), np.empty(nodes, np.uint32)
    closing, through = np.empty(len(tail), np.uint32), np.empty(nodes, np.int64)
    least, count, filled = 0.0, 0, 0
    for bush in range(len(kinds)):
        cost, flow, order, size = costs[kinds[bush]], flows[bush], orders[bush], sizes[bush]
        stale, found = True, 0
        for attempt in range(nodes):
            for node in range(nodes):
                along[node] = shortest[node] = math.inf
            root, found = order[0], 0
            along[root] = longest[root] = shortest[root] = place[root] = 0
            for rank in range(1, size):
                node = order[rank]
                best = near = math.inf
                far, most, used = 0.0, 0, 0
                cheapest = fullest = exits[0]
                for slot in range(starts[node], starts[node + 1]):
                    link = exits[slot]
                    ahead = head[link]
                    near = min(near, cost[link] + shortest[ahead])
                    if cost[link] + along[ahead] < best:
                        best, cheapest = cost[link] + along[ahead], link
                    if flow[link] > 0:
                        far, used = max(far, cost[link] + longest[ahead]), used + 1
                        if flow[link] > most:
                            most, fullest = flow[link], link
                if not used:
                    fullest, far = cheapest, cost[cheapest] + longest[head[cheapest]]
                elif used > 1 or cheapest != fullest:
                    for slot in range(starts[node], starts[node + 1]):
                        link = exits[slot]
                        if link != fullest and (flow[link] > 0 or link == cheapest):
                            closing[found], found = link, found + 1
                along[node] = cost[fullest] + along[head[fullest]]
                tree[node], place[node], longest[node], shortest[node] = fullest, rank, far, near
            stale = False
            for link in range(len(tail)):
                stale |= cost[link] + shortest[head[link]] < shortest[tail[link]] * (1 - _ROUNDING)
            if not stale or (attempt and not empty):
                break
            # A Shell sort by the longest route in use. Ties, as over free links, keep their order.
            stride = size
            while stride > 1:
                stride = max(stride // 5, 1)
                for rank in range(stride, size):
                    node, slot = order[rank], rank
                    while slot >= stride:
                        other = order[slot - stride]
                        if longest[other] < longest[node] or (
                            longest[other] == longest[node] and place[other] < place[node]
                        ):
                            break
                        order[slot], slot = other, slot - stride
                    order[slot] = node
        while stale:  # Bellman and Ford's method finds the routes that the order still rules out.
            stale = False
            for rank in range(1, size):
                node = order[rank]
                for slot in range(starts[node], starts[node + 1]):
                    near = cost[exits[slot]] + shortest[head[exits[slot]]]
                    if near < shortest[node]:
                        shortest[node], stale = near, True
        for node in range(nodes):
            through[node] = demand[bush, node]
            if through[node]:
                least += through[node] * shortest[node]
        for rank in range(size - 1 if empty else 0, 0, -1):
            link = tree[order[rank]]
            flow[link] = through[order[rank]]
            through[head[link]] += flow[link]
        for index in range(found):
            link = closing[index]
            one, other = head[link], head[tree[tail[link]]]
            first = second = 1
            while one != other:
                if place[one] > place[other]:
                    one, first = head[tree[one]], first + 1
                else:
                    other, second = head[tree[other]], second + 1
            end = filled + first + second
            if count < len(cycles) and end <= len(members):
                row = cycles[count]
                row[BUSH], row[START], row[MIDDLE], row[END] = bush, filled, filled + first, end
                row[USED], step = flow[link] > 0, link
                for slot in range(filled, end):
                    members[slot] = step = tree[tail[link]] if slot == filled + first else step
                    step = tree[head[step]]
            count, filled = count + 1, end
    return least, count, filled


@kernel(writes="flows totals times moves")
def shift(
    cycles: Indices,
    members: Indices,
    kinds: Indices,
    extras: Array,
    curves: Array,
    unit: float,
    enough: float,
    sweeps: int,
    flows: Indices,
    totals: Indices,
    times: Array,
    moves: Array,
) -> int:
    """Move flow to the cheaper segment of each cycle in turn, by Newton's steps.

    ``curves`` has a row for each link: the four fields of its ``Delays``, and its other traffic.
    Return the ``sweeps`` that passed before what the cycles could still save was ``enough``.
    ``moves[0]`` gains what leaves each first segment, and is forgotten where a cycle runs dry.
    """
    slopes, fixed = np.empty(len(times)), np.zeros(len(cycles))

    def refresh(link: int) -> None:
        free, scale, capacity = curves[link, 0], curves[link, 1], curves[link, 2]
        power, load = curves[link, 3], curves[link, 4] + unit * totals[link]
        ratio = max(load / capacity, LEAST_RATIO)
        each = scale / capacity * (ratio * ratio * ratio if power == 4 else ratio ** (power - 1))
        times[link], slopes[link] = free + load * each, unit * power * each

    for link in range(len(times)):
        refresh(link)
    for cycle in range(len(cycles)):
        row = cycles[cycle]
        for slot in range(row[START], row[END]):
            extra = extras[kinds[row[BUSH]], members[slot]]
            fixed[cycle] += extra if slot < row[MIDDLE] else -extra
    # However little flows on a dear segment, it hides the cheaper one from the nodes behind it.
    negligible = _NEGLIGIBLE * enough / unit / UNITS
    for sweep in range(sweeps):
        excess = 0.0
        for cycle in range(len(cycles)):
            row = cycles[cycle]
            start, middle, end, flow = row[START], row[MIDDLE], row[END], flows[row[BUSH]]
            first = second = slope = 0.0
            for slot in range(start, middle):
                first += times[members[slot]]
            for slot in range(middle, end):
                second += times[members[slot]]
            difference = first - second + fixed[cycle]
            if abs(difference) <= _ROUNDING * (first + second + abs(fixed[cycle])):
                continue
            sign, low, high = (1, start, middle) if difference > 0 else (-1, middle, end)
            room = flow[members[low]]
            for slot in range(low + 1, high if room else 0):
                room = min(room, flow[members[slot]])
            difference = abs(difference)
            excess += difference * room
            if difference <= negligible:
                continue
            for slot in range(start, end if room else 0):
                slope += slopes[members[slot]]
            moved = move = room if difference >= slope * room else int(difference / slope)
            while move:
                left = sign * fixed[cycle]
                for slot in range(start, end):
                    link, side = members[slot], sign if slot < middle else -sign
                    flow[link] -= side * move
                    totals[link] -= side * move
                    refresh(link)
                    left += side * times[link]
                move = -(moved // 2) if left < -_OVERSHOOT * difference else 0
                moved += move
            moves[0, cycle] += sign * moved
            for age in range(len(moves) if moved == room else 0):
                moves[age, cycle] = 0.0
        if excess * unit <= enough:
            return sweep
    return sweeps


@kernel(writes="moves flows totals")
def push(
    cycles: Indices, members: Indices, undo: bool, moves: Indices, flows: Indices, totals: Indices
) -> None:
    """Make the moves off each cycle's first segment, and cut them to the flow that is there."""
    for cycle in range(len(cycles)):
        row, move = cycles[cycle], -moves[cycle] if undo else moves[cycle]
        flow = flows[row[BUSH]]
        for slot in range(row[START], 0 if undo or not move else row[END]):
            room = flow[members[slot]]
            moves[cycle] = move = min(move, room) if slot < row[MIDDLE] else max(move, -room)
        for slot in range(row[START], row[END] if move else 0):
            flow[members[slot]] -= move if slot < row[MIDDLE] else -move
            totals[members[slot]] -= move if slot < row[MIDDLE] else -move


@kernel(writes="pulled")
def adjoint(
    cycles: Indices,
    members: Indices,
    kinds: Indices,
    slopes: Array,
    gradient: Array,
    tolerance: float,
    pulled: Array,
) -> int:
    """A gradient in the flows, as one in each class's costs: ``−C·(CᵀTC)⁻¹·Cᵀ·gradient``.

    C holds the cycles in use, and T the slopes of the times. Return the conjugate gradients' steps.
    """
    count = len(cycles)
    residual, diagonal, solved = np.zeros(count), np.zeros(count), np.zeros(count)
    direction, product, change = np.zeros(count), np.zeros(count), np.zeros(len(slopes))
    for cycle in range(count):
        row = cycles[cycle]
        for slot in range(row[START], row[END] if row[USED] else 0):
            link = members[slot]
            diagonal[cycle] += slopes[link]
            residual[cycle] += gradient[link] if slot < row[MIDDLE] else -gradient[link]
    first = before = 0.0
    for step in range(100 + 4 * count):
        norm = curvature = 0.0
        for cycle in range(count):
            norm += residual[cycle] ** 2 / diagonal[cycle] if diagonal[cycle] else 0.0
        first = first if step else norm
        if norm <= tolerance**2 * first:
            break
        for link in range(len(change)):
            change[link] = 0.0
        for cycle in range(count):
            if diagonal[cycle]:
                row, kept = cycles[cycle], norm / before if step else 0.0
                direction[cycle] = move = (
                    residual[cycle] / diagonal[cycle] + kept * direction[cycle]
                )
                for slot in range(row[START], row[END]):
                    change[members[slot]] += move if slot < row[MIDDLE] else -move
        for link in range(len(change)):
            change[link] *= slopes[link]
        for cycle in range(count):
            if diagonal[cycle]:
                row, total = cycles[cycle], _RIDGE * diagonal[cycle] * direction[cycle]
                for slot in range(row[START], row[END]):
                    total += change[members[slot]] if slot < row[MIDDLE] else -change[members[slot]]
                product[cycle] = total
                curvature += total * direction[cycle]
        for cycle in range(count):
            solved[cycle] += norm / curvature * direction[cycle]
            residual[cycle] -= norm / curvature * product[cycle]
        before = norm
    for cycle in range(count):
        row = cycles[cycle]
        for slot in range(row[START], row[END]):
            side = -1 if slot < row[MIDDLE] else 1
            pulled[kinds[row[BUSH]], members[slot]] += side * solved[cycle]
    return step
