"""What a driver says of a device, before the device is opened."""

from dataclasses import dataclass
from typing import Any

from surak.drivers.gpu.backend import Limits
from surak.drivers.vulkan import api
from surak.drivers.vulkan.api import Handle, vk
from surak.errors import lacking_tool

RECONVERGENCE = "VK_KHR_shader_subgroup_uniform_control_flow"
HOST_MEMORY = "VK_EXT_external_memory_host"
FLOAT_CONTROLS = ("DenormPreserve", "SignedZeroInfNanPreserve", "RoundingModeRTE")

_PREFERRED = (
    vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_OTHER,
    vk.VK_PHYSICAL_DEVICE_TYPE_CPU,
)
_CORE_FEATURES = ("robustBufferAccess", "shaderFloat64", "shaderInt64")
_LATER_FEATURES = ("shaderBufferInt64Atomics", "shaderSharedInt64Atomics")
_SUBGROUP_OPERATIONS = (
    vk.VK_SUBGROUP_FEATURE_BASIC_BIT
    | vk.VK_SUBGROUP_FEATURE_VOTE_BIT
    | vk.VK_SUBGROUP_FEATURE_BALLOT_BIT
    | vk.VK_SUBGROUP_FEATURE_SHUFFLE_BIT
)
_WIDEST_SUBGROUP = 32  # a lowered ballot is one word
_COUNTED = 2**31 - 1  # by an i32


@dataclass(frozen=True)
class Physical:
    handle: Handle
    model: str
    driver: str
    build: str  # changes whenever the driver's compiler does
    kind: int
    is_lavapipe: bool
    limits: Limits
    most_buffers: int
    features: frozenset[str]
    extensions: frozenset[str]
    float_controls: tuple[tuple[str, int], ...]  # each with a width in bits
    subgroup_size: int  # 1 unless the device's own can be used
    host_page: int | None  # the unit of the host's memory that it can work in, if it can

    @property
    def is_gpu(self) -> bool:
        return self.kind in _PREFERRED[:3]

    def enabling(self) -> Any:
        """The chain of features to open it with."""
        chain = None
        if RECONVERGENCE in self.extensions:
            chain = vk.VkPhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR(
                shaderSubgroupUniformControlFlow=True
            )
        core, later = (
            {name: name in self.features for name in names}
            for names in (_CORE_FEATURES, _LATER_FEATURES)
        )
        return vk.VkPhysicalDeviceFeatures2(
            pNext=vk.VkPhysicalDeviceVulkan12Features(pNext=chain, **later),
            features=vk.VkPhysicalDeviceFeatures(**core),
        )


def handles() -> list[Handle]:
    """Real GPUs first, and otherwise in the loader's order."""
    with api.translating():
        found = list(vk.vkEnumeratePhysicalDevices(api.instance()))
    return sorted(found, key=lambda h: _PREFERRED.index(_properties(h).properties.deviceType))


def describe(handle: Handle) -> Physical:
    everything = _properties(handle)
    core = everything.properties
    model = _text(core.deviceName)
    if core.apiVersion < vk.VK_MAKE_VERSION(1, 2, 0):
        cause = f"the driver of {model} is older than Vulkan 1.2"
        raise lacking_tool(api.DRIVER, cause, "Update the GPU's driver.")
    later = vk.VkPhysicalDeviceVulkan12Properties()
    _properties(handle, later)
    with api.translating():
        listed = vk.vkEnumerateDeviceExtensionProperties(handle, None)
    extensions = frozenset(each.extensionName for each in listed)
    is_lavapipe = later.driverID == vk.VK_DRIVER_ID_MESA_LLVMPIPE
    return Physical(
        handle=handle,
        model=model,
        driver=f"{_text(later.driverName)} {_text(later.driverInfo)}",
        build=f"{core.driverVersion} {bytes(core.pipelineCacheUUID).hex()}",
        kind=core.deviceType,
        is_lavapipe=is_lavapipe,
        limits=_limits(core.limits),
        most_buffers=core.limits.maxPerStageDescriptorStorageBuffers,
        features=_features(handle),
        # The last is that of a driver on top of another API, and must be enabled if it is there.
        extensions=extensions & {RECONVERGENCE, HOST_MEMORY, "VK_KHR_portability_subset"},
        float_controls=_float_controls(later),
        subgroup_size=_subgroup_size(handle, is_lavapipe, extensions),
        host_page=_host_page(handle) if HOST_MEMORY in extensions else None,
    )


def _host_page(handle: Handle) -> int:
    host = vk.VkPhysicalDeviceExternalMemoryHostPropertiesEXT()
    _properties(handle, host)
    return int(host.minImportedHostPointerAlignment)


def _properties(handle: Handle, more: Any = None) -> Any:
    into = vk.VkPhysicalDeviceProperties2(pNext=more)
    vk.vkGetPhysicalDeviceProperties2(handle, into)
    return into


def _text(characters: Any) -> str:
    return str(vk.ffi.string(characters).decode(errors="replace"))


def _limits(limits: Any) -> Limits:
    """A block is launched as one row."""
    x, y, z = (min(most, _COUNTED) for most in limits.maxComputeWorkGroupCount)
    return Limits(
        grid=(x, y, z),
        extent=(2**63,) * 3,
        block_threads=min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
        shared_bytes=limits.maxComputeSharedMemorySize,
        buffer_bytes=min(limits.maxStorageBufferRange, _COUNTED) // 4 * 4,
    )


def _features(handle: Handle) -> frozenset[str]:
    later = vk.VkPhysicalDeviceVulkan12Features()
    core = vk.VkPhysicalDeviceFeatures2(pNext=later)
    vk.vkGetPhysicalDeviceFeatures2(handle, core)
    return frozenset(
        [name for name in _CORE_FEATURES if getattr(core.features, name)]
        + [name for name in _LATER_FEATURES if getattr(later, name)]
    )


def _float_controls(properties: Any) -> tuple[tuple[str, int], ...]:
    return tuple(
        (name, bits)
        for name in FLOAT_CONTROLS
        for bits in (32, 64)
        if getattr(properties, f"shader{name}Float{bits}")
    )


def _subgroup_size(handle: Handle, is_lavapipe: bool, extensions: frozenset[str]) -> int:
    """A subgroup must have one size, and come together again after a branch.

    Lavapipe's is one vector of the CPU, whose lanes cannot part.
    """
    stays_together = RECONVERGENCE in extensions or is_lavapipe
    if not stays_together or "VK_EXT_subgroup_size_control" not in extensions:
        return 1
    sizes = vk.VkPhysicalDeviceSubgroupSizeControlProperties()
    subgroups = vk.VkPhysicalDeviceSubgroupProperties(pNext=sizes)
    _properties(handle, subgroups)
    is_usable = (
        sizes.minSubgroupSize == sizes.maxSubgroupSize <= _WIDEST_SUBGROUP
        and subgroups.supportedOperations & _SUBGROUP_OPERATIONS == _SUBGROUP_OPERATIONS
    )
    return int(subgroups.subgroupSize) if is_usable else 1
