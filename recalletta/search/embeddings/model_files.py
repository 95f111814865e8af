"""Finds an embedding model's files on disk, and downloads them from Hugging Face."""

import os
import re
from dataclasses import dataclass
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from recalletta import paths
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.text import one_line

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
SETUP_COMMAND = "recalletta embeddings setup"

# The first that is there is used: a quantised model is twice as fast and a quarter of the size.
_GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_LAYOUT = f"{TOKENIZER}, and onnx/model.onnx or model.onnx"
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_EXTRA = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_SAMPLES = 32
_SECONDS = 20.0


class EmbeddingsUnavailable(RecallettaError):
    """Search by meaning cannot be used: it is off or not set up, or its model does not work."""

    def __init__(self, cause: str, *, fix: str) -> None:
        """Build the message from the cause, adding that search by words still works."""
        super().__init__(f"{cause} Search by words works as before.", fix=fix)


@dataclass(frozen=True)
class ModelFiles:
    """Where a model's files are, and a fingerprint of their content."""

    folder: Path
    graph: Path
    fingerprint: str  # vectors made with another fingerprint are stale


def configured_model(config: Config) -> ModelFiles:
    """Return the files of the model in the settings. Nothing is downloaded.

    Raise `EmbeddingsUnavailable` if embeddings are disabled, or their packages or model are
    missing.
    """
    if config.embeddings_disabled:
        raise EmbeddingsUnavailable(
            "Embeddings are disabled.",
            fix="unset RECALLETTA_EMBEDDINGS_DISABLED, and set embeddings.disabled to false",
        )
    _require_extra()
    if not config.embeddings_model:
        raise EmbeddingsUnavailable("Embeddings are not set up.", fix=SETUP_COMMAND)
    return find_model(config.embeddings_model)


def find_model(model: str) -> ModelFiles:
    """Return the files of a model, given by name or folder, or raise `EmbeddingsUnavailable`."""
    folder = _model_folder(model)
    graph = next((folder / name for name in _GRAPHS if os.path.isfile(folder / name)), None)
    if not (graph and os.path.isfile(folder / TOKENIZER)):
        fix = (
            SETUP_COMMAND
            if _NAME.fullmatch(model)
            else f"{SETUP_COMMAND} FOLDER, where it has {_LAYOUT}"
        )
        raise EmbeddingsUnavailable(f"There is no model in {folder}.", fix=fix)
    try:
        return ModelFiles(folder, graph, _fingerprint(graph, folder / TOKENIZER, folder / POOLING))
    except OSError as error:
        raise EmbeddingsUnavailable(
            f"Cannot read the model: {error}.", fix="check its permissions"
        ) from None


def obtain_model(name_or_folder: str) -> str:
    """Download a model from Hugging Face and return its name, or return a folder's absolute path.

    The result is the value for `embeddings.model`, which is not saved here. Raise
    `EmbeddingsUnavailable` for missing packages, an invalid name or a failed download.
    """
    _require_extra()
    if os.path.isdir(folder := os.path.expanduser(name_or_folder)):
        return os.path.abspath(folder)
    name = DEFAULT_MODEL if name_or_folder == DEFAULT_MODEL.partition("/")[2] else name_or_folder
    if not _NAME.fullmatch(name):
        raise EmbeddingsUnavailable(
            f"{one_line(name_or_folder, 200)!r} is neither a folder nor a model's name.",
            fix=f"give a folder, or a Hugging Face name such as {DEFAULT_MODEL}",
        )
    _download(name)
    return name


def _model_folder(model: str) -> Path:
    """Return a model's folder: in the data folder for a Hugging Face name, or else the path given.

    A relative path starts at the config folder.
    """
    if _NAME.fullmatch(model):
        return Path(paths.data_dir(), "models", model)
    return Path(paths.config_dir(), os.path.expanduser(model))


def _require_extra() -> None:
    """Raise `EmbeddingsUnavailable` unless the packages of the `embeddings` extra are installed."""
    if missing := [name for name in _EXTRA if not find_spec(name)]:
        raise EmbeddingsUnavailable(
            f"Embeddings need the `embeddings` extra ({missing[0]} is not installed).",
            fix="install recalletta again from its source folder, as '.[embeddings]'",
        )


def _fingerprint(*files: Path) -> str:
    """Return a hash that identifies a model, from the sizes and samples of its files.

    Every search needs it, so the files are not read whole. Two models differ all through their
    weights.
    """
    digest = sha256()
    for path in filter(Path.exists, files):
        size = path.stat().st_size
        digest.update(str(size).encode())
        with path.open("rb") as file:
            for sample in range(_SAMPLES):
                file.seek(size * sample // _SAMPLES)
                digest.update(file.read(4096))
    return digest.hexdigest()[:16]


def _download(name: str) -> None:
    """Download a model from Hugging Face into the data folder, or raise `EmbeddingsUnavailable`."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read on import
    import huggingface_hub as hub

    other = f"check the name, or use {DEFAULT_MODEL}"
    try:
        # `list_repo_files` would retry for half a minute where there is no network.
        offered = {f.rfilename for f in hub.model_info(name, timeout=_SECONDS).siblings or ()}
        graph = next((file for file in _GRAPHS if file in offered), None)
        if not graph or TOKENIZER not in offered:
            raise EmbeddingsUnavailable(
                f"{name} is not an ONNX model: that needs {_LAYOUT}.", fix=other
            )
        # The graph comes last, so that a download which was cut short does not pass for a model.
        for file in (TOKENIZER, POOLING, f"{graph}_data", graph):
            if file in offered:
                hub.hf_hub_download(name, file, local_dir=_model_folder(name))
    except EmbeddingsUnavailable:
        raise
    except Exception as error:  # those of the hub's HTTP client share no class with its own
        if getattr(getattr(error, "response", None), "status_code", 0) in (401, 403, 404):
            raise EmbeddingsUnavailable(
                f"Hugging Face offers no model {name}.", fix=other
            ) from None
        raise EmbeddingsUnavailable(
            f"Cannot fetch {name} from Hugging Face: {one_line(str(error), 200).rstrip('.')}.",
            fix="check the network and free space, or give a folder that holds the model",
        ) from None
