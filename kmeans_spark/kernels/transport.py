"""The cheapest way to send rows to clusters whose total weights have limits: successive shortest paths.

The graph has a node for each cluster, and one more, the sink, that takes each cluster's quota. An edge from a to b
stands for the rows in a that list b, kept in a heap by what the move would cost. With the prices added, no edge
costs less than 0. Each round raises prices until the cheapest paths from overfull to underfull nodes cost
nothing, and moves rows along them. A library would start afresh at each iteration, where this starts from the last
prices, and has few rows to move.
"""

import heapq
from typing import NamedTuple

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints, Labels, Mask, index
from kmeans_spark.kernels.compiler import inlined, kernel

_NONE = -1
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Network(NamedTuple):
    """A problem and its solution so far. An *entry* is a row's slot for one cluster: row · m + slot."""

    width: int  # m
    clusters: Labels  # of each entry
    costs: Floats  # of each entry: a squared distance, or infinity for one that is not to be used
    flows: Floats  # of each entry: the part of the row's weight that is in that cluster
    prices: Floats  # (k + 1,), with the sink's last
    excess: Floats  # (k + 1,): the weight that each node has yet to pass on
    quotas: Floats  # (k,): the weight that each cluster passes to the sink
    breaks: Floats  # (k, 4): a quota's three ranges lie between these: below, within and above its limits
    tolls: Floats  # (k, 3): what a unit of quota costs in each range


class _Graph(NamedTuple):
    """Edges in a hash table and in a list for each cluster, each with a pairing heap of moves."""

    counts: Ints  # of edges, and of moves
    table: Labels
    first_edges: Labels  # (k,)
    edges: Labels  # (edges, 4): from, to, the next edge from the same cluster, the cheapest move
    edge_costs: Floats
    moves: Labels  # (moves, 4): from entry, to entry, child, sibling
    move_costs: Floats


_FROM, _TO, _NEXT, _TOP = range(4)
_CHILD, _SIBLING = 2, 3


@inlined
def _meld(graph: _Graph, one: int, other: int) -> int:
    if one == _NONE or other == _NONE:
        return max(one, other)
    if graph.move_costs[other] < graph.move_costs[one]:
        one, other = other, one
    graph.moves[other, _SIBLING], graph.moves[one, _CHILD] = graph.moves[one, _CHILD], other
    return one


@inlined
def _without_top(graph: _Graph, top: int) -> int:
    moves, first, paired = graph.moves, index(graph.moves[top, _CHILD]), index(_NONE)
    while first != _NONE:
        second = index(moves[first, _SIBLING])
        rest = index(moves[second, _SIBLING] if second != _NONE else _NONE)
        pair = _meld(graph, first, second)
        moves[pair, _SIBLING], paired, first = paired, pair, rest
    top = index(_NONE)
    while paired != _NONE:
        rest = index(moves[paired, _SIBLING])
        top, paired = _meld(graph, top, paired), rest
    return top


@inlined
def _edge(graph: _Graph, source: int, target: int) -> int:
    """Found, or else made."""
    table, edges, mask = graph.table, graph.edges, len(graph.table) - 1
    at = (index(np.uint64(source + 1) * _MIXER >> np.uint64(32)) + target) & mask
    while table[at] != _NONE and (edges[table[at], _FROM] != source or edges[table[at], _TO] != target):
        at = (at + 1) & mask
    if table[at] == _NONE:
        edge = table[at] = graph.counts[0]
        edges[edge, _FROM], edges[edge, _TO], edges[edge, _TOP] = source, target, _NONE
        edges[edge, _NEXT], graph.first_edges[source] = graph.first_edges[source], edge
        graph.counts[0] += 1
    return index(table[at])


@kernel
def _follow_entry(network: Network, graph: _Graph, entry: int) -> None:
    """An entry has gained its first weight, or lost its last: add its moves, or clear them from the heaps' tops."""
    first, moves = entry - entry % network.width, graph.moves
    for other in range(first, first + network.width):
        if other != entry and network.costs[other] < np.inf:
            edge = _edge(graph, index(network.clusters[entry]), index(network.clusters[other]))
            top = index(graph.edges[edge, _TOP])
            if network.flows[entry] > 0:
                move = graph.counts[1]
                moves[move, _FROM], moves[move, _TO], moves[move, _CHILD] = entry, other, _NONE
                graph.move_costs[move] = network.costs[other] - network.costs[entry]
                graph.counts[1] += 1
                top = _meld(graph, top, move)
            else:
                while top != _NONE and not network.flows[moves[top, _FROM]] > 0:
                    top = _without_top(graph, top)
            graph.edges[edge, _TOP], graph.edge_costs[edge] = top, graph.move_costs[top] if top != _NONE else np.inf


@kernel
def _new_graph(network: Network, entries: Ints) -> _Graph:
    k = len(network.quotas)
    room = (2 * len(entries) + 4 * k) * network.width
    edge_room, table_size = min(room, k * k), 2
    while table_size < 2 * edge_room:
        table_size *= 2
    graph = _Graph(
        np.zeros(2, np.int64),
        np.full(table_size, _NONE, np.int32),
        np.full(k, _NONE, np.int32),
        np.empty((edge_room, 4), np.int32),
        np.empty(edge_room),
        np.empty((room, 4), np.int32),
        np.empty(room),
    )
    for entry in entries:
        _follow_entry(network, graph, entry)
    return graph


@inlined
def _room(network: Network, graph: _Graph, parent: int, node: int, via: int) -> float:
    """The weight that can go from one node to the next, by way of a move or of a quota's range."""
    sink = len(network.quotas)
    if node == sink:
        return float(network.breaks[parent, via + 1] - network.quotas[parent])
    if parent == sink:
        return float(network.quotas[node] - network.breaks[node, via])
    return float(network.flows[graph.moves[via, _FROM]])


@inlined
def _range_of(network: Network, cluster: int, quota: float) -> int:
    return index(quota > network.breaks[cluster, 1]) + index(quota > network.breaks[cluster, 2])


@kernel
def _raise_prices(network: Network, graph: _Graph, tolerance: float, parents: Ints, via: Ints, ends: Ints) -> int:
    """Dijkstra's search from every overfull node. It lists the underfull ones that it reaches, and counts them."""
    prices, excess, sink = network.prices, network.excess, len(network.quotas)
    distances, queue = np.full(sink + 1, np.inf), [(0.0, sink)]
    queue.pop()
    wanted = found = 0
    for node in range(sink + 1):
        parents[node] = _NONE
        wanted += excess[node] < -tolerance
        if excess[node] > tolerance:
            distances[node] = 0.0
            queue.append((0.0, node))

    def reach(parent: int, node: int, cost: float, way: int) -> None:
        distance = distances[parent] + max(cost + (prices[node] - prices[parent]), 0.0)
        if distance < distances[node]:
            distances[node], parents[node], via[node] = distance, parent, way
            heapq.heappush(queue, (distance, node))

    farthest = 0.0
    while len(queue) and found < wanted:
        distance, node = heapq.heappop(queue)
        if distance > distances[node]:
            continue
        if excess[node] < -tolerance:
            ends[found], found, farthest = node, found + 1, distance
        if node == sink:
            for cluster in range(sink):
                part = _range_of(network, cluster, network.quotas[cluster] - tolerance)
                reach(sink, cluster, -network.tolls[cluster, part], part)
            continue
        part = _range_of(network, node, network.quotas[node] + tolerance)
        reach(node, sink, network.tolls[node, part], part)
        edge = index(graph.first_edges[node])
        while edge != _NONE:
            reach(node, index(graph.edges[edge, _TO]), graph.edge_costs[edge], index(graph.edges[edge, _TOP]))
            edge = index(graph.edges[edge, _NEXT])
    for node in range(sink + 1):
        prices[node] += max(farthest - distances[node], 0.0)
    return found


@kernel
def _send(network: Network, graph: _Graph, tolerance: float, parents: Ints, via: Ints, end: int) -> None:
    """As much as will go along the path to `end`. An earlier path of the same round may have used it up."""
    flows, sink = network.flows, len(network.quotas)
    amount, node = -network.excess[end], end
    while parents[node] != _NONE:
        amount, node = min(amount, _room(network, graph, parents[node], node, via[node])), parents[node]
    amount = min(amount, network.excess[node])
    if amount <= 0:
        return
    network.excess[node] -= amount
    network.excess[end] += amount
    node = end
    while parents[node] != _NONE:
        if node == sink:
            network.quotas[parents[node]] += amount
        elif parents[node] == sink:
            network.quotas[node] -= amount
        else:
            source, target = index(graph.moves[via[node], _FROM]), index(graph.moves[via[node], _TO])
            is_new = flows[target] == 0
            flows[source], flows[target] = flows[source] - amount, flows[target] + amount
            if flows[source] <= tolerance:  # a crumb that rounding left
                flows[source] = 0.0
                _follow_entry(network, graph, source)
            if is_new:
                _follow_entry(network, graph, target)
        node = parents[node]


@kernel
def balance(network: Network, entries: Ints, tolerance: float) -> int:
    """Move weight until no node is overfull, or no path is left. `entries`: those that have flow, by cluster.

    Returns the number of edges that it met, as a measure of work; negated if the heaps ran out of room first.
    """
    graph, nodes = _new_graph(network, entries), len(network.prices)
    parents, via, ends = np.empty(nodes, np.int64), np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    work = 1
    while True:
        found = _raise_prices(network, graph, tolerance, parents, via, ends)
        work += index(graph.counts[0])
        if not found:
            return work
        for end in ends[:found]:
            if graph.counts[1] + nodes * network.width > len(graph.moves):
                return -work
            _send(network, graph, tolerance, parents, via, end)


@kernel
def separate(network: Network, own: Ints, share: float) -> Mask:
    """Lower prices slightly, until each row's `own` entry leads its others by `share` of their terms.

    Returns the clusters for which that fails, as where distinct rows tie between the same clusters.
    """
    prices, clusters, costs = network.prices, network.clusters, network.costs
    tight, leads, count = np.empty(len(costs), np.int64), np.empty(len(costs)), 0
    for other in range(len(costs)):
        entry = own[other // network.width]
        price, other_price = prices[clusters[entry]], prices[clusters[other]]
        lead = share * (costs[other] + abs(price) + abs(other_price))
        # No price falls further than the sum of the leads along a path.
        if other != entry and costs[other] + other_price - costs[entry] - price < lead * len(prices):
            tight[count], leads[count], count = other, lead, count + 1
    unsettled = np.zeros(len(prices) - 1, np.bool_)
    for _ in range(len(prices) + 1):
        unsettled[:] = False
        for at in range(count):
            other, entry = tight[at], own[tight[at] // network.width]
            highest = prices[clusters[other]] + (costs[other] - costs[entry]) - leads[at]
            if prices[clusters[entry]] > highest:
                prices[clusters[entry]], unsettled[clusters[entry]] = highest, True
        if not unsettled.any():
            break
    return unsettled


@kernel
def flow_sums(network: Network, rows: Floats, sums: Floats) -> float:
    """Add each row to its clusters' sums, (k, d), in proportion to its flows. Returns their cost."""
    cost = 0.0
    for entry in range(len(network.flows)):
        flow, row, cluster = network.flows[entry], entry // network.width, np.uint64(network.clusters[entry])
        if flow > 0:
            cost += flow * network.costs[entry]
            for column in range(rows.shape[1]):
                sums[cluster, column] += flow * rows[np.uint64(row), column]
    return cost
