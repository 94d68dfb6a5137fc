"""What the console's calls share."""

import io
import threading

from fastapi import Response
from PIL import Image

# Training and searching take turns, so that they leave the line its share of memory and CPU.
one_at_a_time = threading.Lock()


def picture(image: Image.Image, kind: str = "png") -> Response:
    file = io.BytesIO()
    image.save(file, kind, compress_level=1, quality=80)
    return Response(file.getvalue(), media_type=f"image/{kind}")
