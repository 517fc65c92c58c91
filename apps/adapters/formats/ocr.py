"""Recognises the text in a picture of a page, if the optional extra is installed."""

from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from typing import Any

from apps.adapters.formats import clock

EXTRA = "cortex-governance[ocr]"
MODELS = {
    "Det": "PP-OCRv6_det_small.onnx",
    "Cls": "ch_ppocr_mobile_v2.0_cls_mobile.onnx",
    "Rec": "PP-OCRv6_rec_small.onnx",
}


@cache
def is_installed() -> bool:
    return find_spec("rapidocr") is not None


def recognise(pixels: Any) -> str:
    clock.restart()  # the time limit is for each page
    found = _engine()(pixels)
    text, line_bottom = "", 0.0
    for box, words in zip(found.boxes if found.txts else (), found.txts or (), strict=True):
        top, bottom = box[:, 1].min(), box[:, 1].max()
        text += (" " if (top + bottom) / 2 < line_bottom else "\n") + words
        line_bottom = bottom
    return text.strip()


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    # Given the paths of the models in its own package, it never downloads any.
    paths = {f"{step}.model_path": str(files("rapidocr") / "models" / name) for step, name in MODELS.items()}
    return RapidOCR(params=paths | {"Global.log_level": "critical"})
