import numpy as np
import onnx

from mural_core.inference.model import FAST_MODEL_PATH, DetectionModel
from mural_core.inference.onnx_graph import add_node, add_score_output, remove_score_output


def test_score_output_is_replaced_wherever_its_nodes_are_in_the_graph():
    model = DetectionModel(FAST_MODEL_PATH)
    proto, logits_name = onnx.load_from_string(model.content), model.metadata.properties["logits"]
    unrelated_name = add_node(proto, "Add", logits_name, np.float32(1))
    counts = len(proto.graph.node), len(proto.graph.initializer)
    remove_score_output(proto, logits_name)
    add_score_output(proto, logits_name, len(model.metadata.classes))
    assert (len(proto.graph.node), len(proto.graph.initializer)) == counts
    assert unrelated_name in {node.name for node in proto.graph.node}
    tile = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    prediction = DetectionModel(content=proto.SerializeToString()).predict_tile(tile, 0.5)
    assert np.array_equal(prediction.scores, model.predict_tile(tile, 0.5).scores)
