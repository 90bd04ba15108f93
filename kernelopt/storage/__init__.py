"""The file format: a NumPy .npz archive of plain arrays, one of which is a JSON header. Nothing is pickled."""

import json
import os
import secrets
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .codec import Decoder, Encoder

FORMAT = "kernelopt"
VERSION = 1


def write(path: str | os.PathLike[str], content: dict[str, Any]) -> None:
    """Replace `path` in one step, so that a failure leaves what was there."""
    encoder, target = Encoder(), Path(path).expanduser().resolve()
    header = json.dumps({"format": FORMAT, "version": VERSION, "content": encoder.encode(content)})
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: there is no folder {target.parent}. Create it first.")
    mode = target.stat().st_mode & 0o777 if target.exists() else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            np.savez(file, header=np.frombuffer(header.encode(), np.uint8), allow_pickle=False, **encoder.finished())
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(mode)  # which the umask has narrowed
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str], kernel: Any, loss: Any) -> dict[str, Any]:
    with Path(path).expanduser().open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                if header["format"] != FORMAT:
                    raise KeyError(FORMAT)
                if header["version"] > VERSION:
                    raise InputError(
                        f"{path} has format version {header['version']}, and this kernelopt reads up to {VERSION}. "
                        "Upgrade kernelopt."
                    )
                return Decoder(archive, kernel, loss).decode(header["content"])
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, TypeError, ValueError) as error:
            raise InputError(
                f"{path} is truncated, damaged or not a kernelopt file ({type(error).__name__}: {error}). "
                "Give a complete file written by save()."
            ) from error
