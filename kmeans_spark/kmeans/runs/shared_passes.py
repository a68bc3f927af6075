"""Letting several runs share each pass, so that the code of a run need not know of the others."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, TypeVar

from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.dataset import BlockFunction, Dataset

Result = TypeVar("Result")

_MAX_JOBS = 512  # at a time, as each has a thread


def share_passes(
    data: Dataset, jobs: Sequence[Callable[[Dataset], Result]], between_passes: Callable[[], None] = lambda: None
) -> list[Result]:
    """The result of each job. Once every job is waiting for a `map_reduce`, one pass over `data` serves them all.

    `data` and `between_passes` are only called from this thread, and while no job is running.
    """
    if len(jobs) == 1:
        only = jobs[0](_Unshared(data, between_passes))
        between_passes()
        return [only]
    client, waiting, unfinished = _Client(), list[_Call](), len(jobs)
    submitted = threading.Event()  # if a job could end before then, the pool might start too few threads
    with ThreadPoolExecutor(min(len(jobs), _MAX_JOBS), initializer=submitted.wait) as pool:
        try:
            results = [pool.submit(job, client) for job in jobs]
            submitted.set()
            for result in results:
                result.add_done_callback(client.events.put)
            while unfinished:
                if isinstance(event := client.events.get(), _Call):
                    waiting.append(event)
                else:
                    event.result()  # a job's error ends them all
                    unfinished -= 1
                del event
                if len(waiting) == min(unfinished, _MAX_JOBS):
                    between_passes()
                    _serve(data, waiting)
                    waiting = []
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            client.stopped.set_result(None)
            submitted.set()
    return [result.result() for result in results]


@dataclass(frozen=True)
class _Unshared:
    """The dataset that a job on its own sees. It needs no thread."""

    data: Dataset
    between_passes: Callable[[], None]

    def map_reduce(self, function: BlockFunction, shared: Any = None) -> dict[Any, Any]:
        self.between_passes()
        return self.data.map_reduce(function, shared)


@dataclass(frozen=True)
class _Call:
    function: BlockFunction
    shared: Any
    reply: Future[dict[Any, Any]] = field(default_factory=Future)


class _Client:
    """The dataset that the jobs see."""

    def __init__(self) -> None:
        self.events: SimpleQueue[_Call | Future[Any]] = SimpleQueue()  # calls, and the results of finished jobs
        self.stopped: Future[Any] = Future()

    def map_reduce(self, function: BlockFunction, shared: Any = None) -> dict[Any, Any]:
        self.events.put(call := _Call(function, shared))
        wait([call.reply, self.stopped], return_when=FIRST_COMPLETED)
        call.reply.cancel()  # has no effect once it is answered
        return call.reply.result()


def _serve(data: Dataset, calls: Sequence[_Call]) -> None:
    if not calls:
        return
    replies: list[dict[Any, Any]] = [{} for _ in calls]
    for (number, key), value in data.map_reduce(_call_each, [(call.function, call.shared) for call in calls]).items():
        replies[number][key] = value
    for call, reply in zip(calls, replies, strict=True):
        call.reply.set_result(reply)


def _call_each(block: Block, calls: Sequence[tuple[BlockFunction, Any]]) -> Iterator[tuple[Hashable, Any]]:
    for number, (function, shared) in enumerate(calls):
        for key, value in function(block, shared):
            yield (number, key), value
