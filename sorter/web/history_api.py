"""History and search."""

import asyncio
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import Field

from sorter.core.pictures import Floats
from sorter.drawing.annotate import with_flaws
from sorter.history import labelling, records
from sorter.history.indexing import subject_of
from sorter.history.search import Collection
from sorter.recognition.features import describe
from sorter.station.controls import Fields
from sorter.store.history import mending
from sorter.store.history.reading import Filter
from sorter.web import report_api
from sorter.web.answers import one_at_a_time, picture
from sorter.web.guard import PHOTO_PATH, refused
from sorter.web.report_api import Wanted

Id = Annotated[int, Field(ge=1, le=2**53)]
Ids = Annotated[list[Id], Query(default_factory=list)]
Top = Annotated[int, Query(ge=1, le=200)]
_UPLOAD_S = 60


def router(data: Path) -> APIRouter:
    api, collection, uploads = APIRouter(), Collection(data), asyncio.Semaphore(2)

    def found(
        like: Floats | int, wanted: Filter, top: int, good: Sequence[int], bad: Sequence[int]
    ) -> Response:
        matches = collection.search(like, wanted, top, good, bad)
        return JSONResponse({"items": [records.fields(r) | {"distance": d} for r, d in matches]})

    @api.get("/api/items")
    def items(wanted: Wanted, before: Id | None = None, top: Top = 48) -> Response:
        rows = records.page(data, wanted, before, top)
        return JSONResponse({"items": [records.fields(row) for row in rows]})

    @api.get("/items/{number}.png")
    def item_picture(number: Id) -> Response:
        return picture(with_flaws(records.picture(data, number), records.row(data, number).spots))

    @api.get(PHOTO_PATH)
    def like_item(
        like: Id, wanted: Wanted, relevant: Ids, irrelevant: Ids, top: Top = 24
    ) -> Response:
        return found(like, wanted, top, relevant, irrelevant)

    @api.post(PHOTO_PATH)
    async def like_photo(
        request: Request, wanted: Wanted, relevant: Ids, irrelevant: Ids, top: Top = 24
    ) -> Response:
        """The body is the photo."""

        def search(photo: bytes) -> Response:
            with one_at_a_time:
                features = describe(subject_of(io.BytesIO(photo)))
            return found(features, wanted, top, relevant, irrelevant)

        async with uploads:
            try:
                photo = await asyncio.wait_for(request.body(), _UPLOAD_S)
            except TimeoutError:
                return refused(408, "the photo took too long to arrive")
            return await run_in_threadpool(search, photo)

    @api.get("/api/unknown")
    def unknown() -> Fields:
        with one_at_a_time:
            return {"groups": [group._asdict() for group in labelling.propose(data, collection)]}

    @api.post("/api/confirm")
    def confirm(ids: Annotated[list[Id], Body()], label: Annotated[str, Body()]) -> Fields:
        with one_at_a_time:
            return labelling.confirm(data, ids, label).fields()

    @api.get("/api/history/choices")
    def choices() -> dict[str, list[str]]:
        return records.choices(data)

    @api.post("/api/history/mend")
    def mend() -> Fields:
        with one_at_a_time:
            mended = mending.mend(data)
        return mended._asdict() | {"damaged": mended.damaged and mended.damaged.name}

    api.include_router(report_api.router(data))
    return api
