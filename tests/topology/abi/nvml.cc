// Compiles only if allot's declarations agree with NVML's.

#include <nvml.h>

#include "same_abi.hpp"
#include "topology/nvml_library.hpp"

namespace allot::runtime::nvml {

static_assert(insufficient_size == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(not_supported == NVML_ERROR_NOT_SUPPORTED);
static_assert(no_permission == NVML_ERROR_NO_PERMISSION);
static_assert(reset_required == NVML_ERROR_RESET_REQUIRED);
static_assert(timed_out == NVML_ERROR_TIMEOUT);
static_assert(gpu_is_lost == NVML_ERROR_GPU_IS_LOST);
static_assert(attach_no_gpu == NVML_INIT_FLAG_NO_ATTACH);
static_assert(mig_enabled == NVML_DEVICE_MIG_ENABLE);
static_assert(p2p_over_nvlink == NVML_P2P_CAPS_INDEX_NVLINK);
static_assert(p2p_ok == NVML_P2P_STATUS_OK);
static_assert(xid_events == nvmlEventTypeXidCriticalError);
static_assert(driver_text_size >= NVML_DEVICE_NAME_V2_BUFFER_SIZE);
static_assert(driver_text_size >= NVML_DEVICE_UUID_V2_BUFFER_SIZE);
static_assert(driver_text_size >= NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE);

SAME_FIELD(pci_info, id, nvmlPciInfo_t, pciDeviceId);
SAME_FIELD(pci_info, address, nvmlPciInfo_t, busId);
SAME_FIELD(memory_info, total, nvmlMemory_t, total);
SAME_FIELD(memory_info, used, nvmlMemory_t, used);
SAME_FIELD(field_value, id, nvmlFieldValue_t, fieldId);
SAME_FIELD(field_value, status, nvmlFieldValue_t, nvmlReturn);
static_assert(offsetof(field_value, value) == offsetof(nvmlFieldValue_t, value.uiVal));
SAME_FIELD(utilization_info, gpu, nvmlUtilization_t, gpu);
SAME_FIELD(process_info, pid, nvmlProcessInfo_t, pid);
SAME_FIELD(process_info, memory, nvmlProcessInfo_t, usedGpuMemory);
SAME_FIELD(event_info, source, nvmlEventData_t, device);
SAME_FIELD(event_info, type, nvmlEventData_t, eventType);
SAME_FIELD(event_info, xid, nvmlEventData_t, eventData);

SAME_CALL(nvmlInit_v2);
SAME_CALL(nvmlInitWithFlags);
SAME_CALL(nvmlSystemGetDriverVersion);
SAME_CALL(nvmlDeviceGetCount_v2);
SAME_CALL(nvmlDeviceGetHandleByIndex_v2);
SAME_CALL(nvmlDeviceGetHandleByPciBusId_v2);
SAME_CALL(nvmlDeviceGetMinorNumber);
SAME_CALL(nvmlDeviceGetFieldValues);
SAME_CALL(nvmlDeviceGetName);
SAME_CALL(nvmlDeviceGetUUID);
SAME_CALL(nvmlDeviceGetPciInfo_v3);
SAME_CALL(nvmlDeviceGetMemoryInfo);
SAME_CALL(nvmlDeviceGetMigMode);
SAME_CALL(nvmlDeviceGetP2PStatus);
SAME_CALL(nvmlDeviceGetUtilizationRates);
SAME_CALL(nvmlDeviceGetComputeRunningProcesses_v3);
SAME_CALL(nvmlEventSetCreate);
SAME_CALL(nvmlDeviceRegisterEvents);
SAME_CALL(nvmlEventSetWait_v2);
static_assert(std::is_same_v<decltype(nvmlErrorString), const char*(nvmlReturn_t)>);

// Older headers lack this call. Newer ones declare it with a later version of its argument, and
// the driver tells the versions apart by the first field.
#ifdef nvmlGpuFabricInfo_v2
static_assert(fabric_completed == NVML_GPU_FABRIC_STATE_COMPLETED);
static_assert(fabric_in_progress == NVML_GPU_FABRIC_STATE_IN_PROGRESS);
static_assert(fabric_info{}.version == nvmlGpuFabricInfo_v2);
SAME_FIELD(fabric_info, cluster, nvmlGpuFabricInfo_v2_t, clusterUuid);
SAME_FIELD(fabric_info, status, nvmlGpuFabricInfo_v2_t, status);
SAME_FIELD(fabric_info, clique, nvmlGpuFabricInfo_v2_t, cliqueId);
SAME_FIELD(fabric_info, state, nvmlGpuFabricInfo_v2_t, state);
static_assert(std::is_invocable_v<decltype(nvmlDeviceGetGpuFabricInfoV), nvmlDevice_t,
                                  nvmlGpuFabricInfoV_t*>);
#endif

#ifdef NVML_FI_DEV_GET_GPU_RECOVERY_ACTION
static_assert(recovery_action_field == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
static_assert(no_recovery == NVML_GPU_RECOVERY_ACTION_NONE);
static_assert(reset_gpu == NVML_GPU_RECOVERY_ACTION_GPU_RESET);
static_assert(reboot_node == NVML_GPU_RECOVERY_ACTION_NODE_REBOOT);
#endif

}  // namespace allot::runtime::nvml
