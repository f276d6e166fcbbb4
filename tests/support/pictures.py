"""Pictures that the tests draw."""

import base64
import io

import pytest


def picture(colour="red", shape="circle"):
    image, draw = (pytest.importorskip(f"PIL.{name}") for name in ("Image", "ImageDraw"))
    drawn = image.new("RGB", (256, 256), "white")
    pen = draw.Draw(drawn)
    (pen.ellipse if shape == "circle" else pen.rectangle)((48, 48, 208, 208), fill=colour)
    drawn.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def data_url(data):
    return f"data:image/png;base64,{base64.b64encode(data).decode()}"


def showing(source, text="What is this?"):
    return [{"type": "image_url", "image_url": {"url": source}}, {"type": "text", "text": text}]
