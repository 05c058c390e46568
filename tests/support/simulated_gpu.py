"""A GPU that is simulated on the CPU, so that code for CUDA can be tested on any machine.

Its tensors say that they are on `cuda:0`, and refuse what real ones refuse: to meet a tensor on the CPU, to
be drawn by the CPU's generator, or to become a NumPy array. Unlike torch's own fake tensors they hold values,
so a whole run can go through, with the steps that depend on its data. CUDA's own kernels are not tested.

`simulated_gpu` changes torch for the rest of the process, so call it in a process of its own.
"""

from collections import defaultdict
from contextlib import contextmanager
from graphlib import TopologicalSorter

import torch
from torch.autograd.function import BackwardCFunction
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class GpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=GPU
        )
        tensor.on_host = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return simulate(operation, args, kwargs or {})

    def tolist(self):
        return self.on_host.tolist()

    def numpy(self, force=False):
        if not force:
            raise TypeError("A tensor on the GPU cannot become a NumPy array.")
        return self.on_host.numpy(force=True)

    def untyped_storage(self):
        return self.on_host.untyped_storage()

    def __reduce_ex__(self, protocol):
        return self.on_host.__reduce_ex__(protocol)

    def __deepcopy__(self, memo):
        return self.detach().clone()

    def __repr__(self):
        return f"GpuTensor({self.on_host})"


class Simulation(TorchDispatchMode):
    """Sees every operation, including those that make a tensor from nothing."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return simulate(operation, args, kwargs or {})


def check_devices(operation, args, kwargs):
    if operation.overloadpacket == aten.copy_:
        return
    if operation.overloadpacket in INDEXING and isinstance(args[0], GpuTensor):
        args = (args[0], *args[2:])  # A tensor on a GPU takes indices from either device.
    for argument in tree_leaves((args, kwargs)):
        if isinstance(argument, torch.Generator):
            raise RuntimeError(f"{operation} on the GPU was given a generator of the CPU.")
        if isinstance(argument, torch.Tensor) and not isinstance(argument, GpuTensor) and argument.ndim:
            raise RuntimeError(f"{operation} was given tensors on both the GPU and the CPU.")


def simulate(operation, args, kwargs):
    reads_gpu = any(isinstance(argument, GpuTensor) for argument in tree_leaves((args, kwargs)))
    device = kwargs.get("device")
    writes_gpu = device.type == "cuda" if device else reads_gpu
    if not reads_gpu and not writes_gpu:
        return operation(*args, **kwargs)
    if operation.overloadpacket != aten._to_copy:
        check_devices(operation, args, kwargs)
    host_args, host_kwargs = tree_map_only(GpuTensor, lambda tensor: tensor.on_host, (args, kwargs))
    if device:
        host_kwargs["device"] = CPU
    result = operation(*host_args, **host_kwargs)
    if not writes_gpu or result is None:
        return result
    if operation.overloadpacket == aten.copy_:
        return args[0]
    result = tree_map_only(torch.Tensor, GpuTensor, result)
    return return_and_correct_aliasing(operation, args, kwargs, result)


def backward_order(root):
    """Return the nodes of autograd's graph, each after all those that hand it a gradient."""
    givers, unvisited = {root: []}, [root]
    while unvisited:
        node = unvisited.pop()
        for taker, _ in node.next_functions:
            if taker is None:
                continue
            if taker not in givers:
                givers[taker] = []
                unvisited.append(taker)
            givers[taker].append(node)
    return TopologicalSorter(givers).static_order()


@torch.no_grad()
def backward(loss):
    """Call torch's own derivatives in turn. Its engine would first ask the driver for a CUDA stream."""
    gradients = defaultdict(dict)
    gradients[loss.grad_fn][0] = torch.ones_like(loss)
    for node in backward_order(loss.grad_fn):
        given = gradients.pop(node)
        if hasattr(node, "variable"):
            node.variable.grad = torch.empty_like(node.variable).copy_(given[0])
            continue
        incoming = [given.get(position) for position in range(len(node._input_metadata))]
        if isinstance(node, BackwardCFunction):  # It is written in Python, and gives None for a number.
            results = [result for result in tree_leaves(node.apply(*incoming)) if result is not None]
        else:
            results = node(*incoming)
        for result, (taker, position) in zip(tree_leaves(results), node.next_functions, strict=True):
            if taker is not None:
                wanted = taker._input_metadata[position]
                gradient = result.sum_to_size(wanted.shape).to(wanted.dtype)
                gradients[taker][position] = gradients[taker].get(position, 0) + gradient


@contextmanager
def simulated_gpu(free_bytes):
    """Torch then reports one GPU with bfloat16, and this much free memory."""
    torch.Tensor.backward = backward
    torch._C._ensureCUDADeviceGuardSet()
    torch._C._set_only_lift_cpu_tensors(True)
    # A parameter cannot change its class in place, so a module that moves gets new ones.
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    answers = {
        "_lazy_init": None,
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "set_device": None,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "mem_get_info": (free_bytes, free_bytes),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    torch.backends.cudnn.enabled = False
    with Simulation(), sdpa_kernel(SDPBackend.MATH):
        yield
