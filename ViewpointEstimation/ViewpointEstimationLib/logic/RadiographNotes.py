"""What is known of each radiograph node, kept in the parameter node so that the user's node is left alone."""

import base64
import zlib
from dataclasses import fields
from typing import Any

import numpy as np

from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.RadiographSource import frameKey
from xraypose.io.radiograph import Radiograph

_GEOMETRY = [field.name for field in fields(Radiograph) if field.name not in ("pixels", "exposed")]


class RadiographNotes:
    """Notes are found through node references, which Slicer keeps right when it renumbers a scene's nodes."""

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters

    def read(self, node: Node, topic: str, default: Any = None) -> Any:
        role = self._role(node)
        known = self._parameters.node.GetNodeReference(role) is node
        return self._parameters.read(f"{role}.{topic}", default) if known else default

    def write(self, node: Node, topic: str, value: Any) -> None:
        role = self._role(node)
        if self._parameters.node.GetNodeReference(role) is not node:
            self._parameters.write("notes", self._parameters.read("notes", 0) + 1)
            self._parameters.node.SetNodeReferenceID(role, node.GetID())
        self._parameters.write(f"{role}.{topic}", value)

    def nodesWith(self, topic: str) -> list[Node]:
        roles = (f"notes{number}" for number in range(self._parameters.read("notes", 0)))
        nodes = map(self._parameters.node.GetNodeReference, roles)
        return [node for node in nodes if node is not None and self.read(node, topic)]

    def rememberHeader(self, node: Node, radiograph: Radiograph) -> None:
        """A saved scene holds the image as NRRD, so what its header said must be kept here."""
        self.rememberFrame(node, frameKey(node), headerOf(radiograph))

    def rememberFrame(self, node: Node, key: str, header: dict[str, Any]) -> None:
        """`key` is as `frameKey` gives it. Most runs have one geometry, so only what differs is kept."""
        header = header | {"nodeSpacing": list(node.GetSpacing()[:2])}
        if not self.read(node, "header"):
            self.write(node, "header", header)
        elif header != self._header(node, key):
            self.write(node, _topic(key), header)

    def headerGeometry(self, node: Node, size: tuple[int, int]) -> dict[str, Any]:
        """Keywords for `Radiograph`, less those that a later change to the node's grid has made wrong."""
        header = self._header(node, frameKey(node))
        if header is None:
            return {}
        geometry = withTuples(header["geometry"])
        if not np.allclose(header["nodeSpacing"], node.GetSpacing()[:2], 1e-4):
            del geometry["pixel_spacing"], geometry["spacing_is_guess"]
        if tuple(header["size"]) != size:
            geometry["principal_point"] = None
        elif header["exposed"]:
            bits = np.frombuffer(zlib.decompress(base64.b64decode(header["exposed"])), np.uint8)
            geometry["exposed"] = np.unpackbits(bits, count=size[0] * size[1]).reshape(size[::-1]) > 0
        return geometry

    def _header(self, node: Node, key: str) -> dict[str, Any] | None:
        return self.read(node, _topic(key)) or self.read(node, "header")

    def _role(self, node: Node) -> str:
        """The reference that points to the node, or else the next unused one."""
        roles = [f"notes{number}" for number in range(self._parameters.read("notes", 0) + 1)]
        parameterNode = self._parameters.node
        return next((role for role in roles if parameterNode.GetNodeReference(role) is node), roles[-1])


def _topic(key: str) -> str:
    """An index value may be any text, and a parameter's name may not."""
    return f"header{key.encode().hex()}"


def headerOf(radiograph: Radiograph) -> dict[str, Any]:
    """All but its pixels, as JSON."""
    exposed = radiograph.exposed
    packed = exposed is not None and base64.b64encode(zlib.compress(np.packbits(exposed).tobytes())).decode()
    geometry = {name: np.asarray(getattr(radiograph, name)).tolist() for name in _GEOMETRY}
    return {"geometry": geometry, "exposed": packed, "size": list(radiograph.image_size)}


def withTuples(geometry: dict[str, Any]) -> dict[str, Any]:
    """JSON gives back lists where `Radiograph` takes pairs."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in geometry.items()}
