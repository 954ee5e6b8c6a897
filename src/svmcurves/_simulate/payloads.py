"""Sending a task's rows to each Dask worker once, and not with every batch."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from distributed import WorkerPlugin, get_worker

from svmcurves._simulate.runners import Batch
from svmcurves._tasks.task import kind_of, with_payload


class _Payloads(WorkerPlugin):  # type: ignore[misc]
    """The scheduler keeps a plugin, and also gives it to workers that join later or replace a dead one."""

    def __init__(self, by_key: dict[str, Any]) -> None:
        self.by_key = by_key


@contextmanager
def sent_once(batches: Sequence[Batch], client: Any) -> Iterator[tuple[Sequence[Batch], str | None]]:
    """The batches without their payloads, and the name under which workers find those."""
    by_key = {batch.setting.key: kind_of(batch.setting.task).payload for batch in batches}
    if all(payload is None for payload in by_key.values()):
        yield batches, None
        return
    name = f"svmcurves-{uuid.uuid4().hex}"
    client.register_plugin(_Payloads(by_key), name=name)
    try:
        yield [_with(batch, None) for batch in batches], name
    finally:
        if client.status == "running":
            client.unregister_worker_plugin(name)


def restored(batches: list[Batch], name: str) -> list[Batch]:
    by_key = get_worker().plugins[name].by_key
    return [_with(batch, by_key[batch.setting.key]) for batch in batches]


def _with(batch: Batch, payload: Any) -> Batch:
    return replace(batch, setting=replace(batch.setting, task=with_payload(batch.setting.task, payload)))
