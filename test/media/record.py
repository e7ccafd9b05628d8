"""Writes images and sounds, and what their reference decoders and processors make of them: record.py FOLDER [LARGE].

LARGE adds that many cases of random sizes for each processor, at its published geometry.
"""

import gzip
import hashlib
import json
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import soundfile
import torch
import transformers
from mlx_vlm.models.deepseek_v41 import config as deepseek_config
from mlx_vlm.models.deepseek_v41 import processing_deepseek_v41 as deepseek
from mlx_vlm.models.kimi_k3.processing_kimi_k3 import KimiK3ImageProcessor
from PIL import Image
from transformers.image_utils import load_image

OUT = Path(sys.argv[1])
LARGE = int(sys.argv[2]) if len(sys.argv) > 2 else 0
CLASSES = {
    "stretched-patches": transformers.Qwen2VLImageProcessor,
    "padded-patches": transformers.Glm5NextImageProcessor,
    "tiles": transformers.InklingImageProcessor,
}
random = np.random.default_rng(9)
cases = {"pixels": {}, "samples": {}, "rows": [], "ported": []}


def picture(width: int, height: int) -> Image.Image:
    """Gradients, hard edges that make a filter overshoot, and noise."""
    y, x = np.mgrid[:height, :width]
    planes = [255 * x // width, 255 * ((x // 5 + y // 3) % 2), random.integers(0, 256, x.shape), 255 * y // height]
    return Image.fromarray(np.stack(planes, axis=-1).astype("u1"))


def sound(length: int, rate: int) -> np.ndarray:
    """Stereo: a sweep, and noise that fades to silence."""
    part = np.arange(length) / length
    sweep = 0.6 * np.sin(np.pi * 0.4 * length * part**2) * (part < 0.5)
    noise = random.uniform(-0.9, 0.9, length) * 10 ** (-5 * part) * (part < 0.8)
    return np.stack([sweep + 0.1 * np.sin(2 * np.pi * 220 * length * part / rate) * (part < 0.3), noise], axis=1)


def record_pixels(name: str, image: Image.Image, **options: object) -> None:
    image.save(OUT / name, **options)
    record_file(name)


def record_file(name: str) -> None:
    read = load_image(str(OUT / name))
    if (image := Image.open(OUT / name)).mode == "I;16":  # Pillow clips these at 255 when it converts them.
        read = Image.fromarray((np.asarray(image) >> 8).astype("u1")).convert("RGB")
    cases["pixels"][name] = f"{read.width}x{read.height} {hashlib.sha256(read.tobytes()).hexdigest()[:16]}"


def record_formats(prefix: str, rgba: Image.Image) -> None:
    rgb = rgba.convert("RGB")
    for mode in ["RGB", "RGBA", "L", "LA", "1", "P"]:
        record_pixels(f"{prefix}{mode.lower()}.png", rgba.convert(mode))
    record_pixels(f"{prefix}p4.png", rgb.quantize(11), bits=4, transparency=3)
    record_pixels(f"{prefix}l16.png", Image.fromarray(random.integers(0, 65536, rgb.size[::-1], dtype="u2")))
    for subsampling in ["4:4:4", "4:2:2", "4:2:0"]:
        record_pixels(f"{prefix}{subsampling.replace(':', '')}.jpg", rgb, subsampling=subsampling)
    record_pixels(f"{prefix}progressive.jpg", rgb, progressive=True)
    record_pixels(f"{prefix}restarts.jpg", rgb, restart_marker_blocks=1)
    record_pixels(f"{prefix}l.jpg", rgb.convert("L"))
    record_pixels(f"{prefix}lossy.webp", rgb)
    record_pixels(f"{prefix}lossless.webp", rgb, lossless=True)
    record_pixels(f"{prefix}rgba.webp", rgba)


def record_deep_png(name: str, colour_type: int, channels: int) -> None:
    """Interlaced and of 16 bits, which Pillow reads but doesn't write."""
    pixels = random.integers(0, 65536, (9, 11, channels)).astype(">u2")
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    lines = b"".join(b"\0" + line.tobytes() for y, x, down, across in passes for line in pixels[y::down, x::across])
    chunks = [b"IHDR" + struct.pack(">2I5B", 11, 9, 16, colour_type, 0, 0, 1), b"IDAT" + zlib.compress(lines), b"IEND"]
    framed = [struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks]
    (OUT / name).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    record_file(name)


def record_turns() -> None:
    for suffix, orientations in {"png": range(2, 9), "jpg": [6], "webp": [8]}.items():
        for orientation in orientations:
            exif = Image.Exif()
            exif[0x10F], exif[0x112] = "A camera", orientation
            exif.endian = "<>"[orientation % 2]
            record_pixels(f"turned-{orientation}.{suffix}", picture(7, 4).convert("RGB"), exif=exif)


def store(name: str, values: np.ndarray) -> str:
    (OUT / f"{name}.f32.gz").write_bytes(gzip.compress(np.asarray(values, dtype="<f4").tobytes(), mtime=0))
    return f"{name}.f32.gz"


def record_encodings() -> None:
    stereo = sound(16000 if LARGE else 60, 8000)
    subtypes = ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ALAW", "ULAW", "MS_ADPCM"]
    for container, subtype in [*(("WAV", each) for each in subtypes), ("WAVEX", "PCM_24")]:
        name = f"{subtype}{container[3:]}.wav".lower()
        soundfile.write(OUT / name, stereo, 8000, subtype, format=container)
        mono = soundfile.read(OUT / name, dtype="float32")[0].mean(axis=1)
        cases["samples"][name] = store(name, mono)


def record_image_rows(kind: str, width: int, height: int, config: dict) -> None:
    file = f"{width}x{height}.png"
    if not (OUT / file).exists():
        picture(width, height).convert("RGB").save(OUT / file)
    processor = CLASSES[kind](**config)
    made = processor(images=[load_image(str(OUT / file))], return_tensors="np")
    grid = made["image_grid_thw"][0].tolist() if "image_grid_thw" in made else None
    values = store(f"rows-{len(cases['rows'])}", made["pixel_values"])
    saved = {"image_processor": json.loads(processor.to_json_string())}
    cases["rows"].append({"kind": kind, "file": file, "config": saved, "grid": grid, "values": values})


def record_mel_rows(length: int, extractor: dict, levels: dict) -> None:
    features = transformers.InklingFeatureExtractor(**extractor)
    rate, file = features.sampling_rate, f"{length}.wav"
    soundfile.write(OUT / file, sound(length, rate).mean(axis=1), rate, "PCM_16")
    processor = transformers.InklingProcessor.__new__(transformers.InklingProcessor)
    vars(processor).update({"dmel_min_value": -7.0, "dmel_max_value": 2.0} | levels)
    processor.bin_centers = torch.linspace(processor.dmel_min_value, processor.dmel_max_value, 16).float()
    logs = features(soundfile.read(OUT / file, dtype="float32")[0], sampling_rate=rate)["input_features"]
    made = processor._extract_dmel_bins(torch.as_tensor(logs))[0]
    config = {"feature_extractor": extractor, **levels}
    values = store(f"rows-{len(cases['rows'])}", made.numpy())
    cases["rows"].append(
        {"kind": "mel-levels", "file": file, "config": config, "grid": [len(made), 1, 1], "values": values}
    )


def record_rows() -> None:
    small = {"patch_size": 3, "merge_size": 2}
    for size in [(33, 15), (5, 7), (41, 50)]:
        record_image_rows("stretched-patches", *size, small | {"size": {"shortest_edge": 200, "longest_edge": 600}})
        record_image_rows("padded-patches", *size, small | {"min_image_tokens": 5, "max_image_tokens": 18})
    colours = {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.5, 0.6, 0.7], "rescale_factor": 0.005}
    other = {"patch_size": 2, "merge_size": 3, "temporal_patch_size": 1}
    record_image_rows(
        "stretched-patches", 33, 15, other | colours | {"size": {"shortest_edge": 1, "longest_edge": 999}}
    )
    tile = {"size": {"height": 5, "width": 5}}
    record_image_rows("tiles", 5, 7, tile | {"do_normalize": False})
    record_image_rows("tiles", 5, 7, tile | {"rescale_image_frac": 3, "rescale_image_max_upscaled_long_edge": 16})
    record_image_rows("tiles", 41, 50, tile | {"rescale_image_frac": 0.37})
    record_mel_rows(5000, {}, {})
    framing = {"sampling_rate": 11000, "audio_token_duration_s": 0.023, "window_size_multiplier": 3}
    record_mel_rows(1500, framing, {"dmel_min_value": -6.0, "dmel_max_value": 1.0})


def record_ported(file: str, processor: dict, config: dict, grid: list[int], tokens: int, rows: np.ndarray) -> None:
    values = store(f"ported-{len(cases['ported'])}", rows)
    cases["ported"].append(
        {"file": file, "processor": processor, "config": config, "grid": grid, "tokens": tokens, "values": values}
    )


def record_native(file: str, patch: int, most: int, stage: str) -> None:
    board = {"pattern": "chessboard", "chessboard_square_size": 3, "chessboard_gray_value": 180}
    config = {
        "patch_size": patch,
        "in_patch_limit": most,
        "transparent_bg_config": board,
        "transparent_bg_fill_stage": stage,
    }
    made = KimiK3ImageProcessor(**config)([Image.open(OUT / file)])
    _, lines, columns = grid = made["grid_thws"][0].tolist()
    # Its patches go line by line, and the engine's square by square.
    rows = np.array(made["pixel_values"]).reshape(lines // 2, 2, columns // 2, 2, -1).swapaxes(1, 2)
    record_ported(
        file, {"kind": "native-patches", "patch": patch}, {"media_proc_cfg": config}, grid, lines * columns // 4, rows
    )


def record_letterboxed(file: str, patch: int, least: int, most: int, widest: int | None = None) -> None:
    config = deepseek_config.ModelConfig(
        vision_patch_size=patch, vision_min_pixels=least, vision_max_image_tokens=most, vision_max_wh_ratio=widest
    )
    rows, lines, columns, *squares = deepseek.load_image(Image.open(OUT / file), config)
    processor = {
        "kind": "letterboxed-lines",
        "patch": patch,
        "leastPixels": least,
        "mostTokens": most,
        "widest": widest or 0,
    }
    record_ported(file, processor, {}, [1, lines, columns], deepseek.num_image_tokens(*squares), np.array(rows))


def record_ported_rows() -> None:
    for file in ["rgba.png", "la.png", "p4.png"]:
        record_native(file, 3, 12, "after_resize")
    record_native("rgba.png", 3, 12, "before_resize")
    record_native("5x7.png", 3, 12, "after_resize")
    record_letterboxed("5x7.png", 2, 100, 20)
    record_letterboxed("rgba.png", 2, 0, 8)
    record_letterboxed("33x15.png", 2, 0, 12, widest=2)


def record_large(index: int) -> None:
    width, height = np.exp(random.uniform(np.log(12), np.log(2000), 2)).astype(int).tolist()
    record_formats(f"{index}-", picture(width, height))
    bounds = {"shortest_edge": 65536, "longest_edge": 451584}
    record_image_rows("stretched-patches", width, height, {"patch_size": 16, "size": bounds})
    record_image_rows("padded-patches", width, height, {"max_image_tokens": [8000, 300][index % 2]})
    record_image_rows("tiles", width, height, {"rescale_image_frac": [None, 2, 0.6][index % 3]})
    for file in [f"{index}-rgba.png", f"{index}-420.jpg"]:
        record_native(file, 14, [65536, 700][index % 2], "after_resize")
        record_letterboxed(file, 14, 295936, [1024, 200][index % 2])
    record_mel_rows(int(random.integers(100, 400_000)), {}, {})


OUT.mkdir(parents=True, exist_ok=True)
record_formats("", picture(19, 17))
record_deep_png("rgb16.png", 2, 3)
record_deep_png("la16.png", 4, 2)
record_deep_png("rgba16.png", 6, 4)
record_turns()
record_encodings()
record_rows()
record_ported_rows()
for each in range(LARGE):
    record_large(each)
tiny = picture(8, 8).convert("RGB")
tiny.convert("CMYK").save(OUT / "cmyk.jpg")
tiny.save(OUT / "animated.webp", save_all=True, append_images=[tiny.rotate(90)])
(OUT / "cases.json").write_text(json.dumps(cases, indent=2) + "\n", encoding="utf-8")
