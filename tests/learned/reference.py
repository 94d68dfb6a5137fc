"""Writes reference.npy with the publisher's own implementation. It needs torch and transformers."""

from pathlib import Path

import numpy as np

FILE = Path(__file__).with_suffix(".npy")
ROWS = [0, 1, 60, 105, 196]  # the whole picture, and four tiles


def picture():
    y, x = np.mgrid[:196, :196]
    rgb = np.dstack([40 + x // 2, 60 + y // 3, 120 + 30 * np.sin(x / 7 + y / 11)])
    rgb[np.hypot(x - 90, y - 105) < 55] = 200, 70, 40
    rgb[60:80, 100:170] = 240, 220, 90
    return rgb.astype(np.uint8)


if __name__ == "__main__":
    import torch
    from transformers import AutoModel

    levels = (picture() / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    model = AutoModel.from_pretrained("facebook/dinov2-small")
    rows = model(torch.tensor(levels.transpose(2, 0, 1)[None]).float()).last_hidden_state
    np.save(FILE, rows[0, ROWS].detach().numpy().astype(np.float16))
