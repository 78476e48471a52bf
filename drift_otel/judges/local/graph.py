"""Writes DeBERTa-v3's encoder as ONNX graphs, straight from its weights.

The hub has no ONNX files for these models, and exporting needs torch. Writing the graph also lets it do less: it takes
one unpadded pair, scores only the relative positions that occur, and leaves the embedding table on disk.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Weights = Callable[[str], NDArray[np.float32]]

FROZEN_LAYERS = 6
"""The layers that training leaves alone. They are one graph, and the layers above them another."""


def build(weights: Weights, changes: Weights | None, config: Mapping[str, Any], *, int8: bool) -> onnx.ModelProto:
    """From `states` (tokens × width) and the inputs of `positions` to `output`, the states of the tokens in `kept`.

    With `changes`, which training made to each matrix, it is the upper layers. Without, it is the lower ones.
    """
    graph, upper = _Graph(weights, changes, config, int8), changes is not None
    state = "states" if upper else graph.normalise("states", "deberta.embeddings.LayerNorm")
    layers = range(FROZEN_LAYERS, config["num_hidden_layers"]) if upper else range(FROZEN_LAYERS)
    for layer in layers:
        state = graph.layer(state, f"deberta.encoder.layer.{layer}", last=layer == layers[-1])
    graph.nodes.append(helper.make_node("Identity", [state], ["output"]))

    value, width = helper.make_tensor_value_info, config["hidden_size"]
    inputs = [
        value("states", TensorProto.FLOAT, ["tokens", width]),
        value("kept", TensorProto.INT64, ["kept"]),
        value("buckets", TensorProto.INT32, ["tokens", "tokens"]),
        value("window", TensorProto.INT64, [2]),
    ]
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    outputs = [value("output", TensorProto.FLOAT, ["kept", width])]
    body = helper.make_graph(graph.nodes, "deberta", inputs, outputs, graph.constants)
    return helper.make_model(body, opset_imports=opsets, ir_version=9)


def positions(tokens: int, config: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """The relative-position bucket of each pair of tokens."""
    bucket, index = buckets(np.arange(1 - tokens, tokens), config), np.arange(tokens)
    pairs = (bucket - bucket[0]).astype(np.int32)[index[:, None] - index[None, :] + tokens - 1]
    return {"buckets": pairs, "window": np.array([bucket[0], bucket[-1] + 1], dtype=np.int64)}


def buckets(offset: NDArray[np.int64], config: Mapping[str, Any]) -> NDArray[np.int64]:
    """Exact when near, and logarithmic when far."""
    span, longest = config["position_buckets"], config["max_position_embeddings"]
    near = span // 2
    far = np.ceil(np.log(np.maximum(abs(offset), 1) / near) / math.log((longest - 1) / near) * (near - 1)) + near
    bucket = np.clip(np.where(abs(offset) <= near, offset, far * np.sign(offset)) + span, 0, 2 * span - 1)
    return np.asarray(bucket, dtype=np.int64)


def position_table(weights: Weights, config: Mapping[str, Any], projection: str) -> NDArray[np.float32]:
    """Each bucket's embedding under a projection: heads × head's width × buckets."""
    table = weights("deberta.encoder.rel_embeddings.weight")
    table = (table - table.mean(-1, keepdims=True)) / np.sqrt(table.var(-1, keepdims=True) + config["layer_norm_eps"])
    table = table * weights("deberta.encoder.LayerNorm.weight") + weights("deberta.encoder.LayerNorm.bias")
    table = table @ weights(f"{projection}.weight").T + weights(f"{projection}.bias")
    return np.ascontiguousarray(table.reshape(len(table), config["num_attention_heads"], -1).transpose(1, 2, 0))


class _Graph:
    def __init__(self, weights: Weights, changes: Weights | None, config: Mapping[str, Any], int8: bool) -> None:
        self._changes, self._config = changes, config
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._weights, self._int8, self._epsilon = weights, int8, config["layer_norm_eps"]
        self._heads, self._width = config["num_attention_heads"], config["hidden_size"]
        self._first, self._last = (self.op("Gather", "window", self.integers(end)) for end in (0, 1))
        shape = self.integers(self._heads, 1, 1)
        self._by_query = self.op("Expand", "buckets", shape)
        self._by_key = self.op("Expand", self.op("Transpose", "buckets"), shape)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [name := f"t{len(self.nodes)}"], **attributes))
        return name

    def constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, name := f"w{len(self.constants)}"))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, dtype=np.int64))

    def normalise(self, state: str, name: str) -> str:
        scale, bias = (self.constant(self._weights(f"{name}.{part}")) for part in ("weight", "bias"))
        return self.op("LayerNormalization", state, scale, bias, epsilon=self._epsilon)

    def dense(self, state: str, name: str, *, after_gelu: bool = False) -> str:
        matrix, bias = self._weights(f"{name}.weight").T, self.constant(self._weights(f"{name}.bias"))
        if self._changes:
            matrix = matrix + self._changes(f"{name}.weight").T
        if not self._int8:
            return self.op("Add", self.op("MatMul", state, self.constant(matrix)), bias)
        # Seven bits a weight, as eight can overflow on processors without VNNI.
        step = np.maximum(abs(matrix).max(0), 1e-12) / 63
        packed = [self.constant(np.round(matrix / step).astype(np.int8)), self.constant(step)]
        # A few tokens have huge activations, so each is scaled by itself before they share one 8-bit range.
        # After a GELU, a floor on the scale keeps nearly all of that range for the positive side.
        floor = self.constant(np.full(1, 2 if after_gelu else 1e-6, np.float32))
        peak = self.op("ReduceMax", state if after_gelu else self.op("Abs", state), self.integers(1))
        size = self.op("Max", peak, floor)
        product = self.op("DynamicQuantizeMatMul", self.op("Div", state, size), *packed, domain="com.microsoft")
        return self.op("Add", self.op("Mul", product, size), bias)

    def layer(self, state: str, name: str, *, last: bool) -> str:
        attended = self._attention(state, f"{name}.attention.self")
        if last:
            state, attended = (self.op("Gather", tensor, "kept") for tensor in (state, attended))
        state = self.op("Add", state, self.dense(attended, f"{name}.attention.output.dense"))
        state = self.normalise(state, f"{name}.attention.output.LayerNorm")
        wide = self.op("Gelu", self.dense(state, f"{name}.intermediate.dense"))
        state = self.op("Add", state, self.dense(wide, f"{name}.output.dense", after_gelu=True))
        return self.normalise(state, f"{name}.output.LayerNorm")

    def _attention(self, state: str, name: str) -> str:
        by_head = self.integers(0, self._heads, -1)
        query, key, value = (
            self.op("Transpose", self.op("Reshape", self.dense(state, f"{name}.{part}_proj"), by_head), perm=[1, 0, 2])
            for part in ("query", "key", "value")
        )
        content = self.op("MatMul", query, self.op("Transpose", key, perm=[0, 2, 1]))
        to_position = self._positional(query, f"{name}.key_proj", self._by_query)
        from_position = self.op("Transpose", self._positional(key, f"{name}.query_proj", self._by_key), perm=[0, 2, 1])
        scale = self.constant(np.array(1 / math.sqrt(3 * self._width / self._heads), dtype=np.float32))
        scores = self.op("Mul", self.op("Sum", content, to_position, from_position), scale)
        mixed = self.op("Transpose", self.op("MatMul", self.op("Softmax", scores), value), perm=[1, 0, 2])
        return self.op("Reshape", mixed, self.integers(0, -1))

    def _positional(self, heads: str, projection: str, buckets: str) -> str:
        table = position_table(self._weights, self._config, projection)
        window = self.op("Slice", self.constant(table), self._first, self._last, self.integers(2))
        return self.op("GatherElements", self.op("MatMul", heads, window), buckets, axis=2)
