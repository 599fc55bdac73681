"""The request and answer bodies of MLflow's `/invocations` and of the KServe v2 protocol."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import httpx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.models import records
from leakaudit.models.adapters import chosen_output, named_inputs
from leakaudit.models.remote.connection import Connection, Refused


class Protocol:
    def __init__(self, connection: Connection, url: httpx.URL, output: str | None) -> None:
        self.connection, self.url, self.output = connection, url, output

    def body(self, X: Any) -> dict[str, Any]:
        raise NotImplementedError

    def outputs(self, answer: Any) -> Any:
        raise NotImplementedError


class Mlflow(Protocol):
    def body(self, X: Any) -> dict[str, Any]:
        if records.as_frame(X) is None:
            return {"inputs": records.as_dense(X).tolist()}
        table = records.as_pandas(X)
        rows = list(zip(*(_cells(column.to_numpy()) for _, column in table.items()), strict=True))
        return {"dataframe_split": {"columns": list(table.columns), "data": rows}}

    def outputs(self, answer: Any) -> Any:
        predictions = answer["predictions"]
        if isinstance(predictions, dict):
            return chosen_output({k: np.array(v) for k, v in predictions.items()}, self.output)
        if not isinstance(predictions[0], dict):
            return np.array(predictions)
        table = pd.DataFrame(predictions)
        if self.output is None and all(kind.kind == "f" for kind in table.dtypes):
            return table
        return chosen_output({str(k): np.array(list(v)) for k, v in table.items()}, self.output)


class Kserve(Protocol):
    @cached_property
    def _inputs(self) -> dict[str, dict[str, Any]]:
        """Read the inputs from the model's metadata, which servers often leave empty."""
        with suppress(Refused):
            metadata = self.url.copy_with(path=self.url.path.rstrip("/").removesuffix("/infer"))
            inputs = self.connection.request(metadata).get("inputs") or ()
            return {one["name"]: one for one in inputs}
        return {}

    def body(self, X: Any) -> dict[str, Any]:
        names, frame = list(self._inputs) or ["input-0"], records.as_frame(X)
        by_column = frame is not None and not all(t.is_numeric() for t in frame.schema.values())
        if by_column and not self._inputs:
            names = frame.columns
        tensors = [self._tensor(name, values) for name, values in named_inputs(X, names).items()]
        body: dict[str, Any] = {"inputs": tensors}
        if len(names) > 1:
            body["parameters"] = {"content_type": "pd"}
        if self.output:
            body["outputs"] = [{"name": self.output}]
        return body

    def _tensor(self, name: str, values: NDArray[Any]) -> dict[str, Any]:
        declared, kind = self._inputs.get(name, {}), values.dtype.kind
        bits = {"f": "FP", "i": "INT", "u": "UINT"}.get(kind, "") + str(8 * values.itemsize)
        datatype = declared.get("datatype") or (bits if kind in "fiu" else "BYTES")
        datatype = "BOOL" if kind == "b" and not declared else datatype
        shape = [*values.shape, 1] if len(declared.get("shape", ())) > values.ndim else values.shape
        if "INT" in datatype:
            values = values.astype(np.int64)
        data = _cells(values.ravel())
        tensor = {"name": name, "shape": shape, "datatype": datatype, "data": data}
        return tensor | ({"parameters": {"content_type": "str"}} if datatype == "BYTES" else {})

    def outputs(self, answer: Any) -> Any:
        tensors = {}
        for one in answer["outputs"]:
            dtype = float if one["datatype"][:2] == "FP" else None
            tensors[one["name"]] = np.array(one["data"], dtype).reshape(one["shape"])
        return chosen_output(tensors, self.output)


def _cells(values: NDArray[Any]) -> list[Any]:
    """List the values for JSON, with None for missing values of every kind."""
    if values.dtype.kind == "M":
        values = np.where(np.isnat(values), None, np.datetime_as_string(values))  # type: ignore[call-overload]
    if values.dtype.kind == "O":
        values = np.where(pd.isna(values), None, values)  # type: ignore[call-overload]
    return list(values.tolist())


PROTOCOLS = {"mlflow": Mlflow, "kserve": Kserve}
