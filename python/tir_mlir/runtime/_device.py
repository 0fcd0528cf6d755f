"""Where arrays live."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    type: str
    index: int = 0

    @property
    def exist(self) -> bool:
        """Whether code can run here. Only the CPU is supported."""
        return self.type == "cpu"

    def sync(self) -> None:
        """Wait for the device's work. A call on the CPU has ended when it returns."""
        require_cpu(self)

    def __repr__(self) -> str:
        return f"{self.type}({self.index})"


def cpu(dev_id: int = 0) -> Device:
    return Device("cpu", dev_id)


def cuda(dev_id: int = 0) -> Device:
    return Device("cuda", dev_id)


def device(dev_type: object, dev_id: int = 0) -> Device:
    """The device of a name such as "cpu", or of a target."""
    name = str(dev_type).partition(" ")[0]
    return Device("cpu" if name == "llvm" else name, dev_id)


def require_cpu(given: Device | None) -> None:
    if given is not None and not (isinstance(given, Device) and given.exist):
        raise ValueError(f"the device {given!r} is not supported; there is: tir_mlir.cpu()")
