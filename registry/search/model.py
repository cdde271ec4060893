"""A sentence model in ONNX form, from Hugging Face or from a folder."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

Vector = NDArray[np.float32]
_WEIGHTS = "onnx/model_quantized.onnx"
_TOKENIZER = "tokenizer.json"
_MOST_TOKENS = 128


class Model:
    def __init__(self, name: str) -> None:
        tokenizer = Tokenizer.from_file(_file(name, _TOKENIZER))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores are for calls
        weights = _file(name, _WEIGHTS)
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        stat = weights.stat()
        self.identity = f"{weights} {stat.st_size} {stat.st_mtime_ns}"

    def embed(self, text: str) -> Vector:
        """One text at a time: an int8 model scales by the whole batch, so a text's neighbours would sway its vector."""
        ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0]
        return unit(tokens.mean(axis=0))


def unit(vector: Vector) -> Vector:
    return (vector / np.linalg.norm(vector)).astype(np.float32)


def _file(model: str, name: str) -> Path:
    if Path(model).is_absolute():
        return Path(model, name)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A model that was fetched once needs no network, and does not change under its user.
    cached = try_to_load_from_cache(model, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
