"""Write a torch module as an ONNX file."""

import logging
import warnings
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import nn

from vpr_ros.common import images
from vpr_ros.common.arrays import Array
from vpr_ros.networks.equalize import equalize


def export(module: nn.Module, examples: list[Array], int8: bool, file: Path) -> None:
    """`examples` give the types and shapes of its inputs. Only an `OfImage` can be `int8`."""
    inputs = tuple(torch.tensor(each) for each in examples)
    module = module.requires_grad_(False).eval()
    if int8:
        equalize(module.get_submodule("backbone"), images.size(examples[0]))
    logging.disable(logging.WARNING)  # both tools are full of advice for their own developers
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(module, inputs, dynamo=True, verbose=False)
            assert program is not None
            model = program.model_proto
            del model.graph.value_info[:]  # the quantiser infers shapes again, and trips on these
            if not int8:
                onnx.save(model, file, format="protobuf")
                return
            quantize_dynamic(
                model,
                file,
                op_types_to_quantize=["MatMul", "Attention"],
                per_channel=True,
                weight_type=QuantType.QInt8,
                extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
            )
    finally:
        logging.disable(logging.NOTSET)
