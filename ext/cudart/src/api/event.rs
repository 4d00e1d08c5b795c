//! Events. Their handles and flags are the driver's.

use cuda_sys::runtime::cudaEventDefault;

forward! {
    cudaEventCreate(event) => cuEventCreate(event, cudaEventDefault),
    cudaEventCreateWithFlags(event, flags) => cuEventCreate(event, flags),
    cudaEventDestroy(event) => cuEventDestroy_v2(event),
    cudaEventRecord(event, stream) => cuEventRecord(event, stream),
    cudaEventRecordWithFlags(event, stream, flags) => cuEventRecordWithFlags(event, stream, flags),
    cudaEventQuery(event) => cuEventQuery(event),
    cudaEventSynchronize(event) => cuEventSynchronize(event),
    cudaEventElapsedTime_v2 | cudaEventElapsedTime(milliseconds, start, end) => cuEventElapsedTime(milliseconds, start, end),
}
