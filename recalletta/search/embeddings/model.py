"""Runs an ONNX sentence embedding model, on one thread."""

import json
import math
import os
import re
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from recalletta import files
from recalletta.search.embeddings.model_files import (
    POOLING,
    SETUP_COMMAND,
    TOKENIZER,
    EmbeddingsUnavailable,
    ModelFiles,
)
from recalletta.text import one_line

SCALE = 127  # a stored vector has a signed byte for each dimension
_TOKENS = 256
_BYTES_PER_TOKEN = 3  # a word in smaller pieces than this is foreign to the model
_CODE = re.compile(r"[0-9_/.:#@]|[a-z][A-Z]")
_UNRELATED = (
    "The kettle is on the stove.",
    "Interest rates fell in March.",
    "Rename this variable, please.",
    "Owls hunt at night.",
)


class EmbeddingModel:
    """A loaded model that turns text into vectors. It is safe to share between threads."""

    def __init__(self, source: ModelFiles) -> None:
        """Load the ONNX model and its tokenizer, with telemetry off for the whole process.

        It then embeds four unrelated sentences, to learn `dimensions` and the `baseline`
        similarity.
        """
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the import alone would start reporting
        import onnxruntime
        import tokenizers

        onnxruntime.disable_telemetry_events()  # some Windows builds ignore the variable
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # faults are raised too, and reported in our words
        self.fingerprint = source.fingerprint
        self._session = onnxruntime.InferenceSession(
            source.graph, options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [node.name for node in self._session.get_inputs()]
        tokenizer = tokenizers.Tokenizer.from_file(source.folder / TOKENIZER)
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(_TOKENS)
        self._tokenizer = tokenizer.compile()
        pooling = source.folder / POOLING
        modes = json.loads(files.decode(pooling.read_bytes())) if pooling.exists() else {}
        # How many token vectors are averaged: the first alone, or all.
        self._pooled = 1 if modes.get("pooling_mode_cls_token") else _TOKENS
        probes = np.array([self.embed(text) for text in _UNRELATED])
        self.dimensions: int = probes.shape[1]
        # What unrelated texts score: about 0 with some models and 0.7 with others.
        self.baseline = float((probes @ probes.T)[np.triu_indices(len(probes), 1)].mean())

    def embed(self, text: str) -> NDArray[np.float32]:
        """Return a text's embedding as a unit vector.

        Texts are not batched, since a quantised model would let the other texts change the result.
        """
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        output = self._session.run(None, {name: known[name] for name in self._inputs})[0][0]
        vector = np.atleast_2d(output)[: self._pooled].mean(axis=0)
        return np.asarray(vector / np.linalg.norm(vector), np.float32)

    def embed_as_bytes(self, text: str) -> bytes:
        """Return a text's embedding as it is stored: one signed byte for each dimension."""
        return np.rint(self.embed(text) * SCALE).astype(np.int8).tobytes()

    def familiarity(self, text: str) -> float:
        """Return the share of a text's words that the model knows, from 0 to 1.

        Identifiers, gibberish and unknown scripts are unfamiliar. To a model they all look alike.
        """
        words = [word.strip("\"'`()[],.:;!?") for word in text.split()[:_TOKENS]]
        known = [self._knows_word(word) for word in words if any(map(str.isalpha, word))]
        return sum(known) / max(1, len(known))

    def _knows_word(self, word: str) -> bool:
        """Return whether a word is no identifier, and the tokenizer needs only a few tokens for it."""
        pieces = len(self._tokenizer.encode(word, add_special_tokens=False))
        max_pieces = min(len(word) - 1, math.ceil(len(word.encode()) / _BYTES_PER_TOKEN))
        return pieces <= max(1, max_pieces) and not _CODE.search(word)


@lru_cache(maxsize=1)
def load(source: ModelFiles) -> EmbeddingModel:
    """Load the model from its files and cache it, or raise `EmbeddingsUnavailable`."""
    try:
        return EmbeddingModel(source)
    except Exception as error:  # the runtime's errors have no common class
        raise EmbeddingsUnavailable(
            f"The model in {source.folder} cannot be run: {one_line(repr(error), 300)}.",
            fix=f"put a sentence embedding model there, or delete it and run `{SETUP_COMMAND}`",
        ) from None
