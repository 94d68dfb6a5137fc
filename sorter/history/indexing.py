"""Adding pictures from folders to the collection."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from sorter.core.errors import SorterError
from sorter.core.pictures import Cutout
from sorter.detection import stills
from sorter.history.recorder import stored_picture
from sorter.recognition.size import measure_size
from sorter.store import photos
from sorter.store.history import reading, schema, writing
from sorter.store.history.writing import Entry
from sorter.teaching.photo_items import Complain, Cutter, each_file

_BATCH = 100


def subject_of(source: Path | BinaryIO) -> Cutout:
    """The item in a picture with a plain backdrop; any other picture whole."""
    photo = photos.load_photo(source)
    has_item = photo.is_cut_out or stills.has_plain_backdrop(photo.rgb)
    return (Cutter().cut_photo(photo) if has_item else None) or stills.whole_picture(photo.rgb)


def index_folder(
    data: Path,
    folder: Path,
    use_labels: bool,
    complain: Complain,
    progress: Callable[[int, int], None],
) -> Counter[str]:
    """How many were added, already there, and unreadable. It may be stopped and resumed."""
    files = photos.list_photos(folder)
    files = [f for f in files if f.relative_to(folder).parts[0].lower() != photos.EMPTY_FOLDER]
    if not files:
        raise SorterError(f"{folder}: holds no pictures")
    root = folder.resolve()

    def name_of(file: Path) -> str:
        return photos.printable(str(root / file.relative_to(folder)))

    def label_of(file: Path) -> str | None:
        first, *below = file.relative_to(folder).parts
        return photos.clean_name(photos.printable(first)) if use_labels and below else None

    def stamp_of(file: Path) -> str:
        try:
            status = file.stat()
        except OSError:  # reading it will name the cause
            return ""
        return f"{status.st_size} {status.st_mtime_ns}"

    def entry_of(file: Path) -> Entry:
        stamp, cutout = stamp_of(file), subject_of(file)
        size = measure_size(cutout, None)
        row = schema.Row(
            time=time.time(), file=name_of(file), file_stamp=stamp, confirmed=label_of(file),
            length_px=size.length_px, width_px=size.width_px, area_px=size.area_px,
        )  # fmt: skip
        return Entry(row, stored_picture(cutout))

    with schema.opened(data) as db:
        known = reading.indexed_files(db)

        def is_new(file: Path) -> bool:
            stamp, is_labelled = known.get(name_of(file), (None, False))
            gains_label = use_labels and file.parent != folder and not is_labelled
            return stamp != stamp_of(file) or gains_label

        new = [file for file in files if is_new(file)]
        counts = Counter(added=0, skipped=len(files) - len(new), unreadable=0)
        batch: list[Entry] = []
        for done, (_, entry) in enumerate(each_file(entry_of, new), 1):
            if isinstance(entry, SorterError):
                counts["unreadable"] += 1
                complain(str(entry))
            else:
                counts["added"] += 1
                batch.append(entry)
            if len(batch) == _BATCH or done == len(new):
                writing.add(db, batch)
                batch = []
            progress(done, len(new))
    return counts
