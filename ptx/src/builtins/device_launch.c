// The half of the device runtime that queues work: launches, copies, fills, streams and events.
//
// A call checks its arguments and leaves a request in the grid's mailbox. The host carries the requests out one
// after another, in the order of the calls. That order keeps every promise of a stream or an event, so those need
// no state.

#include "device_runtime.h"

enum { UNIT = 64, MAX_PARAMETER_BYTES = 32764, MAX_CDP1_LEVELS = 24 };
enum kind { UNSENT, LAUNCH, COPY, FILL };

enum { TAIL_STREAM = 3, FIRE_AND_FORGET_STREAM = 4 };
// The high halves of handles.
enum { STREAM_TAG = 0x5354, EVENT_TAG = 0x4556 };
enum { NON_BLOCKING = 1, DISABLE_TIMING = 2 };
enum { DEVICE_TO_DEVICE = 3, DEFAULT_DIRECTION = 4 };

struct dim3 {
    u32 x, y, z;
};

struct region {
    u64 address, row_pitch, slice_pitch;
};

struct request {
    u64 size, kind, is_tail, order;
    union {
        struct {
            u64 kernel, grid[3], block[3], shared_bytes;
        };
        // A fill's value takes the place of the source's address.
        struct {
            struct region to, from;
            u64 extent[3];
        };
        u64 fields[12];
    };
    char parameters[];
};

static u64 take(u64 *counter, u64 amount) {
    return __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

static enum error refuse(void) {
    take(&__zluda_mailbox()->refused, 1);
    return TOO_MANY_PENDING;
}

static _Bool is_ordinary_stream(u64 stream) {
    return stream < TAIL_STREAM || stream >> 32 == STREAM_TAG;
}

static _Bool is_stream(u64 stream) {
    return stream <= FIRE_AND_FORGET_STREAM || is_ordinary_stream(stream);
}

static struct request *reserve(u64 parameter_bytes) {
    struct mailbox *mailbox = __zluda_mailbox();
    u64 size = sizeof(struct request) + ((parameter_bytes + UNIT - 1) & -UNIT), start = take(&mailbox->used, size);
    struct request *request = (struct request *)(mailbox->contents + start);
    // The size of the first one that does not fit tells the host where the list ends.
    if (start < mailbox->capacity) request->size = size;
    if (start + size > mailbox->capacity) return 0;
    request->kind = UNSENT;
    return request;
}

static enum error send(struct request *request, enum kind kind, u64 stream) {
    struct mailbox *mailbox = __zluda_mailbox();
    request->is_tail = stream == TAIL_STREAM;
    if (request->is_tail && take(&mailbox->tail_requests, 1) >= mailbox->tail_room) return refuse();
    request->order = take(&mailbox->requests, 1);
    if (request->order >= mailbox->room) return refuse();
    request->kind = kind;
    return SUCCESS;
}

__attribute__((noinline)) static void *lock_free_buffer(u64 size) {
    if (size > MAX_PARAMETER_BYTES) return noted(INVALID_VALUE), (void *)0;
    struct request *request = reserve(size);
    if (!request) return noted(refuse()), (void *)0;
    request->kernel = 0;
    return request->parameters;
}

// Null unless `buffer` lies in the mailbox and has not been launched.
static struct request *request_of(void *buffer) {
    struct mailbox *mailbox = __zluda_mailbox();
    u64 start = (u64)buffer - (u64)mailbox->contents - sizeof(struct request);
    struct request *request = (struct request *)(mailbox->contents + start);
    return start < mailbox->capacity && start % UNIT == 0 && request->kind == UNSENT ? request : 0;
}

static void configure(struct request *request, void *function, struct dim3 grid, struct dim3 block, u32 shared_bytes) {
    request->kernel = (u64)function;
    request->grid[0] = grid.x, request->grid[1] = grid.y, request->grid[2] = grid.z;
    request->block[0] = block.x, request->block[1] = block.y, request->block[2] = block.z;
    request->shared_bytes = shared_bytes;
}

__attribute__((noinline)) static enum error lock_free_launch(void *buffer, u64 stream) {
    struct mailbox *mailbox = __zluda_mailbox();
    struct request *request = request_of(buffer);
    if (!request) return INVALID_VALUE;
    const struct kernel *kernel = find_kernel((void *)request->kernel);
    if (!kernel) return NOT_A_KERNEL;
    if (!is_stream(stream)) return INVALID_HANDLE;

    _Bool fits = request->block[0] * request->block[1] * request->block[2] <= kernel->max_threads;
    for (int axis = 0; axis < 3; axis++) {
        fits &= request->grid[axis] - 1 < mailbox->max_grid[axis];
        fits &= request->block[axis] - 1 < mailbox->max_block[axis];
    }
    if (!fits) return INVALID_CONFIGURATION;
    if (request->shared_bytes > kernel->max_dynamic_shared) return INVALID_VALUE;
    if (request->size - sizeof(struct request) < kernel->parameter_bytes) return INVALID_VALUE;
    return send(request, LAUNCH, stream);
}

// Every buffer is aligned to a unit, as the programming guide promises.
void *cudaGetParameterBuffer(u64 alignment, u64 size) {
    return lock_free_buffer(size);
}

void *cudaGetParameterBufferV2(void *function, struct dim3 grid, struct dim3 block, u32 shared_bytes) {
    const struct kernel *kernel = find_kernel(function);
    if (!kernel) return noted(NOT_A_KERNEL), (void *)0;
    void *buffer = lock_free_buffer(kernel->parameter_bytes);
    if (buffer) configure((struct request *)buffer - 1, function, grid, block, shared_bytes);
    return buffer;
}

enum error __cudaCDP2LaunchDeviceV2(void *buffer, u64 stream) {
    return noted(lock_free_launch(buffer, stream));
}

enum error __cudaCDP2LaunchDevice(void *function, void *buffer, struct dim3 grid, struct dim3 block, u32 shared_bytes,
                                  u64 stream) {
    // A kernel without parameters needs no buffer.
    if (!buffer && !(buffer = lock_free_buffer(0))) return TOO_MANY_PENDING;
    struct request *request = request_of(buffer);
    if (request) configure(request, function, grid, block, shared_bytes);
    return __cudaCDP2LaunchDeviceV2(buffer, stream);
}

// Only the first version of dynamic parallelism limits the nesting itself.
static _Bool is_at_last_level(void) {
    return __zluda_mailbox()->depth + 1 >= MAX_CDP1_LEVELS;
}

enum error cudaLaunchDeviceV2(void *buffer, u64 stream) {
    return is_at_last_level() ? noted(TOO_DEEP) : __cudaCDP2LaunchDeviceV2(buffer, stream);
}

enum error cudaLaunchDevice(void *function, void *buffer, struct dim3 grid, struct dim3 block, u32 shared_bytes,
                            u64 stream) {
    if (is_at_last_level()) return noted(TOO_DEEP);
    return __cudaCDP2LaunchDevice(function, buffer, grid, block, shared_bytes, stream);
}

struct extent {
    u64 width, height, depth;
};

__attribute__((noinline)) static enum error lock_free_transfer(enum kind kind, struct region to, struct region from,
                                                               struct extent extent, u64 stream) {
    if (!is_stream(stream)) return INVALID_HANDLE;
    if (!extent.width || !extent.height || !extent.depth) return SUCCESS;
    if (!to.address || (kind == COPY && !from.address)) return INVALID_VALUE;
    if (extent.height > 1 && (to.row_pitch < extent.width || (kind == COPY && from.row_pitch < extent.width))) {
        return kind == COPY ? INVALID_PITCH : INVALID_VALUE;
    }
    struct request *request = reserve(0);
    if (!request) return refuse();
    request->to = to, request->from = from;
    request->extent[0] = extent.width, request->extent[1] = extent.height, request->extent[2] = extent.depth;
    return send(request, kind, stream);
}

static enum error copy(struct region to, struct region from, struct extent extent, int direction, u64 stream) {
    if (direction != DEVICE_TO_DEVICE && direction != DEFAULT_DIRECTION) return noted(INVALID_DIRECTION);
    return noted(lock_free_transfer(COPY, to, from, extent, stream));
}

static enum error fill(struct region to, int value, struct extent extent, u64 stream) {
    return noted(lock_free_transfer(FILL, to, (struct region){value & 0xff}, extent, stream));
}

struct pitched {
    u64 address, pitch, width, height;
};

struct position {
    u64 x, y, z;
};

static struct region region_at(struct pitched memory, struct position at) {
    u64 slice_pitch = memory.pitch * memory.height;
    return (struct region){memory.address + at.x + at.y * memory.pitch + at.z * slice_pitch, memory.pitch, slice_pitch};
}

struct copy_3d {
    struct {
        void *array;
        struct position at;
        struct pitched memory;
    } from, to;
    struct extent extent;
    int direction;
};

enum error cudaMemcpyAsync(u64 to, u64 from, u64 size, int direction, u64 stream) {
    return copy((struct region){to}, (struct region){from}, (struct extent){size, 1, 1}, direction, stream);
}

enum error cudaMemcpy2DAsync(u64 to, u64 to_pitch, u64 from, u64 from_pitch, u64 width, u64 height, int direction,
                             u64 stream) {
    struct extent extent = {width, height, 1};
    return copy((struct region){to, to_pitch}, (struct region){from, from_pitch}, extent, direction, stream);
}

enum error cudaMemcpy3DAsync(const struct copy_3d *given, u64 stream) {
    if (!given || given->to.array || given->from.array) return noted(INVALID_VALUE);
    struct region to = region_at(given->to.memory, given->to.at), from = region_at(given->from.memory, given->from.at);
    return copy(to, from, given->extent, given->direction, stream);
}

enum error cudaMemsetAsync(u64 to, int value, u64 size, u64 stream) {
    return fill((struct region){to}, value, (struct extent){size, 1, 1}, stream);
}

enum error cudaMemset2DAsync(u64 to, u64 pitch, int value, u64 width, u64 height, u64 stream) {
    return fill((struct region){to, pitch}, value, (struct extent){width, height, 1}, stream);
}

enum error cudaMemset3DAsync(struct pitched to, int value, struct extent extent, u64 stream) {
    return fill(region_at(to, (struct position){0}), value, extent, stream);
}

static enum error create(u64 *handle, u64 tag, _Bool flags_are_valid) {
    if (!handle || !flags_are_valid) return noted(INVALID_VALUE);
    *handle = tag << 32 | (u32)take(&__zluda_mailbox()->handles, 1);
    return SUCCESS;
}

static enum error check_handle(u64 handle, u64 tag) {
    return noted(handle >> 32 == tag ? SUCCESS : INVALID_HANDLE);
}

enum error cudaStreamCreateWithFlags(u64 *stream, u32 flags) {
    return create(stream, STREAM_TAG, flags == NON_BLOCKING);
}

enum error cudaStreamDestroy(u64 stream) {
    return check_handle(stream, STREAM_TAG);
}

enum error cudaEventCreateWithFlags(u64 *event, u32 flags) {
    return create(event, EVENT_TAG, flags & DISABLE_TIMING);
}

enum error cudaEventDestroy(u64 event) {
    return check_handle(event, EVENT_TAG);
}

// The tail stream and the fire-and-forget stream take no events.
enum error cudaEventRecordWithFlags(u64 event, u64 stream, u32 flags) {
    if (!is_stream(stream)) return noted(INVALID_HANDLE);
    return flags || !is_ordinary_stream(stream) ? noted(INVALID_VALUE) : check_handle(event, EVENT_TAG);
}

enum error cudaEventRecord(u64 event, u64 stream) {
    return cudaEventRecordWithFlags(event, stream, 0);
}

enum error cudaStreamWaitEvent(u64 stream, u64 event, u32 flags) {
    return cudaEventRecordWithFlags(event, stream, flags);
}
