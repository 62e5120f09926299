"""By default, MLflow saves an ONNX model's larger tensors in a second file. This puts them back into the first."""

from explain.models.adapters.damage import require
from explain.models.adapters.manifest import ReadFile
from explain.models.adapters.onnx.graph import import_onnx, messages_within


def embed_weights(data: bytes, read_file: ReadFile) -> bytes:
    """onnx's own function for this would open paths on the disk."""
    model = import_onnx().ModelProto.FromString(data)
    tensors = [message for message in messages_within(model) if message.DESCRIPTOR.name == "TensorProto"]
    files: dict[str, bytes] = {}
    n_unused_bytes = 0
    for tensor in tensors:
        if tensor.data_location != tensor.EXTERNAL:
            continue
        place = {entry.key: entry.value for entry in tensor.external_data}
        name = place["location"]
        if name not in files:
            files[name] = read_file(name)
            n_unused_bytes += len(files[name])
        start = int(place.get("offset", 0))
        length = int(place.get("length", len(files[name]) - start))
        n_unused_bytes -= length
        require(0 <= start <= start + length <= len(files[name]), "a tensor lies outside its file of weights")
        require(n_unused_bytes >= 0, "its tensors overlap in their file")
        tensor.raw_data = files[name][start : start + length]
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return bytes(model.SerializeToString()) if files else data
