"""Fetches, converts and runs one NLI model."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

from drift_otel import forks
from drift_otel.judges.local import store
from drift_otel.judges.local.nli import ENGLISH, MULTILINGUAL, Inference, graph
from drift_otel.judges.local.session import Session

PINNED = {
    ENGLISH: store.Pinned(
        ENGLISH,
        "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
        {
            "config.json": "a6c616d6dabeacf90fd0e776c741d3f0f30a05533ccf0bd3b5b62e94cfaa8d57",
            "tokenizer.json": "05402ffae6dd382a8491b1d29bfc139bec5d332662e86a026f433ce54c25c202",
            "model.safetensors": "06d6fd89edd4f97816831626daafbdb0b029cf63bae8edc0bccab1d64e2e7707",
        },
    ),
    MULTILINGUAL: store.Pinned(
        MULTILINGUAL,
        "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
        {
            "config.json": "4e4430c95100d613df80fa01276f231931e1b535557cf62fbb3cc50323e50cca",
            "tokenizer.json": "3aca3ce69a0a35aeb144a52c4f1d41c4246b8785f8f398315cc8fb6b24057810",
            "model.safetensors": "65af59b1ff4450b09ecbf13ca35c840dbf038b26ff8e10e5ea89ca724828ed1e",
        },
    ),
}
GRAPH_VERSION = 1
"""Part of a converted file's name, so a release never loads a graph that it did not write."""
MOST_TOKENS = 384


class Model:
    """Safe to share between threads. Pairs run singly: on a CPU a batch saves little, and under dynamic
    quantisation a pair's score would depend on its neighbours."""

    def __init__(self, name: str, folder: Path | None = None, *, int8: bool = True) -> None:
        with store.loading(PINNED[name], folder):
            files = store.files(PINNED[name], folder)
            self._config = config = json.loads(files["config.json"].read_text(encoding="utf-8"))
            self._order = [config["label2id"][label] for label in ("entailment", "neutral", "contradiction")]
            with forks.postponed():
                loaded: Any = Tokenizer.from_file(str(files["tokenizer.json"]))
                self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded  # New in tokenizers 1.
                self._start, self._separator = self._tokenizer.encode("").ids
            weights: Any = safe_open(files["model.safetensors"], "numpy")
            self._weights = weights

            def tensor(key: str) -> NDArray[np.float32]:
                return np.asarray(weights.get_tensor(key), dtype=np.float32)

            identity = hashlib.sha256(tensor("classifier.weight").tobytes()).hexdigest()[:16]
            key = f"{identity}-v{GRAPH_VERSION}-{'int8' if int8 else 'fp32'}"
            self._session = Session(key, lambda: graph.build(tensor, config, int8=int8).SerializeToString())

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
        logits, states = self._session.run(inputs)
        entailment, neutral, contradiction = (float(logits[0, index]) for index in self._order)
        state = states[len(context) :][starts or [0]].mean(0)
        return Inference((entailment, neutral, contradiction), tuple(state.tolist()))

    def _encode(self, text: str) -> list[int]:
        """Token ids. A "[SEP]" in a page is dropped, so that it cannot end the premise."""
        with forks.postponed():
            return [token for token in self._tokenizer.encode(text).ids if token not in (self._start, self._separator)]
