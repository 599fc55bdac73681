"""An ONNX model, run by onnxruntime."""

import copy
from collections.abc import Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.errors import InputError
from leakaudit.extras import require
from leakaudit.models.adapters import Adapter, chosen_output, named_inputs

TYPES = {"float": np.float32, "double": np.float64, "string": object}
MOST_BATCH_CELLS = 2**22
# In a deeper network, only the first layers with weights are searched for rows.
MOST_CUTS = 4
# Split thresholds and leaf values are left to the attacks on trees.
TREE_ATTRIBUTES = ("nodes_", "class_", "target_", "leaf_")


class OnnxModel(Adapter):
    """From a path or a loaded model. `output` names what to attack; by default, the scores."""

    name, access, libraries = "ONNX model", "model", ("onnxruntime",)

    def __init__(self, source: Any, output: str | None = None) -> None:
        runtime = require("onnxruntime", "onnx")
        if isinstance(source, runtime.InferenceSession):
            raise InputError("Give the path of the ONNX file, so that its contents can be checked.")
        self._source = Path(source) if isinstance(source, str | PathLike) else source
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        try:
            graph = self._source if isinstance(self._source, Path) else source.SerializeToString()
            self._session = runtime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as problem:
            raise InputError(f"Can't load the ONNX model ({problem}). Export it again.") from None
        self._inputs = {node.name: node for node in self._session.get_inputs()}
        self._output = output
        self.text_inputs = [k for k, node in self._inputs.items() if node.type == "tensor(string)"]
        self.columns = list(self._inputs) if len(self._inputs) > 1 else None

    def served_labels(self, X: Any) -> Any:
        kinds = "tensor(int64)", "tensor(string)"
        names = [node.name for node in self._session.get_outputs() if node.type in kinds]
        return self._output_for(X, names[0]) if len(names) == 1 and not self._output else None

    def raw(self, X: Any) -> Any:
        return self._output_for(X, self._output)

    def _output_for(self, X: Any, output: str | None) -> Any:
        feeds = {
            name: _shaped(values, self._inputs[name])
            for name, values in named_inputs(X, list(self._inputs)).items()
        }
        first, (fixed, *_) = next(iter(feeds.values())), next(iter(self._inputs.values())).shape
        size = fixed if isinstance(fixed, int) else max(1, MOST_BATCH_CELLS // first[0].size)
        parts = []
        for at in range(0, len(first), size):
            batch = {name: values[at : at + size] for name, values in feeds.items()}
            if isinstance(fixed, int):
                batch = {k: np.resize(v, (fixed, *v.shape[1:])) for k, v in batch.items()}
            parts.append(self._run(batch, output)[: len(first) - at])
        return pd.concat(parts) if isinstance(parts[0], pd.DataFrame) else np.concatenate(parts)

    def _run(self, feeds: dict[str, NDArray[Any]], chosen: str | None) -> Any:
        # Classifiers converted from scikit-learn give a dict per record.
        outputs = [
            (
                pd.DataFrame([list(row.values()) for row in output], columns=list(output[0]))
                if isinstance(output, list)
                else output
            )
            for output in self._session.run(None, feeds)
        ]
        names = [node.name for node in self._session.get_outputs()]
        return chosen_output(dict(zip(names, outputs, strict=True)), chosen)

    @property
    def graph(self) -> Any:
        """The whole file, parsed."""
        onnx = require("onnx", "onnx")
        return onnx.load(self._source) if isinstance(self._source, Path) else self._source

    def inner_inputs(self, X: Any) -> Iterator[NDArray[Any]]:
        """The records as they reach each node that may compare them with stored rows."""
        onnx, model = require("onnx", "onnx"), self.graph
        fixed = {tensor.name: len(tensor.dims) for tensor in model.graph.initializer}
        computed = {name for node in model.graph.node for name in node.output}
        wanted = {
            name
            for node in model.graph.node
            if node.op_type.startswith("SVM") or any(fixed.get(one) == 2 for one in node.input)
            for name in node.input
            if name in computed
        }
        for name in sorted(wanted):
            # Cutting the graph spares the work after it, such as a search for neighbours.
            cut = copy.deepcopy(model)
            needed, nodes = {name}, []
            for node in reversed(model.graph.node):
                if needed.intersection(node.output):
                    needed.update(node.input)
                    nodes.append(node)
            if any(one in wanted for one in needed - {name}) and len(wanted) > MOST_CUTS:
                continue
            del cut.graph.node[:], cut.graph.output[:]
            cut.graph.node.extend(reversed(nodes))
            cut.graph.output.append(onnx.ValueInfoProto(name=name))
            # A value with no row per record can't be compared with stored rows.
            with suppress(Exception):
                yield OnnxModel(cut, name).raw(X)

    def support_vectors(self) -> NDArray[np.float64] | None:
        for node in self.graph.graph.node:
            settings = {setting.name: setting for setting in node.attribute}
            if "support_vectors" in settings and (values := settings["support_vectors"].floats):
                by_class = settings.get("vectors_per_class")
                count = sum(by_class.ints) if by_class else settings["n_supports"].i
                return np.array(values).reshape(count, -1)
        return None


def constants(message: Any) -> Iterator[Any]:
    """Every tensor, list and text in a part of an ONNX file, with its subgraphs and metadata."""
    kind = message.DESCRIPTOR.name
    if kind == "TensorProto":
        yield require("onnx.numpy_helper", "onnx").to_array(message)
    elif kind != "AttributeProto" or not message.name.startswith(TREE_ATTRIBUTES):
        for _, value in message.ListFields():
            is_one = isinstance(value, str | bytes | int | float) or hasattr(value, "ListFields")
            values = [value] if is_one else list(value)
            if hasattr(values[0], "ListFields"):
                for inner in values:
                    yield from constants(inner)
            elif isinstance(values[0], str | bytes):
                yield [v.decode(errors="ignore") if isinstance(v, bytes) else v for v in values]
            elif not is_one:
                yield np.array(values)


def _shaped(values: NDArray[Any], node: Any) -> NDArray[Any]:
    name = node.type.removeprefix("tensor(").removesuffix(")")
    if name == "string":
        values = np.where(pd.isna(values), "", values).astype(str)
    values = values.astype(TYPES.get(name, name), copy=False)
    sides = node.shape[1:]
    if all(isinstance(side, int) for side in sides) and np.prod(sides) == values[:1].size:
        return values.reshape(len(values), *sides) if values.ndim <= 2 else values
    return values
