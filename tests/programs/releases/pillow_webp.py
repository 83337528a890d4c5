"""Half of the uploaded WebP images are cut short. Pillow leaks its copy of each file that it fails
to open."""

import io
import random
import time

from PIL import Image

random.seed(0)
buffer = io.BytesIO()
Image.frombytes("RGB", (320, 320), random.randbytes(320 * 320 * 3)).save(
    buffer, "WEBP", lossless=True
)
whole = buffer.getvalue()


def download(number):
    return io.BytesIO(whole[:-1000] if number % 2 else whole)


good = bad = 0
for number in range(800):
    upload = download(number)
    try:
        with Image.open(upload) as image:
            good += image.width >= 224
    except (OSError, RuntimeError):
        bad += 1
    time.sleep(0.007)
print(good, bad)
