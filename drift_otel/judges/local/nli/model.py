"""Fetches, converts and runs one NLI model."""

import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

from drift_otel.errors import JudgeError
from drift_otel.judges.local.nli import Inference, graph

FILES = ("config.json", "tokenizer.json", "model.safetensors")
GRAPH_VERSION = 1
"""Part of a converted file's name, so a release never loads a graph that it did not write."""
MOST_TOKENS = 384


class Model:
    """Safe to share between threads. Pairs run singly: on a CPU a batch saves little, and under dynamic
    quantisation a pair's score would depend on its neighbours."""

    def __init__(self, name: str, folder: Path | None = None, *, int8: bool = True) -> None:
        try:
            config, tokenizer, weights = (_file(name, file, folder) for file in FILES)
            self._config = json.loads(config.read_text(encoding="utf-8"))
            self._order = [self._config["label2id"][label] for label in ("entailment", "neutral", "contradiction")]
            loaded: Any = Tokenizer.from_file(str(tokenizer))
            self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded  # A step new in tokenizers 1.
            self._start, self._separator = self._tokenizer.encode("").ids
            self._weights: Any = safe_open(weights, "numpy")
            options = onnxruntime.SessionOptions()
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Idle threads leave the host be.
            self._session = onnxruntime.InferenceSession(
                self._converted(int8), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:
            place = f"read from {folder}" if folder else "fetched from the Hugging Face hub and loaded"
            raise JudgeError(
                f"the local judge's model, {name}, could not be {place} ({type(error).__name__}: "
                f"{str(error).partition(chr(10))[0][:200]}). Give a folder that holds it, as `local:FOLDER`, "
                "or use the `rules` judge, which needs no download"
            ) from error

    def infer(self, premise: str, hypothesis: str) -> Inference:
        claim, starts = list[int](), []
        for word in hypothesis.split():
            if len(claim) < MOST_TOKENS // 2 and (tokens := self._encode(word)[: MOST_TOKENS // 2 - len(claim)]):
                starts.append(len(claim))
                claim += tokens
        context = [self._start, *self._encode(premise)[: MOST_TOKENS - len(claim) - 3], self._separator]
        table = self._weights.get_slice("deberta.embeddings.word_embeddings.weight")
        rows = [table[token : token + 1] for token in (*context, *claim, self._separator)]
        inputs = {"embeddings": np.concatenate(rows).astype(np.float32), **graph.positions(len(rows), self._config)}
        logits, states = self._session.run(None, inputs)
        entailment, neutral, contradiction = (float(logits[0, index]) for index in self._order)
        state = states[len(context) :][starts or [0]].mean(0)
        return Inference((entailment, neutral, contradiction), tuple(state.tolist()))

    def _encode(self, text: str) -> list[int]:
        """Token ids. A "[SEP]" in a page is dropped, so that it cannot end the premise."""
        return [token for token in self._tokenizer.encode(text).ids if token not in (self._start, self._separator)]

    def _converted(self, int8: bool) -> str:
        def tensor(key: str) -> NDArray[np.float32]:
            return np.asarray(self._weights.get_tensor(key), dtype=np.float32)

        identity = hashlib.sha256(tensor("classifier.weight").tobytes()).hexdigest()[:16]
        folder = Path(constants.HF_ASSETS_CACHE, "drift-otel")
        path = folder / f"{identity}-v{GRAPH_VERSION}-{'int8' if int8 else 'fp32'}.onnx"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                draft = Path(scratch, path.name)
                draft.write_bytes(graph.build(tensor, self._config, int8=int8).SerializeToString())
                os.replace(draft, path)
        return str(path)


def _file(name: str, file: str, folder: Path | None) -> Path:
    """From `folder/<model's name>/`; else from the hub's cache, so that only the first use needs the network."""
    if folder:
        return (folder / name.partition("/")[2] / file).resolve(strict=True)
    cached = try_to_load_from_cache(name, file)
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))
