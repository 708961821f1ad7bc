"""CPU tensors that claim to be on a GPU, and refuse what real CUDA tensors refuse.

Fake and meta tensors cannot stand in, since torchq reads values.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda:0")
T = torch.Tensor
MAY_MIX = T.copy_, T.__deepcopy__, T.view_as, T.expand_as, torch._has_compatible_shallow_copy_type


def on_gpu(value):
    return isinstance(value, T) and vars(value).get("on_gpu", False)


class MockCuda(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        owner = getattr(function, "__self__", None)
        if owner in (T.device, T.is_cuda, T.is_cpu) and on_gpu(args[0]):
            return {T.device: GPU, T.is_cuda: True, T.is_cpu: False}[owner]
        if owner is T.data and function.__name__ == "__set__":
            args[0].on_gpu = on_gpu(args[1])
            return function(*args)
        if function in (T.numpy, T.__array__) and on_gpu(args[0]):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if function in (T.to, T.cuda, T.cpu):
            return self._moved(function, *args, **kwargs)
        if function is torch._C._nn._parse_to:
            return function(*args, **kwargs)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, T)]
        gpu = self._device_of(function, tensors)
        if kwargs.get("device") is not None:
            gpu = torch.device(kwargs["device"]).type == "cuda"
            kwargs["device"] = "cpu"
        result = function(*args, **kwargs)
        for leaf in tree_leaves(result):
            if isinstance(leaf, T):
                leaf.on_gpu = gpu
        return result

    @staticmethod
    def _device_of(function, tensors):
        """A CUDA tensor mixes with CPU scalars, and takes CPU indices."""
        if not any(map(on_gpu, tensors)):
            return False
        if function in MAY_MIX:
            return on_gpu(tensors[0])
        if function in (T.__getitem__, T.__setitem__) and on_gpu(tensors[0]):
            tensors = [tensor for tensor in tensors if tensor.is_floating_point()]
        in_place = function.__name__.endswith("_") and not function.__name__.startswith("__")
        if any(tensor.ndim and not on_gpu(tensor) for tensor in tensors) or (in_place and not on_gpu(tensors[0])):
            raise RuntimeError(f"{function.__name__}: expected all tensors to be on the same device")
        return True

    @staticmethod
    def _moved(function, tensor, *args, **kwargs):
        gpu = function is T.cuda
        dtype = None
        if function is T.to and args and isinstance(args[0], T):
            gpu = on_gpu(args[0])
            dtype = args[0].dtype
        elif function is T.to:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            gpu = on_gpu(tensor) if device is None else device.type == "cuda"
        moved = tensor.to(dtype or tensor.dtype, copy=gpu != on_gpu(tensor))
        moved.on_gpu = gpu
        return moved
