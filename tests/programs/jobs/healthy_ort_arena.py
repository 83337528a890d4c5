"""No leak: ONNX Runtime's CPU arena doubles whenever a request is longer than any before, and
never shrinks, so memory steps up and then stays. `leaky` is the default; `fixed` has no arena."""

import sys
import time

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def attention_model():
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["q"]),
        helper.make_node("Transpose", ["x"], ["k"]),
        helper.make_node("MatMul", ["q", "k"], ["s"]),
        helper.make_node("Softmax", ["s"], ["p"]),
        helper.make_node("MatMul", ["p", "x"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 8]) for name in "xy")
    graph = helper.make_graph(
        nodes, "attention", [x], [y], [numpy_helper.from_array(np.eye(8, dtype="f"), "w")]
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9
    ).SerializeToString()


def main(fixed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = not fixed  # BLAME
    session, rng = (
        onnxruntime.InferenceSession(attention_model(), options),
        np.random.default_rng(0),
    )
    for _ in range(600):
        length = min(int(rng.lognormal(5.5, 0.8)) + 1, 3000)
        session.run(None, {"x": rng.random((length, 8), "f")})  # ACQUIRES
        time.sleep(0.008)


main(sys.argv[1] == "fixed")
